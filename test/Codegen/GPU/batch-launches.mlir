// RUN: graft-opt %s --split-input-file --graft-compile=target=cuda-sim | FileCheck %s
// RUN: not graft-opt %s --split-input-file --graft-batch-launches 2>&1 | FileCheck %s --check-prefix=EARLY

// EARLY: error: expected the output of graft-emit-gpu

// A launch moves up past one that it does not need. What is alive in a batch
// shares no slot.
// CHECK-LABEL: plan.program
// CHECK: %[[FIRST:.*]] = plan.alloc scratch slot 0
// CHECK: %[[SECOND:.*]] = plan.alloc scratch slot 1
// CHECK: plan.launch "[[BATCH:batch_[a-z_0-9]*]]"({{.*}}) -> %[[FIRST]]
// CHECK-NEXT: plan.launch joined "[[BATCH]]"({{.*}}) -> %[[SECOND]]
// CHECK-NEXT: plan.launch "batch
// CHECK-NEXT: plan.launch joined
func.func @independent(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %0 = graft.unary exp %x : tensor<8x8xf32>
  %1 = graft.matmul %0, %0 : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %2 = graft.unary sin %y : tensor<8x8xf32>
  %3 = graft.matmul %2, %2 : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1, %3 : tensor<8x8xf32>, tensor<8x8xf32>
}

// -----

// A write in place waits for the launch that reads the old value.
// CHECK-LABEL: plan.program
// CHECK-NOT: joined
// CHECK: plan.binary
!b = tensor<65536xf32>
func.func @overwritten(%b: !b {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<4xf32>, !b {graft.writes = #graft.path<"m.b">}) {
  %0 = graft.slice %b dim 0 from <4> by 1 : !b -> tensor<4xf32>
  %1 = graft.unary neg %b : !b
  return %0, %1 : tensor<4xf32>, !b
}

// -----

// A launch that fills the GPU stays alone.
// CHECK-LABEL: plan.program
// CHECK-NOT: joined
// CHECK: plan.binary
!big = tensor<16777216xf32>
func.func @large(%x: !big, %y: !big) -> (!big, !big) {
  %0 = graft.unary exp %x : !big
  %1 = graft.unary neg %y : !big
  return %0, %1 : !big, !big
}

// -----

// Small launches that need each other run in order, in one block. What runs in the initializer
// does not keep them apart.
// CHECK-LABEL: plan.program
// CHECK: plan.initializer
// CHECK-NEXT: plan.launch "loop
// CHECK: plan.launch chained 512 "[[CHAIN:chain_[a-z_0-9]*]]"
// CHECK-NEXT: plan.launch joined chained 512 "[[CHAIN]]"
// CHECK-NOT: plan.launch
// CHECK: plan.binary
!row = tensor<100xf32>
func.func @chained(%w: !row {graft.origin = #graft.parameter<"m.w">}, %x: !row) -> !row {
  %0 = graft.scan add %x dim 0 : !row
  %1 = graft.unary exp %w : !row
  %2 = graft.materialize %1 : !row
  %3 = graft.binary mul %0, %2 : !row
  return %3 : !row
}
