// RUN: graft-opt %s --graft-export-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefixes=CHECK,ARGUMENTS --implicit-check-not=graft.
// RUN: graft-opt %s --graft-export-linalg=state=globals --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GLOBALS --implicit-check-not=graft.

// Written state is an argument and a result, or a global. A known value that stays is a literal,
// Python's constants go, and an op's module names its location.

// GLOBALS: ml_program.global public mutable @net.total(dense<0> : tensor<2xi8>) {{.*}} {source.keys = ["total"]
// CHECK: func.func @forward(
// ARGUMENTS-SAME: source.kind = "buffer", source.non_persistent, source.paths = ["net.total"], source.value = dense<0>
// CHECK-SAME: source.keys = ["a.w", "b.w"], source.kind = "parameter", source.paths = ["net.a.w", "net.b.w"]} loc({{[^)]*}})) ->
// ARGUMENTS-SAME: (tensor<2xi8> {source.writes = "net.total"}, tensor<2xi8>)
// GLOBALS-NEXT: ml_program.global_load @net.total
// CHECK: arith.constant dense<[1, 2]>
// CHECK: %[[SUM:.*]] = linalg.generic
// CHECK: } -> tensor<2xi8> loc("net"("m.py":9:4))
// ARGUMENTS: return %[[SUM]], %arg1
// GLOBALS: ml_program.global_store @net.total = %[[SUM]]
// GLOBALS: return %arg0
!t = tensor<2xi8>
#net = #graft.module<"net", "Net">
func.func @forward(
    %total: !t {graft.origin = #graft.buffer<"net.total", non_persistent>, graft.value = dense<0> : !t},
    %step: !t {graft.origin = #graft.constant<"net.step">, graft.value = dense<[1, 2]> : !t},
    %w: !t {graft.origin = #graft.parameter<"net.a.w" = "net.b.w">},
    %mode: !graft.object {graft.origin = #graft.argument<"mode">, graft.value = "sum"})
    -> (!t {graft.writes = #graft.path<"net.total">}, !t, !graft.object) attributes {graft.modules = [#net]} {
  %0 = graft.binary add %total, %step : !t loc(fused<#net>["m.py":9:4])
  %none = graft.object unit
  return %0, %w, %none : !t, !t, !graft.object
}
