// RUN: not graft-opt %s 2>&1 | FileCheck %s

// A location may name only a module of the function's table.
// CHECK: m.py:9:4: error: in proj: this module is missing from 'graft.modules'
func.func @f() attributes {graft.modules = []} {
  %n = graft.size <1> loc(fused<#graft.module<"model.proj", "Linear">>["m.py":9:4])
  return
}
