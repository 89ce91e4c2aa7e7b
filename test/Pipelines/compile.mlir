// RUN: graft-opt %s --graft-compile="target=cuda arch=sm_80" | FileCheck %s --check-prefixes=CHECK,CUDA
// RUN: graft-opt %s --graft-compile="target=cpu" | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: graft-opt %s --graft-compile="target=cuda-sim" | FileCheck %s --check-prefixes=CHECK,SIM

// Each stage's text is enough for the next.
// RUN: graft-opt %s --graft-prepare | graft-opt --graft-form-kernels=target=cuda \
// RUN:   | graft-opt --graft-emit-gpu | graft-opt --convert-graft-to-plan \
// RUN:   | graft-opt --plan-assign-slots | FileCheck %s

// One pipeline takes typed ops to a plan and a binary, for each target.
// CHECK: plan.program {
// CHECK: plan.input "model.weight" frozen
// CHECK: %[[X:[a-z0-9_]+]] = plan.input "x"
// CHECK: %[[OUT:[a-z0-9_]+]] = plan.output : <tensor<?x64xf32, #graft.sizes<s0>>>
// CHECK: %[[HIDDEN:[a-z0-9_]+]] = plan.alloc scratch slot 0 : <tensor<?x64xf32, #graft.sizes<s0>>>
// CHECK: plan.launch "matmul{{.*}}"({{.*}}%[[X]]{{.*}}) -> %[[HIDDEN]]
// CHECK-NEXT: plan.launch "row{{.*}}"(%[[HIDDEN]]) -> %[[OUT]]
// CUDA: gpu.binary @kernels
// CUDA-SAME: #nvvm.target<{{.*}}chip = "sm_80"{{.*}}\7FELF
// CUDA-SAME: assembly = "{{.*}}.target sm_80
// CPU: plan.binary @kernels "cpu" {{.*}}object = "\7FELF
// SIM: plan.binary @kernels "cuda-sim" {{.*}}object = "\7FELF
func.func @forward(
    %w: tensor<64x32xf32> {graft.origin = #graft.parameter<"model.weight">},
    %b: tensor<64xf32> {graft.origin = #graft.parameter<"model.bias">},
    %x: tensor<?x32xf32, #graft.sizes<s0>> {graft.origin = #graft.argument<"x">})
    -> tensor<?x64xf32, #graft.sizes<s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %0 = graft.linear %x, %w, %b
      : (tensor<?x32xf32, #graft.sizes<s0>>, tensor<64x32xf32>, tensor<64xf32>) -> tensor<?x64xf32, #graft.sizes<s0>>
  %1 = graft.unary gelu %0 : tensor<?x64xf32, #graft.sizes<s0>>
  %2 = graft.softmax %1 dim 1 : tensor<?x64xf32, #graft.sizes<s0>>
  return %2 : tensor<?x64xf32, #graft.sizes<s0>>
}
