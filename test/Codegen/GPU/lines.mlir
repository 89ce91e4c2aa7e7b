// The PTX says which line of the model each instruction is for, also within one kernel, and
// whatever the file is called.
// RUN: graft-compile %s --target=cuda --emit=ptx -o - | FileCheck %s

// CHECK: .loc [[FILE:[0-9]+]] 41 0
// CHECK: neg.f32
// CHECK: .loc [[OTHER:[0-9]+]] 7 0
// CHECK: abs.f32
// CHECK-DAG: .file [[FILE]] "{{.*}}model.py"
// CHECK-DAG: .file [[OTHER]] "{{.*}}layers.py"
!t = tensor<8192xf32>
func.func @forward(%x: !t, %y: !t) -> !t {
  %0 = graft.unary neg %x : !t loc("model.py":41:0)
  %1 = graft.binary max %0, %y : !t loc("model.py":42:0)
  %2 = graft.unary abs %1 : !t loc("my \22mod\C3\A8le\22\\layers.py":7:0)
  return %2 : !t
}
