// RUN: graft-opt %s --graft-tag-constants --graft-quantize=modules=decoder=int8 | FileCheck %s
// RUN: not graft-opt %s --graft-quantize=modules=decode=int8 2>&1 | FileCheck %s --check-prefix=NONE

// A selector need match in only one entry point.
// CHECK-LABEL: @encode
// CHECK-NOT: xi8>
// CHECK-LABEL: @decode
// CHECK: graft.materialize {{.*}} : tensor<8x8xi8>

// NONE: the selector "decode" matches no module; the nearest are decoder, encoder
!t = tensor<8x8xf32>
#encoder = #graft.module<"net.encoder", "Linear">
#decoder = #graft.module<"net.decoder", "Linear">

func.func @encode(%w: !t {graft.origin = #graft.parameter<"net.encoder.weight">}, %x: !t) -> !t
    attributes {graft.modules = [#encoder]} {
  %0 = graft.linear %x, %w : (!t, !t) -> !t loc(fused<#encoder>["m.py":1:0])
  return %0 : !t
}

func.func @decode(%w: !t {graft.origin = #graft.parameter<"net.decoder.weight">}, %x: !t) -> !t
    attributes {graft.modules = [#decoder]} {
  %0 = graft.linear %x, %w : (!t, !t) -> !t loc(fused<#decoder>["m.py":2:0])
  return %0 : !t
}
