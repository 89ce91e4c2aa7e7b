// RUN: graft-opt %s --split-input-file --graft-form-kernels="target=cuda arch=sm_90" --graft-emit-gpu \
// RUN:   --mlir-print-debuginfo=false | FileCheck %s

// With few tiles, blocks divide the depth. Each stores its part and arrives, and the last adds
// them up.
// CHECK-LABEL: func.func @deep(
// CHECK: parts = 4>
// CHECK-SAME: tasks = <128>, {{.*}} counters = 32, workspace = 524288
// CHECK: gpu.func
// CHECK: llvm.store {{.*}}, !llvm.ptr{{$}}
// CHECK: gpu.barrier
// CHECK: llvm.fence syncscope("device") acq_rel
// CHECK: llvm.atomicrmw uinc_wrap
// CHECK-NEXT: llvm.fence syncscope("device") acq_rel
// CHECK: gpu.barrier
// CHECK: llvm.load {{.*}} : !llvm.ptr -> vector<4xf32>
func.func @deep(%x: tensor<49x4608xbf16>, %w: tensor<512x4608xbf16>) -> tensor<49x512xbf16> {
  %0 = graft.linear %x, %w : (tensor<49x4608xbf16>, tensor<512x4608xbf16>) -> tensor<49x512xbf16>
  return %0 : tensor<49x512xbf16>
}

// -----

// Tiles that fill the GPU are not divided.
// CHECK-LABEL: func.func @wide(
// CHECK-NOT: parts
// CHECK-NOT: llvm.fence
// CHECK: gpu.return
!m = tensor<2048x2048xbf16>
func.func @wide(%x: !m, %w: !m) -> !m {
  %0 = graft.linear %x, %w : (!m, !m) -> !m
  return %0 : !m
}

// -----

// A long cache is divided among blocks, within one launch.
// CHECK-LABEL: func.func @decode(
// CHECK-NEXT: graft.launch
// CHECK-NEXT: return
// CHECK: #schedule.gpu_decode_attention<{{.*}} parts = 16>
// CHECK: llvm.atomicrmw uinc_wrap
!q = tensor<2x1x64xf32>
!k = tensor<2x4096x64xf32>
func.func @decode(%q: !q, %k: !k) -> !q {
  %0 = graft.attention %q, %k, %k {scale = 1.0} : (!q, !k, !k) -> !q
  return %0 : !q
}

// -----

// So are the keys of flash attention, if the queries make few blocks. Heads may be 256 wide.
// CHECK-LABEL: func.func @few_queries(
// CHECK: #schedule.gpu_flash_attention<{{.*}} parts = {{[0-9]+}}>
// CHECK: llvm.atomicrmw uinc_wrap
!q = tensor<2x32x256xf16>
!k = tensor<2x4096x256xf16>
func.func @few_queries(%q: !q, %k: !k) -> !q {
  %0 = graft.attention %q, %k, %k {scale = 1.0} : (!q, !k, !k) -> !q
  return %0 : !q
}
