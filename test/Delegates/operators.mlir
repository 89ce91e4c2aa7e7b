// A native delegate runs a custom operator, gets a size's value on each call, and says why it fails.
// RUN: export GRAFT_DELEGATE_PATH=%build/test/delegates
// RUN: %python -c "import numpy, sys; numpy.save(sys.argv[1], [1, 2, 3]); numpy.save(sys.argv[2], [1])" %t.3.npy %t.1.npy
// RUN: graft-compile %s --delegate=probe --fallback=false -o %t.graft
// RUN: graft-run %t.graft --input %t.3.npy --then forward --input %t.1.npy | FileCheck %s

// RUN: sed 's/"nothing"/"serialize"/' %s | graft-compile --delegate=probe -o %t.graft 2>&1 | FileCheck %s --check-prefix=SERIALIZE
// RUN: sed 's/"nothing"/"init"/' %s | graft-compile --delegate=probe -o %t.graft
// RUN: not graft-run %t.graft --input %t.3.npy 2>&1 | FileCheck %s --check-prefix=INIT
// RUN: sed 's/"nothing"/"execute"/' %s | graft-compile --delegate=probe -o %t.graft
// RUN: not graft-run %t.graft --input %t.3.npy 2>&1 | FileCheck %s --check-prefix=EXECUTE
// RUN: sed 's/^!r = .*/!r = tensor<?xi64, #graft.sizes<s1>>/' %s | graft-compile --delegate=probe -o %t.graft 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LATE

// CHECK:      result0: int64 [3] 32 33 34
// CHECK-NEXT: call1.result0: int64 [1] 12
// SERIALIZE: warning: 'probe' failed to prepare a region, which is left to Graft: serialize was told to fail
// INIT: the delegate 'probe' could not prepare its region: init was told to fail
// EXECUTE: the delegate 'probe' failed to run its region: execute was told to fail
// LATE: left to Graft: its size is not known ahead
!t = tensor<?xi64, #graft.sizes<s0>>
!r = !t
func.func @forward(%x: !t) -> !r attributes {graft.symbols = [#graft.symbol<min = 1>, #graft.symbol<max = 8>]} {
  %by = graft.size <10 * s0 + 1>
  %0 = graft.aten "probe.shift.default"(x = %x, by = %by, fails = "nothing") : (!t, i64) -> !r
  return %0 : !r
}
