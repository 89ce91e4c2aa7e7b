// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A path is a string.
// expected-error @below {{expected string}}
#attribute = #graft.argument<model>

// -----

// A path has a root.
// expected-error @below {{invalid path: expected a name at the end}}
#attribute = #graft.argument<"">

// -----

// A bare name cannot start with a digit.
// expected-error @below {{invalid path: expected a name before "0"}}
#attribute = #graft.argument<"layers.0">

// -----

// A quoted name must end.
// expected-error @below {{invalid path: expected a closing quote at the end}}
#attribute = #graft.argument<"m['a">

// -----

// A backslash needs a character to escape.
// expected-error @below {{invalid path: expected a closing quote at the end}}
#attribute = #graft.argument<"m.'a\\">

// -----

// A step starts with a dot or a bracket.
// expected-error @below {{invalid path: expected '.' or '[' before " b"}}
#attribute = #graft.argument<"a b">

// -----

// A key is quoted.
// expected-error @below {{invalid path: expected an index or a quoted key}}
#attribute = #graft.argument<"m[k]">

// -----

// A bracket must close.
// expected-error @below {{invalid path: expected ']' at the end}}
#attribute = #graft.argument<"m[0">

// -----

// Every path of a tied tensor is checked.
// expected-error @below {{invalid path: expected a name at the end}}
#attribute = #graft.parameter<"m.a" = "m.">

// -----

// A buffer has one flag.
// expected-error @below {{expected 'non_persistent'}}
#attribute = #graft.buffer<"m.a", frozen>

// -----

// A module has a class.
// expected-error @below {{expected ','}}
#attribute = #graft.module<"m">

// -----

// A module has two optional fields.
// expected-error @below {{expected 'parent' or 'call'}}
#attribute = #graft.module<"m", "Net", depth = 1>

// -----

// A parent is a module.
// expected-error @below {{invalid kind of attribute specified}}
#attribute = #graft.module<"m", "Net", parent = "root">

// -----

// Symbols are numbered.
// expected-error @below {{expected an integer, a symbol such as 's0', or floordiv, mod, min or max}}
#attribute = #graft.sizes<batch>

// -----

// An operator has two operands.
// expected-error @below {{expected an integer, a symbol such as 's0'}}
#attribute = #graft.sizes<s0 +>

// -----

// A function has two arguments.
// expected-error @below {{expected ','}}
#attribute = #graft.sizes<min(s0)>

// -----

// Zero is no divisor.
// expected-error @below {{a divisor must be positive}}
#attribute = #graft.sizes<floordiv(s0, 0)>

// -----

// Nor is a negative number.
// expected-error @below {{a divisor must be positive}}
#attribute = #graft.sizes<mod(s0, -2)>

// -----

// A constant fits in 64 bits.
// expected-error @below {{integer value too large}}
#attribute = #graft.sizes<99999999999999999999>

// -----

// A symbol has some value.
// expected-error @below {{the range from 4 to 2 is empty}}
#attribute = #graft.symbol<min = 4, max = 2>

// -----

// There is one size for each '?'.
// expected-error @below {{#graft.sizes lists 1 sizes for a tensor with 2 '?'}}
!type = tensor<?x?xf32, #graft.sizes<s0>>

// -----

// A static tensor has no encoding.
// expected-error @below {{#graft.sizes lists 0 sizes for a tensor with 0 '?'}}
!type = tensor<4xf32, #graft.sizes<>>

// -----

// A type has one spelling.
// expected-error @below {{the size 4 is constant, so belongs in the shape}}
!type = tensor<?xf32, #graft.sizes<s0 - s0 + 4>>
