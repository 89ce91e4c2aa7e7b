// --delegate takes a name or a library, with limits. The delegate is built against the first release's headers.
// RUN: rm -rf %t && mkdir %t && cp %build/test/delegates/libGraftDelegate-v1.so %t/mine.so
// RUN: export GRAFT_DELEGATE_PATH=%build/test/delegates
// RUN: export GRAFT_CACHE=%t/cache
// RUN: export GRAFT_CACHE_MB=16
// RUN: graft-compile %s -o %t/0 --delegate=v1
// RUN: test -d %t/cache/programs
// RUN: graft-run %t/0 | FileCheck %s --check-prefix=RESULT
// RUN: graft-run %t/0 --describe | FileCheck %s -DNAME=v1
// RUN: graft-compile %s -o %t/1 --delegate=%t/mine.so
// RUN: graft-run %t/1 --describe | FileCheck %s -DNAME=mine
// RUN: graft-compile %s -o %t/2 --delegate=npu,library=%t/mine.so,modules=other,modules=scale
// RUN: graft-run %t/2 --describe | FileCheck %s -DNAME=npu

// The cache tells these from the first, and notices that a library has changed.
// RUN: graft-compile %s -o %t/3 --delegate=v1,min_region_size=2
// RUN: graft-run %t/3 --describe | FileCheck %s --check-prefix=ALONE
// RUN: graft-compile %s -o %t/4 --delegate=v1,modules=other
// RUN: graft-run %t/4 --describe | FileCheck %s --check-prefix=ALONE
// RUN: cp %build/test/delegates/libGraftDelegate-probe.so %t/mine.so
// RUN: graft-compile %s -o %t/5 --delegate=%t/mine.so
// RUN: graft-run %t/5 --describe | FileCheck %s --check-prefix=ALONE

// RUN: not graft-compile %s -o %t/6 --delegate=absent 2>&1 | FileCheck %s --check-prefix=ABSENT
// RUN: not graft-compile %s -o %t/6 --delegate=absent.so 2>&1 | FileCheck %s --check-prefix=FILE
// RUN: not graft-compile %s -o %t/6 --delegate=v1,size=2 2>&1 | FileCheck %s --check-prefix=OPTION
// RUN: not graft-compile %s -o %t/6 --delegate=v1,min_region_size=0 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: not graft-compile %s -o %t/6 --delegate=v1 --delegate=v1 2>&1 | FileCheck %s --check-prefix=TWICE
// RUN: graft-opt %s --graft-prepare | not graft-compile -o %t/6 --delegate=v1 2>&1 | FileCheck %s --check-prefix=LATE

// RESULT: result0: float32 [2] 0 1.5
// CHECK: needs the delegate [[NAME]]{{$}}
// ALONE: forward: cpu
// ALONE-NOT: needs
// ABSENT: there is no such delegate: put libGraftDelegate-absent.so in a folder of GRAFT_DELEGATE_PATH
// FILE: there is no file '{{.*}}absent.so'
// OPTION: its options are library, modules and min_region_size
// SIZE: min_region_size must be an integer of at least 1
// TWICE: the delegate name 'v1' is taken
// LATE: --delegate needs a program that has not been prepared yet
!t = tensor<2xf32>
#scale = #graft.module<"m.scale", "Scale">
#other = #graft.module<"m.other", "Other">
func.func @forward(%w: !t {graft.origin = #graft.constant<"m.scale.w">,
                           graft.value = dense<"0x0000C03F0000C03F"> : tensor<8xi8>}) -> !t
    attributes {graft.modules = [#scale, #other]} {
  %0 = graft.iota 0 -> tensor<2xi64> loc(fused<#other>[unknown])
  %1 = graft.cast %0 : tensor<2xi64> -> !t loc(fused<#other>[unknown])
  %2 = graft.binary mul %1, %w : !t loc(fused<#scale>[unknown])
  return %2 : !t
}
