// RUN: graft-opt %s --split-input-file --verify-diagnostics

// Arguments go by name.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{expected valid keyword or string}}
  graft.aten "aten.neg.default"(%x) : (tensor<4xf32>) -> ()
  return
}

// -----

// A list must close.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{expected ']'}}
  graft.aten "aten.cat.default"(tensors = [%x %x]) : (tensor<4xf32>, tensor<4xf32>) -> ()
  return
}

// -----

// No name repeats.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{repeats the argument 'self'}}
  graft.aten "aten.neg.default"(self = %x, self = 1) : (tensor<4xf32>) -> ()
  return
}

// -----

// Every argument has a name.
func.func @f() {
  // expected-error @below {{expects one name for each argument}}
  "graft.aten"() <{callee = "f", names = [], values = [1]}> : () -> ()
  return
}

// -----

// Every operand is an argument.
func.func @f(%x: i64) {
  // expected-error @below {{expects its arguments to name each operand in order}}
  "graft.aten"(%x) <{callee = "f", names = [], values = []}> : (i64) -> ()
  return
}

// -----

// No argument stands for a missing operand.
func.func @f() {
  // expected-error @below {{expects its arguments to name each operand in order}}
  graft.aten "aten.neg.default"(self = #graft.operand<1>) : () -> ()
  return
}

// -----

// Regions do not nest.
func.func @f() {
  graft.delegate "outer" {
    // expected-error @below {{cannot lie inside another delegate region}}
    graft.delegate "inner" {
      graft.yield
    }
    graft.yield
  }
  return
}

// -----

// A region yields its results.
func.func @f() {
  // expected-error @below {{expects its body to yield the types of its results}}
  %0 = graft.delegate "pytorch" -> tensor<4xf32> {
    graft.yield
  }
  return
}

// -----

// A yield ends only a region.
func.func @f() {
  // expected-error @below {{expects parent op to be one of 'graft.delegate, graft.for, graft.if, graft.while'}}
  graft.yield
}

// -----

// A launch names a function.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{names 'missing', which is no kernel}}
  %0 = graft.launch @missing(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// That function is a kernel.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{names 'f', which is no kernel}}
  %0 = graft.launch @f(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// A launch has its kernel's type.
func.func private @kernel() -> tensor<8xf32> attributes {graft.kernel = #graft.emitter<loop>}

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{does not match its kernel's type '() -> tensor<8xf32>'}}
  %0 = graft.launch @kernel(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// A target has the result's type.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{expects a target of each result's type}}
  %0 = "graft.launch"(%x) <{kernel = @f, operandSegmentSizes = array<i32: 0, 1>}>
      : (tensor<8xf32>) -> tensor<4xf32>
  return
}

// -----

// A call that owns an operand has a callee.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{requires attribute 'callee'}}
  "func.call"(%x) {graft.owns = [#graft.path<"arg0">]} : (tensor<8xf32>) -> ()
  return
}
