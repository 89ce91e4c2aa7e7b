// A delegate that connects sees exact integers, sizes and operators. The probe declines with what it sees.
// RUN: env LD_LIBRARY_PATH=%build/test/delegates graft-opt %s --graft-prepare --graft-explain -o /dev/null \
// RUN:   | FileCheck %s
// RUN: env LD_LIBRARY_PATH=%build/test/delegates graft-opt %s --graft-prepare --graft-explain -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=V1

// CHECK:      not probe: full of 0 value=int(9007199254740993) gives <s0>
// CHECK-NEXT: not probe: full of 0 value=int(-7) gives <2>
// CHECK-NEXT: not probe: slice of 1 dim=int(0) start=size(add({{.*}}s0{{.*}}), hint 6, at most 15) step=int(1) gives <1>
// CHECK-NEXT: not probe: permute of 1 order=list(int(1)int(0)) gives <3, 2>
// CHECK-NEXT: not probe: torch.ops.my.split.default of 2 x=tensor(x<s0>) more=list(tensor(m.w<2, 3>)none())
// CHECK-SAME:   n=size(mul(3, floordiv(s0, 2)), hint 9, at most 24) eps=real(0.5) on=bool(1) dtype=dtype(11)
// CHECK-SAME:   mode=text(fast) gives <s0><2, 3>
// CHECK-NOT:  probe

// One that does not is offered neither the slice nor the operator.
// V1:      full -> {{.*}}; not v1: it only scales
// V1:      slice -> {{.*}} gives <1>{{$}}
// V1:      my.split.default -> {{.*}} gives <s0><2, 3>{{$}}
!x = tensor<?xi64, #graft.sizes<s0>>
!w = tensor<2x3xf32>
func.func @forward(%x: !x {graft.origin = #graft.argument<"x">}, %w: !w {graft.origin = #graft.parameter<"m.w">})
    -> (!x, tensor<2xi8>, tensor<1xi64>, tensor<3x2xf32>, !x, !w, !w)
    attributes {graft.symbols = [#graft.symbol<min = 1, max = 16, hint = 7>], graft.delegates = [
      #graft.delegate<name = "probe", library = "libGraftDelegate-probe.so">,
      #graft.delegate<name = "v1", library = "libGraftDelegate-v1.so">]} {
  %0 = graft.full 9007199254740993 : i64 -> !x
  %1 = graft.full -7 : i8 -> tensor<2xi8>
  %2 = graft.slice %x dim 0 from <s0 - 1> by 1 : !x -> tensor<1xi64>
  %3 = graft.permute %w [1, 0] : !w -> tensor<3x2xf32>
  %n = graft.size <3 * floordiv(s0, 2)>
  %4:2 = graft.aten "my.split.default"(x = %x, more = [%w, unit], n = %n, eps = 0.5, on = true, dtype = f32,
                                       mode = "fast") : (!x, !w, i64) -> (!x, !w)
  %5 = graft.aten "python.math.erf"(x = %w) : (!w) -> !w
  return %0, %1, %2, %3, %4#0, %4#1, %5 : !x, tensor<2xi8>, tensor<1xi64>, tensor<3x2xf32>, !x, !w, !w
}
