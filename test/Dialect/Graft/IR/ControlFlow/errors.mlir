// RUN: graft-opt %s --split-input-file --verify-diagnostics

// Both arms yield the results.
func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{expects each arm to yield the types of its results}}
  %0 = graft.if %c -> tensor<f32> {
    graft.yield %x : tensor<f32>
  } else {
    graft.yield %c : tensor<i1>
  }
  return
}

// -----

// A loop's regions take what it carries.
func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{0-th init and 0-th region iter_arg have different type}}
  %0 = graft.while (%x : tensor<f32>) {
  ^bb0(%a: tensor<i1>):
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<f32>):
    graft.yield %a : tensor<f32>
  }
  return
}

// -----

// Its test gives a condition.
func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{expects its test to yield a tensor<i1>}}
  %0 = graft.while (%x : tensor<f32>) {
  ^bb0(%a: tensor<f32>):
    graft.yield %a : tensor<f32>
  } do {
  ^bb0(%a: tensor<f32>):
    graft.yield %a : tensor<f32>
  }
  return
}

// -----

// Its body keeps the types.
func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{expects its body to yield the carried types}}
  %0 = graft.while (%x : tensor<f32>) {
  ^bb0(%a: tensor<f32>):
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<f32>):
    graft.yield %c : tensor<i1>
  }
  return
}

// -----

// A late check runs whichever way branches go.
func.func @f(%c: tensor<i1>) {
  graft.if %c {
    // expected-error @below {{can be late only in the function's own block}}
    graft.check late %c "bad"
    graft.yield
  } else {
    graft.yield
  }
  return
}

// -----

func.func @read_into_expression(%n: tensor<i64>) attributes {graft.symbols = [#graft.symbol<>]} {
  // expected-error @below {{symbol}}
  graft.read_size %n as <s0 + 1>
  return
}

// -----

func.func @other_yield(%x: tensor<8xf32>, %y: tensor<4xf32>)
    attributes {graft.symbols = [#graft.symbol<>]} {
  // expected-error @below {{'graft.for' op}}
  %0 = graft.for <s0> below <3> (%x : tensor<8xf32>) {
  ^bb0(%h: tensor<8xf32>):
    graft.yield %y : tensor<4xf32>
  }
  return
}
