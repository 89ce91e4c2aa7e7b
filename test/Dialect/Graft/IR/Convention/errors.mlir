// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A rule says which argument it is for.
// expected-error @below {{in 'graft.convention', argument 0 needs an origin}}
func.func private @f() attributes {graft.convention = #graft.convention<[<dropped "x">] -> []>}

// -----

// What is dropped has no position.
// expected-error @below {{argument 0 is not passed, so has no position}}
func.func private @f()
    attributes {graft.convention = #graft.convention<[<dropped #graft.argument<"x"> at 0>] -> []>}

// -----

// A derived size has an expression.
// expected-error @below {{argument 0 needs a #graft.size}}
func.func private @f()
    attributes {graft.convention = #graft.convention<[<size #graft.argument<"n"> = 3>] -> []>}

// -----

// A guarded argument has a value.
// expected-error @below {{argument 0 needs a value}}
func.func private @f()
    attributes {graft.convention = #graft.convention<[<guarded #graft.argument<"x">>] -> []>}

// -----

// What is passed has a position.
// expected-error @below {{argument 0 needs a position of its own}}
func.func private @f(tensor<4xf32>)
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"arg0">>] -> []>}

// -----

// The position lies in the signature.
// expected-error @below {{argument 0 needs a position of its own}}
func.func private @f()
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"arg0"> at 0>] -> []>}

// -----

// No position is filled twice.
// expected-error @below {{argument 1 needs a position of its own}}
func.func private @f(i64)
    attributes {graft.convention = #graft.convention<[<scalar #graft.argument<"arg0"> at 0>, <scalar #graft.argument<"arg0"> at 0>] -> []>}

// -----

// The kind of rule suits the type.
// expected-error @below {{argument 0 does not match the type at its position}}
func.func private @f(i64)
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"arg0"> at 0>] -> []>}

// -----

// The rule and the argument agree on the origin.
// expected-error @below {{argument 0 does not match the origin at its position}}
func.func private @f(tensor<4xf32> {graft.origin = #graft.argument<"x">})
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"y"> at 0>] -> []>}

// -----

// No result is given twice.
// expected-error @below {{result 1 needs a result of its own}}
func.func private @f()
    -> tensor<4xf32>
    attributes {graft.convention = #graft.convention<[] -> [<computed at 0>, <computed at 0>]>}

// -----

// A write is not handed back as a result.
// expected-error @below {{result 0 needs a result of its own}}
func.func private @f(tensor<4xf32>)
    -> (tensor<4xf32> {graft.writes = #graft.path<"arg0">})
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"arg0"> at 0>] -> [<computed at 0>]>}

// -----

// A returned input exists.
// expected-error @below {{result 0 names no original argument}}
func.func private @f() attributes {graft.convention = #graft.convention<[] -> [<input at 0>]>}

// -----

// Only a computed result repeats.
// expected-error @below {{result 1 names no computed result}}
func.func private @f()
    attributes {graft.convention = #graft.convention<[] -> [<none>, <repeat at 0>]>}

// -----

// A returned size has an expression.
// expected-error @below {{result 0 needs a #graft.size}}
func.func private @f() attributes {graft.convention = #graft.convention<[] -> [<size>]>}

// -----

// A returned constant has a value.
// expected-error @below {{result 0 needs a value}}
func.func private @f() attributes {graft.convention = #graft.convention<[] -> [<constant>]>}

// -----

// A write rule stands for a write.
// expected-error @below {{result 0 names no original argument that the function writes}}
func.func private @f(tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.convention = #graft.convention<[<tensor #graft.argument<"arg0"> at 0>] -> [<write at 0>]>}

// -----

// A view has as many strides as sizes.
// expected-error @below {{result 1 needs a #graft.view with one stride for each size, or no value}}
func.func private @f()
    -> tensor<4xf32>
    attributes {graft.convention = #graft.convention<[] -> [<computed at 0>, <repeat at 0 = #graft.view<<2, 2>, <1>, 0>>]>}

// -----

// Every argument has a rule.
// expected-error @below {{must account for every argument and result}}
func.func private @f(tensor<4xf32>) attributes {graft.convention = #graft.convention<[] -> []>}

// -----

// Every result has a rule.
// expected-error @below {{must account for every argument and result}}
func.func private @f()
    -> tensor<4xf32>
    attributes {graft.convention = #graft.convention<[] -> []>}
