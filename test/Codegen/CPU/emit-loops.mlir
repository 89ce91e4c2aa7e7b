// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=masked

#pointwise = {
  indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
  iterator_types = ["parallel"]}
#along_rows = {
  indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
  iterator_types = ["parallel", "reduction"]}

// A task takes `block` elements in vectors of `width`, though the processor has wider ones.
func.func private @blocks(%x: tensor<4096xf32>) -> tensor<4096xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.cpu_loop<width = 4, block = 1024, reduction_width = 1>} {
  %0 = graft.materialize %x : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
// LAUNCH-LABEL: private @blocks(
// LAUNCH-SAME: tasks = <4>
// CHECK-LABEL: func.func @blocks(
// CHECK-SAME: %{{[^:]+}}: !llvm.ptr, %[[BEGIN:[a-z0-9_]+]]: i64, %[[END:[a-z0-9_]+]]: i64)
// CHECK: scf.for %{{.+}} = %[[BEGIN]] to %[[END]]
// CHECK: scf.for {{.*}} to %c256_
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<4xf32>
// CHECK: llvm.store %[[X]], {{.*}} : vector<4xf32>

// Twelve whole vectors need no mask, and the four elements after them share one.
func.func private @tail(%x: tensor<100xf32>) -> tensor<100xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 1>} {
  %0 = graft.materialize %x : tensor<100xf32>
  return %0 : tensor<100xf32>
}
// LAUNCH-LABEL: private @tail(
// LAUNCH-SAME: tasks = <1>
// CHECK-LABEL: func.func @tail(
// CHECK: scf.for {{.*}} to %c12_
// CHECK: llvm.store {{.*}} : vector<8xf32>
// CHECK: %[[X:[a-z0-9_]+]] = llvm.intr.masked.load %{{[^,]+}}, %[[MASK:[a-z0-9_]+]], {{.*}} -> vector<8xf32>
// CHECK: llvm.intr.masked.store %[[X]], %{{[^,]+}}, %[[MASK]]

// A kernel takes only the symbols that it uses, and masks the tail of a dynamic row if there is
// one.
func.func private @dynamic(%x: tensor<?xf32, #graft.sizes<s1>>)
    -> tensor<?xf32, #graft.sizes<s1>> attributes {
    graft.kernel = #graft.emitter<loop>, graft.symbols = [#graft.symbol<min = 1>, #graft.symbol<min = 1>],
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 1>} {
  %0 = graft.materialize %x : tensor<?xf32, #graft.sizes<s1>>
  return %0 : tensor<?xf32, #graft.sizes<s1>>
}
// LAUNCH-LABEL: private @dynamic(
// LAUNCH-SAME: symbols = [1]>
// CHECK-LABEL: func.func @dynamic(
// CHECK: llvm.store {{.*}} : vector<8xf32>
// CHECK: scf.if
// CHECK: %[[X:[a-z0-9_]+]] = llvm.intr.masked.load %{{[^,]+}}, %[[MASK:[a-z0-9_]+]], {{.*}} -> vector<8xf32>
// CHECK: llvm.intr.masked.store %[[X]], %{{[^,]+}}, %[[MASK]]

// Two results share one loop and one load.
func.func private @results(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 1>} {
  %empty = tensor.empty() : tensor<64xf32>
  %0 = linalg.generic #pointwise ins(%x : tensor<64xf32>) outs(%empty : tensor<64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = arith.negf %in : f32
    linalg.yield %y : f32
  } -> tensor<64xf32>
  %1 = graft.materialize %x : tensor<64xf32>
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}
// LAUNCH-LABEL: private @results(
// LAUNCH-SAME: tasks = <1>
// CHECK-LABEL: func.func @results(
// CHECK: scf.for {{.*}} to %c8_
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<8xf32>
// CHECK-NOT: {{llvm.load|scf.for}}
// CHECK: %[[NEGATED:[a-z0-9_]+]] = arith.negf %[[X]]
// CHECK-NOT: {{llvm.load|scf.for}}
// CHECK: llvm.store %[[NEGATED]],
// CHECK-NOT: {{llvm.load|scf.for}}
// CHECK: llvm.store %[[X]],

// A task sums a row in an accumulator of `reduction_width`, and then halves that down to a scalar.
func.func private @row(%x: tensor<6x512xf32>) -> tensor<6xf32> attributes {
    graft.kernel = #graft.emitter<row>, graft.row_rank = 1,
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 32>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<6xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<6xf32>) -> tensor<6xf32>
  %0 = linalg.generic #along_rows ins(%x : tensor<6x512xf32>) outs(%zeros : tensor<6xf32>) {
  ^bb0(%in: f32, %sum: f32):
    %next = arith.addf %sum, %in : f32
    linalg.yield %next : f32
  } -> tensor<6xf32>
  return %0 : tensor<6xf32>
}
// LAUNCH-LABEL: private @row(
// LAUNCH-SAME: tasks = <6>
// CHECK-LABEL: func.func @row(
// CHECK: %{{.+}} = scf.for {{.*}} to %c16_{{.*}} -> (vector<32xf32>)
// CHECK: arith.addf {{.*}} : vector<32xf32>
// CHECK: arith.addf {{.*}} : vector<16xf32>
// CHECK: arith.addf {{.*}} : vector<8xf32>
// CHECK: arith.addf {{.*}} : vector<4xf32>
// CHECK: arith.addf {{.*}} : vector<2xf32>
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : f32
// CHECK: llvm.store %[[SUM]],

// A serial scatter is one task, which adds one update at a time.
func.func private @serial(%x: tensor<64xf32>, %u: tensor<16xf32>, %i: tensor<16xi64>)
    -> tensor<64xf32> attributes {
    graft.kernel = #graft.emitter<scatter>, graft.in_place,
    graft.schedule = #schedule.cpu_serial} {
  %0 = graft.scatter %u into %x[%i] with add
      : (tensor<16xf32>, tensor<64xf32>, tensor<16xi64>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
// LAUNCH-LABEL: private @serial(
// LAUNCH-SAME: tasks = <1>, {{.*}} checks = true
// CHECK-LABEL: func.func @serial(
// CHECK: scf.for {{.*}} to %c16_
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : f32
// CHECK: llvm.store %[[SUM]], {{.*}} : f32

// A gather asks for a status word, sets it for an index that is out of range, and never reads
// there.
func.func private @gather(%x: tensor<64xf32>, %i: tensor<16xi64>) -> tensor<16xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 1>} {
  %empty = tensor.empty() : tensor<16xf32>
  %0 = linalg.generic #pointwise ins(%i : tensor<16xi64>) outs(%empty : tensor<16xf32>) {
  ^bb0(%in: i64, %out: f32):
    %at = graft.checked_index %in below <64>
    %y = tensor.extract %x[%at] : tensor<64xf32>
    linalg.yield %y : f32
  } -> tensor<16xf32>
  return %0 : tensor<16xf32>
}
// LAUNCH-LABEL: private @gather(
// LAUNCH-SAME: checks = true
// CHECK-LABEL: func.func @gather(
// CHECK: %[[AT:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<8xi64>
// CHECK: %[[INSIDE:[a-z0-9_]+]] = arith.cmpi ult, %[[AT]],
// CHECK: scf.if
// CHECK: llvm.store {{.*}} : i32
// CHECK: %[[SAFE:[a-z0-9_]+]] = arith.select %[[INSIDE]], %[[AT]],
// CHECK-COUNT-8: vector.extract %[[SAFE]][
// CHECK: llvm.store {{.*}} : vector<8xf32>
