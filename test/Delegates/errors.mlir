// RUN: graft-opt %s -split-input-file -verify-diagnostics --graft-claim --graft-partition

// A written buffer is no constant.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = false>]} {
  // expected-error @+1 {{buffer 'cache' is written here, so 'npu' cannot own it as a constant}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">]} : (!t) -> !t
  return %0 : !t
}

// -----

// Nor is an input that is not frozen.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> !t
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = false>]} {
  // expected-error @+1 {{buffer 'cache' is not frozen}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">]} : (!t) -> !t
  return %0 : !t
}

// -----

// Taking state must be declared.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = false>]} {
  // expected-error @+1 {{it does not declare that it handles mutation}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">], graft.updates = [#graft.path<"model.cache">]} : (!t) -> !t
  return %0 : !t
}

// -----

// State has one user.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = true>]} {
  // expected-error @+1 {{it is not the only user}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">], graft.updates = [#graft.path<"model.cache">]} : (!t) -> !t
  %1 = graft.unary exp %b : !t
  return %0 : !t
}

// -----

// State is written by its owner.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = true>]} {
  // expected-error @+1 {{it does not give the buffer's new value}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">], graft.updates = [#graft.path<"model.cache">]} : (!t) -> !t
  %1 = graft.unary exp %0 : !t
  return %1 : !t
}

// -----

// A parameter is no state.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.parameter<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = true>]} {
  // expected-error @+1 {{that is no buffer of a fixed shape}}
  %0 = func.call @region(%b) {graft.owns = [#graft.path<"model.cache">], graft.updates = [#graft.path<"model.cache">]} : (!t) -> !t
  return %0 : !t
}

// -----

// Only what is owned is updated.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = false>]} {
  // expected-error @+1 {{that is missing from 'graft.owns'}}
  %0 = func.call @region(%b) {graft.updates = [#graft.path<"model.cache">]} : (!t) -> !t
  return %0 : !t
}

// -----

// The lists are arrays.
!t = tensor<4xf32>
func.func private @region(!t) -> !t attributes {graft.delegate = "npu"}
func.func @f(%b: !t {graft.origin = #graft.buffer<"model.cache">}) -> (!t {graft.writes = #graft.path<"model.cache">})
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = false>]} {
  // expected-error @+1 {{'graft.owns' must be an array of #graft.path}}
  %0 = func.call @region(%b) {graft.owns = 0} : (!t) -> !t
  return %0 : !t
}

// -----

// Names are unique.
// expected-error @+1 {{the delegate name 'pytorch' is taken}}
func.func @f() attributes {graft.delegates = [#graft.delegate<name = "pytorch">]} {
  return
}

// -----

// Graft is no delegate.
// expected-error @+1 {{a delegate needs a name of its own}}
func.func @f() attributes {graft.delegates = [#graft.delegate<name = "graft">]} {
  return
}

// -----

// Selectors are strings.
// expected-error @+1 {{must be selectors}}
func.func @f() attributes {graft.delegates = [#graft.delegate<name = "a", modules = [1]>]} {
  return
}

// -----

// Python delegates come first.
// expected-error @+1 {{'b' must come before the native delegate 'a'}}
func.func @f() attributes {graft.delegates = [#graft.delegate<name = "a", library = "a.so">, #graft.delegate<name = "b">]} {
  return
}

// -----

// A library must exist.
// expected-error @+1 {{cannot load the delegate 'a'}}
func.func @f() attributes {graft.delegates = [#graft.delegate<name = "a", library = "./absent.so">]} {
  return
}

// -----

// The table holds delegates.
// expected-error @+1 {{must be an array of #graft.delegate}}
func.func @f() attributes {graft.delegates = ["a"]} {
  return
}

// -----

// A region written by hand must not form a cycle.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  %0 = graft.unary exp %x {graft.claim = "npu", graft.region = 0} : !t
  %1 = graft.unary sin %0 : !t
  // expected-error @+1 {{region 0 of 'npu' forms a cycle}}
  %2 = graft.binary add %0, %1 {graft.claim = "npu", graft.region = 0} : !t
  return %2 : !t
}

// -----

// Nor move one effect past another.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  %0 = graft.aten ordered "aten.rand_like.default"(self = %x) {graft.claim = "npu", graft.region = 0} : (!t) -> !t
  %1 = graft.aten ordered "aten.rand_like.default"(self = %x) : (!t) -> !t
  // expected-error @+1 {{region 0 of 'npu' would change the order of effects}}
  %2 = graft.binary add %0, %1 {graft.claim = "npu", graft.region = 0} : !t
  return %2 : !t
}

// -----

// A region number belongs to a claim.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @+1 {{'graft.region' needs a 'graft.claim'}}
  %0 = graft.unary exp %x {graft.region = 0} : !t
  return %0 : !t
}

// -----

// It is an integer.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @+1 {{'graft.region' must be an i64}}
  %0 = graft.unary exp %x {graft.region = "a"} : !t
  return %0 : !t
}

// -----

// A verdict is a unit or a reason.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @+1 {{must be a dictionary of units and strings}}
  %0 = graft.unary exp %x {graft.verdicts = {a = 1}} : !t
  return %0 : !t
}

// -----

// A claim names a listed delegate.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t attributes {graft.delegates = []} {
  // expected-error @+1 {{'gpu' claims this op, but is not in 'graft.delegates'}}
  %0 = graft.unary exp %x {graft.claim = "gpu"} : !t
  return %0 : !t
}

// -----

// A terminator stays with the host.
!t = tensor<4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @+1 {{cannot be claimed}}
  return {graft.claim = "npu"} %x : !t
}
