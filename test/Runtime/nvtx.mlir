// When asked, each launch lies in an NVTX range that has its source line and module.
// REQUIRES: nvtx
// RUN: graft-compile %s --target=cuda-sim -o %t
// RUN: env NVTX_INJECTION64_PATH=%build/lib/libGraftNvtxTool.so GRAFT_NVTX=1 graft-run %t | FileCheck %s
// RUN: env NVTX_INJECTION64_PATH=%build/lib/libGraftNvtxTool.so graft-run %t | not grep push

// CHECK: push: model.py:3: in first
// CHECK-NEXT: pop
// CHECK-NEXT: push: model.py:4: in second
// CHECK-NEXT: pop
!m = tensor<8x8xf32>
#first = #graft.module<"model.first", "Linear">
#second = #graft.module<"model.second", "Linear">
func.func @forward() -> (!m, !m) attributes {graft.modules = [#graft.module<"model", "Net">, #first, #second]} {
  %0 = graft.full 1.0 : f32 -> !m
  %1 = graft.matmul %0, %0 : (!m, !m) -> !m loc(fused<#first>["model.py":3:0])
  %2 = graft.matmul %1, %1 : (!m, !m) -> !m loc(fused<#second>["model.py":4:0])
  return %1, %2 : !m, !m
}
