// RUN: graft-opt %s --split-input-file --verify-diagnostics

// An origin has one of four kinds.
// expected-error @below {{argument 0: 'graft.origin' must be a #graft.parameter, buffer, constant or argument}}
func.func private @f(tensor<4xf32> {graft.origin = "w"})

// -----

// A float is no input.
// expected-error @below {{'graft.origin' needs an i64, a !graft.object, or a ranked tensor}}
func.func private @f(f32 {graft.origin = #graft.argument<"x">})

// -----

// A dynamic size needs an expression.
// expected-error @below {{with #graft.sizes for each '?'}}
func.func private @f(tensor<?xf32> {graft.origin = #graft.argument<"x">})

// -----

// State is held in tensors.
// expected-error @below {{'graft.origin' names state, which must be a tensor}}
func.func private @f(i64 {graft.origin = #graft.buffer<"m.count">})

// -----

// A path names one input.
// expected-error @below {{argument 1: 'graft.origin' repeats the path 'm.w'}}
func.func private @f(
    tensor<4xf32> {graft.origin = #graft.parameter<"m.w">},
    tensor<4xf32> {graft.origin = #graft.buffer<"m.w">})

// -----

// An integer's value is a size.
// expected-error @below {{'graft.value' must be a #graft.size}}
func.func private @f(i64 {graft.value = 3})

// -----

// A tensor's value has all its bytes.
// expected-error @below {{'graft.value' must hold the tensor's bytes, as dense i8}}
func.func private @f(tensor<4xf32> {graft.value = dense<0> : tensor<4xi8>})

// -----

// An argument's strides match its rank.
// expected-error @below {{argument 0: 'graft.strides' must be #graft.sizes with one stride for each dimension}}
func.func private @f(tensor<2x2xf32> {graft.strides = #graft.sizes<1>})

// -----

// A misplaced attribute of an argument is refused.
// expected-error @below {{'graft.writes' is no attribute of an argument}}
func.func private @f(tensor<4xf32> {graft.writes = #graft.path<"x">})

// -----

// A tag has no value.
// expected-error @below {{'graft.frozen' must be a unit attribute on a tensor}}
func.func private @f(tensor<4xf32> {graft.frozen = false})

// -----

// Only a tensor has an address.
// expected-error @below {{'graft.static' must be a unit attribute on a tensor}}
func.func private @f(i64 {graft.static})

// -----

// A write names an input.
// expected-error @below {{result 0: 'graft.writes' must be the #graft.path of an argument}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.buffer<"m.a">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">})

// -----

// A write keeps the type.
// expected-error @below {{needs a tensor of the type of the argument that it replaces}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.buffer<"m.a">})
    -> (tensor<5xf32> {graft.writes = #graft.path<"m.a">})

// -----

// What is written is not constant.
// expected-error @below {{writes 'm.a', which is tagged 'graft.frozen'}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.buffer<"m.a">, graft.frozen})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.a">})

// -----

// An input is written once, under whichever path.
// expected-error @below {{result 1: 'graft.writes' writes 'm.a' a second time}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.buffer<"m.a" = "m.b">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.a">},
        tensor<4xf32> {graft.writes = #graft.path<"m.b">})

// -----

// An alias has its own attribute.
// expected-error @below {{'graft.alias' must be a #graft.alias}}
func.func private @f(tensor<4xf32>) -> (tensor<4xf32> {graft.alias = 0})

// -----

// An alias has an owner.
// expected-error @below {{needs a tensor that views a tensor of the signature}}
func.func private @f(tensor<4xf32>)
    -> (tensor<4xf32> {graft.alias = #graft.alias<input 1, offset = 0>})

// -----

// An alias does not reinterpret bits.
// expected-error @below {{needs the element type of its owner}}
func.func private @f(tensor<4xf32>)
    -> (tensor<4xi32> {graft.alias = #graft.alias<input 0, offset = 0>})

// -----

// Aliases form no chain.
// expected-error @below {{cannot involve a write or name another alias}}
func.func private @f() -> (tensor<4xf32> {graft.alias = #graft.alias<result 0, offset = 0>})

// -----

// A write is no alias.
// expected-error @below {{cannot involve a write or name another alias}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.buffer<"m.a">})
    -> (tensor<4xf32> {graft.alias = #graft.alias<input 0, offset = 0>, graft.writes = #graft.path<"m.a">})

// -----

// A result's strides match its rank.
// expected-error @below {{result 0: 'graft.strides' must be #graft.sizes with one stride for each dimension}}
func.func private @f() -> (tensor<4xf32> {graft.strides = #graft.sizes<1, 1>})

// -----

// A misplaced attribute of a result is refused.
// expected-error @below {{'graft.frozen' is no attribute of a result}}
func.func private @f() -> (tensor<4xf32> {graft.frozen})

// -----

// Other kinds of function take no tags.
// expected-error @below {{argument 0: 'graft.static' belongs on a 'func.func'}}
llvm.func @f(i64 {graft.static})
