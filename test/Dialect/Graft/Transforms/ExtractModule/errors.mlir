// RUN: graft-opt %s -split-input-file -verify-diagnostics \
// RUN:   --graft-extract-module="module=block* call=1"

// A selector must be given, and be well formed.
// RUN: not graft-opt %s -split-input-file --graft-extract-module 2>&1 | FileCheck %s
// CHECK: error: invalid selector "": expected a name, an index, '*' or '**' at the end

// The selector must match something.
// expected-error @below {{the selector "block*" matches no module; the nearest are blok}}
func.func @misspelt() attributes {graft.modules = [#graft.module<"net.blok", "Block">]} {
  return
}

// -----

// It must not match two modules.
// expected-error @below {{the selector "block*" must match one module that is called, but matches 2}}
func.func @ambiguous() attributes {graft.modules = [
    #graft.module<"net.block1", "Block">, #graft.module<"net.block2", "Block">]} {
  return
}

// -----

// A container that is never called cannot be cut out.
// expected-error @below {{must match one module that is called, but matches 0}}
func.func @container() attributes {graft.modules = [#graft.module<"net.blocks[0]", "Block">]} {
  return
}

// -----

// The call must exist.
// expected-error @below {{'block' has no call 1}}
func.func @called_once() attributes {graft.modules = [#graft.module<"net.block", "Block">]} {
  return
}

// -----

// There must be a program.
// expected-error @below {{expected a public function to compile}}
module {
}
