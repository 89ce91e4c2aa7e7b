// RUN: graft-opt %s --convert-graft-to-plan --verify-diagnostics

// A plan needs a calling convention.
// expected-error @below {{run graft-filter-arguments first}}
func.func @f() {
  return
}
