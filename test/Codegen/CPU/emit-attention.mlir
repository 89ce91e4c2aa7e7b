// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=math.log

// A task takes 16 queries through 4 blocks of 32 keys, and holds the scores of one block. Both
// GEMMs have tiles of 4 rows by 2 vectors.
func.func private @flash(%q: tensor<2x64x8xf32>, %k: tensor<2x128x8xf32>, %v: tensor<2x128x8xf32>)
    -> tensor<2x64x8xf32> attributes {
    graft.kernel = #graft.emitter<attention>,
    graft.schedule = #schedule.cpu_attention<queries = 16, keys = 32, rows = 4, width = 8>} {
  %0 = graft.attention %q, %k, %v {scale = 0.5}
      : (tensor<2x64x8xf32>, tensor<2x128x8xf32>, tensor<2x128x8xf32>) -> tensor<2x64x8xf32>
  return %0 : tensor<2x64x8xf32>
}
// LAUNCH-LABEL: private @flash(
// LAUNCH-SAME: tasks = <8>
// CHECK-LABEL: func.func @flash(
// CHECK: llvm.alloca %c512_
// CHECK: %{{.+}}:4 = scf.for {{.*}} to %c4_{{.*}} -> (vector<8xf32>,
// CHECK: %{{.+}}:8 = scf.for {{.*}} to %c2_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-32: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT: vector.fma
// CHECK: %{{.+}}:2 = scf.for {{.*}} to %c32_{{.*}} -> (vector<8xf32>,
// CHECK-NOT: vector.fma
// CHECK: %{{.+}}:8 = scf.for {{.*}} to %c8_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-32: vector.fma {{.*}} : vector<8xf32>
// CHECK-COUNT-2: arith.divf {{.*}} : vector<8xf32>

// The log-sum-exp comes from the same pass over the keys, and is stored for each query.
func.func private @log_sum_exp(%q: tensor<2x64x8xf32>, %k: tensor<2x128x8xf32>, %v: tensor<2x128x8xf32>)
    -> (tensor<2x64x8xf32>, tensor<2x64xf32>) attributes {
    graft.kernel = #graft.emitter<attention>,
    graft.schedule = #schedule.cpu_attention<queries = 16, keys = 32, rows = 4, width = 8>} {
  %0:2 = graft.attention %q, %k, %v {scale = 0.5}
      : (tensor<2x64x8xf32>, tensor<2x128x8xf32>, tensor<2x128x8xf32>) -> (tensor<2x64x8xf32>, tensor<2x64xf32>)
  return %0#0, %0#1 : tensor<2x64x8xf32>, tensor<2x64xf32>
}
// LAUNCH-LABEL: private @log_sum_exp(
// LAUNCH-SAME: tasks = <8>
// CHECK-LABEL: func.func @log_sum_exp(
// CHECK: %{{.+}}:4 = scf.for {{.*}} to %c4_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-2: math.log {{.*}} : vector<8xf32>
// CHECK: scf.for {{.*}} to %c16_
// CHECK: llvm.store {{.*}} : f32
