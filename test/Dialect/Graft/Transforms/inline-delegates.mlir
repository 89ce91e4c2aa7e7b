// RUN: graft-opt %s --graft-inline-delegates | FileCheck %s

// A call outside any program stays a call, and keeps its callee.
// CHECK: func.func private @region
// CHECK: func.call @region
func.func private @region() attributes {graft.delegate = "npu"} {
  return
}
func.call @region() : () -> ()
