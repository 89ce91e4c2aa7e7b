// RUN: graft-opt %s -split-input-file --graft-claim --mlir-print-debuginfo=false | FileCheck %s

// The first delegate that accepts an op gets it, and an op that none accepts is legalized.
// CHECK-LABEL: @priority
// CHECK: "aten.exp.default"{{.*}}graft.claim = "first"
// CHECK: "aten.sin.default"{{.*}}graft.claim = "second"
// CHECK: graft.unary cos {{.*}}graft.verdicts = {first = "no", second = "never"}
!t = tensor<4xf32>
func.func @priority(%x: !t) -> !t attributes {
    graft.delegates = [#graft.delegate<name = "first">, #graft.delegate<name = "second">]} {
  %0 = graft.aten "aten.exp.default"(self = %x) {graft.verdicts = {first, second}} : (!t) -> !t
  %1 = graft.aten "aten.sin.default"(self = %0) {graft.verdicts = {first = "no", second}} : (!t) -> !t
  %2 = graft.aten "aten.cos.default"(self = %1) {graft.verdicts = {first = "no", second = "never"}} : (!t) -> !t
  return %2 : !t
}

// -----

// A region that is too small goes to the next delegate, and a released op to Graft.
// CHECK-LABEL: @release
// CHECK: "aten.exp.default"{{.*}}graft.claim = "any"{{.*}}big = "its region has 1 of the 2 ops asked for"
// CHECK: graft.unary sin {{.*}}any = "the delegate failed to prepare its region"
!t = tensor<4xf32>
func.func @release(%x: !t) -> !t attributes {
    graft.delegates = [#graft.delegate<name = "big", minSize = 2>,
                       #graft.delegate<name = "any", released = [1]>]} {
  %0 = graft.aten "aten.exp.default"(self = %x) {graft.verdicts = {big, any}} : (!t) -> !t
  %1 = graft.aten "aten.sin.default"(self = %0) {graft.verdicts = {any}} : (!t) -> !t
  return %1 : !t
}

// -----

// A delegate stays within the modules that its selectors name.
// CHECK-LABEL: @modules
// CHECK: "aten.exp.default"{{.*}}graft.claim = "npu"
// CHECK: graft.unary sin {{.*}}npu = "it is outside the delegate's modules"
!t = tensor<4xf32>
#a = #graft.module<"model.layers[0]", "A">
#b = #graft.module<"model.layers[1]", "A">
func.func @modules(%x: !t) -> !t attributes {graft.modules = [#a, #b],
    graft.delegates = [#graft.delegate<name = "npu", modules = ["layers[:1]"]>]} {
  %0 = graft.aten "aten.exp.default"(self = %x) {graft.verdicts = {npu}} : (!t) -> !t loc(fused<#a>[unknown])
  %1 = graft.aten "aten.sin.default"(self = %0) {graft.verdicts = {npu}} : (!t) -> !t loc(fused<#b>[unknown])
  return %1 : !t
}
