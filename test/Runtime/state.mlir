// State starts from the one value that the file stores, takes memory as it is written, and is reset.
// RUN: graft-compile %s -o %t.cpu && graft-state-test %t.cpu | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: graft-compile %s --target=cuda-sim -o %t.sim && graft-state-test %t.sim | FileCheck %s
// RUN: %if sanitizers %{ graft-state-test-sanitized %t.cpu | FileCheck %s %}

// CHECK:      empty: cache 0, level 1.5
// CPU-SAME:   pages 0
// CHECK-NEXT: written: cache 1.5, level -1.5
// CPU-SAME:   pages 1{{$}}
// CHECK-NEXT: empty: cache 0, level 1.5
// CPU-SAME:   pages 0
// CHECK-NEXT: written: cache 1.5, level -1.5
!cache = tensor<1048576xf32>
func.func @forward(
    %cache: !cache {graft.origin = #graft.buffer<"m.cache", non_persistent>,
                    graft.value = dense<0> : tensor<4194304xi8>},
    %level: tensor<4xf32> {graft.origin = #graft.buffer<"m.level", non_persistent>,
                           graft.value = dense<"0x0000C03F0000C03F0000C03F0000C03F"> : tensor<16xi8>},
    %slots: tensor<4xi64> {graft.origin = #graft.argument<"slots">})
    -> (!cache {graft.writes = #graft.path<"m.cache">},
        tensor<4xf32> {graft.writes = #graft.path<"m.level">}) {
  %filled = graft.scatter %level into %cache[%slots] : (tensor<4xf32>, !cache, tensor<4xi64>) -> !cache
  %flipped = graft.unary neg %level : tensor<4xf32>
  return %filled, %flipped : !cache, tensor<4xf32>
}
