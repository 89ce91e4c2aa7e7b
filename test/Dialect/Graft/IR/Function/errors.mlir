// RUN: graft-opt %s --split-input-file --verify-diagnostics

// Symbols have their own attribute.
// expected-error @below {{'graft.symbols' must be an array of #graft.symbol}}
func.func private @f() attributes {graft.symbols = [1]}

// -----

// A symbol in the signature is declared.
// expected-error @below {{the symbol s1 is not declared in 'graft.symbols'}}
func.func private @f(tensor<?xf32, #graft.sizes<s1>>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]}

// -----

// So is a symbol in the body.
// expected-error @below {{the symbol s2 is not declared in 'graft.symbols'}}
func.func @f() attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %n = graft.size <s2>
  return
}

// -----

// Guards have their own attribute.
// expected-error @below {{'graft.guards' must be an array of #graft.guard}}
func.func private @f() attributes {graft.guards = [#graft.size<1>]}

// -----

// Modules have their own attribute.
// expected-error @below {{'graft.modules' must be an array of #graft.module}}
func.func private @f() attributes {graft.modules = ["m"]}

// -----

// Two calls of a module are numbered apart.
// expected-error @below {{'graft.modules' lists call 0 of 'm' twice}}
func.func private @f()
    attributes {graft.modules = [#graft.module<"m", "A">, #graft.module<"m", "B">]}

// -----

// The table holds every parent.
// expected-error @below {{'graft.modules' lacks the parent of 'm.a'}}
func.func private @f()
    attributes {graft.modules = [#graft.module<"m.a", "A", parent = #graft.module<"m", "Net">>]}

// -----

// A convention has its own attribute.
// expected-error @below {{'graft.convention' must be a #graft.convention}}
func.func private @f() attributes {graft.convention = []}

// -----

// An emitter has its own attribute.
// expected-error @below {{'graft.kernel' must be a #graft.emitter}}
func.func private @f() -> tensor<4xf32> attributes {graft.kernel = "loop"}

// -----

// A kernel has one result.
// expected-error @below {{on a function with results}}
func.func private @f() attributes {graft.kernel = #graft.emitter<loop>}

// -----

// Rows are numbered by dimensions of the result.
// expected-error @below {{'graft.row_rank' must be an integer no greater than the rank of the first result}}
func.func private @f() -> tensor<4xf32> attributes {graft.row_rank = 2}

// -----

// The in-place mark has no value.
// expected-error @below {{'graft.in_place' must be a unit attribute}}
func.func private @f() attributes {graft.in_place = true}

// -----

// A delegate has a name.
// expected-error @below {{'graft.delegate' must be a string}}
func.func private @f() attributes {graft.delegate = 1}

// -----

// The front end's record is a dictionary or text.
// expected-error @below {{'graft.frontend' must be a dictionary or a string}}
func.func private @f() attributes {graft.frontend = 1}

// -----

// An unknown attribute of a function is refused.
// expected-error @below {{'graft.symbol' is no attribute of a function}}
func.func private @f() attributes {graft.symbol = []}

// -----

// An unknown attribute of an op is refused.
func.func @f() {
  // expected-error @below {{'graft.frozen' is no attribute of 'graft.size'}}
  %n = graft.size <1> {graft.frozen}
  return
}

// -----

// A claim names a delegate.
func.func @f() {
  // expected-error @below {{'graft.claim' must be a string}}
  %n = graft.size <1> {graft.claim}
  return
}

// -----

// A kernel's attribute is checked only once the function is known to have a type.
// expected-error @below {{requires attribute 'function_type'}}
"func.func"() <{sym_name = "f"}> ({}) {graft.kernel = #graft.emitter<loop>} : () -> ()
