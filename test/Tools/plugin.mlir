// REQUIRES: plugin
// RUN: mlir-opt %s --load-dialect-plugin=%build/lib/libGraftPlugin.so --load-pass-plugin=%build/lib/libGraftPlugin.so \
// RUN:   --pass-pipeline="builtin.module(graft-prepare)" | FileCheck %s
// RUN: mlir-opt %s --load-dialect-plugin=%build/lib/libGraftPlugin.so --load-pass-plugin=%build/lib/libGraftPlugin.so \
// RUN:   --pass-pipeline="builtin.module(graft-compile)" | FileCheck %s --check-prefix=WHOLE

// The stock mlir-opt runs Graft's passes.
// CHECK: graft.frozen
// WHOLE: plan.binary
func.func @forward(%w: tensor<4xf32> {graft.origin = #graft.parameter<"model.weight">},
                   %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graft.binary mul %w, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
