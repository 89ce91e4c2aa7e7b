// RUN: graft-opt %s --graft-filter-arguments --graft-emit-cpu --convert-graft-to-plan \
// RUN:   --split-input-file --verify-diagnostics

// A target is dead afterwards.
!t = tensor<4xf32>
func.func private @copy(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.materialize %x : !t
  return %0 : !t
}
func.func @f(%x: !t) -> (!t, !t) {
  %0 = graft.launch @copy(%x) : (!t) -> !t
  // expected-error @below {{this launch overwrites a tensor that is used afterwards}}
  %1 = graft.launch @copy(%x) into %0 : (!t) -> !t
  %2 = graft.launch @copy(%0) : (!t) -> !t
  return %1, %2 : !t, !t
}

// -----

// An input that is written is declared so.
!t = tensor<4xf32>
func.func private @copy(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.materialize %x : !t
  return %0 : !t
}
func.func @f(%x: !t, %y: !t) -> !t {
  // expected-error @below {{this launch writes an input that no result of the program replaces}}
  %0 = graft.launch @copy(%x) into %y : (!t) -> !t
  %1 = graft.launch @copy(%0) : (!t) -> !t
  return %1 : !t
}

// -----

// A kernel knows the strides of its tensors.
!t = tensor<2x3xf32>
func.func private @copy(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.materialize %x : !t
  return %0 : !t
}
func.func @f(%x: !t {graft.strides = #graft.sizes<1, 2>}) -> !t {
  // expected-error @below {{assumes other strides; run graft-assign-destinations}}
  %0 = graft.launch @copy(%x) : (!t) -> !t
  return %0 : !t
}

// -----

// A batch has all its members.
!t = tensor<4xf32>
func.func private @copy(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.materialize %x : !t
  return %0 : !t
}
func.func @f(%x: !t) -> !t {
  // expected-error @below {{begins a batch that has changed since graft-batch-launches}}
  %0 = graft.launch @copy(%x) {plan.batch = "both", plan.batch_size = 2} : (!t) -> !t
  return %0 : !t
}
