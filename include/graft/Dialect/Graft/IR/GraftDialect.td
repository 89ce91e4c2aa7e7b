#ifndef GRAFT_DIALECT_TD
#define GRAFT_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Graft_Dialect : Dialect {
  let name = "graft";
  let cppNamespace = "::graft";
  let summary = "PyTorch programs, with their modules, state and sizes";
  let description = [{
    A program is a public `func.func` on tensors. It is functional: a write to
    an input is a result that names that input. The programs of one module are
    entry points that share the state with the same path. These attributes
    describe a program. A tensor literal is an `arith.constant`, or an argument
    with a `graft.value`.

    | Attribute | On | Value |
    |---|---|---|
    | `graft.target`, `graft.arch` | module | strings: what its kernels are formed for |
    | `graft.stage` | module | the last `#graft.stage` of the back end that it has passed |
    | `graft.symbols` | function | a `#graft.symbol` for each of `s0`, `s1`, ... |
    | `graft.guards` | function | `#graft.guard`s and `#graft.argument_guard`s that every call must meet |
    | `graft.guarded` | function | its guards keep every view inside its input |
    | `graft.modules` | function | every `#graft.module` that a location names |
    | `graft.convention` | function | how a call maps onto the filtered signature |
    | `graft.frontend` | function | a dictionary or a string, kept in the artifact for the caller |
    | `graft.tf32` | function | a GPU may round the factors of its f32 matrix products and convolutions to TF32 |
    | `graft.deterministic` | function | the same inputs must give the same bits on every call |
    | `graft.delegates` | function | its `#graft.delegate`s, in order of priority |
    | `graft.report` | function | what `graft-explain` found, for the artifact |
    | `graft.path_of` | private function | the name of the entry point of which it is one traced path |
    | `graft.delegate` | private function | the delegate that runs it |
    | `graft.kernel` | private function | a `#graft.emitter`: the kind of kernel that it is |
    | `graft.schedule` | kernel | an attribute of the `schedule` dialect: how it is emitted |
    | `graft.row_rank` | row kernel | how many leading dimensions of its first result number its rows |
    | `graft.in_place` | kernel | its results may share memory with an argument |
    | `graft.origin` | argument | `#graft.parameter`, `buffer`, `constant` or `argument` |
    | `graft.keys` | argument | strings: other keys under which checkpoints hold it |
    | `graft.value` | argument | an integer's `#graft.size`, an object's guarded value, or a tensor's initial bytes |
    | `graft.seed` | argument | a `tensor<i64>` from which the random numbers of a call follow |
    | `graft.static` | argument | its address is expected to stay put |
    | `graft.frozen` | argument | its contents are constant, so may be folded or packed |
    | `graft.quantized` | argument | some op reads it rounded to integers |
    | `graft.strides` | argument, result | `#graft.sizes` in elements; row-major if absent |
    | `graft.any_strides` | result | its caller takes any dense layout, so a pass may change `graft.strides` |
    | `graft.writes` | result | the `#graft.path` of the input that it replaces |
    | `graft.alias` | result | the `#graft.alias` whose memory it shares |
    | `graft.storage` | result of a path | the model does not return it; it holds the memory of other results |
    | `graft.verdicts` | op | by delegate: `unit` if it would take the op, or its reason not to |
    | `graft.declined` | `graft.aten` | why it did not become typed ops |
    | `graft.claim` | op | the delegate that gets it |
    | `graft.region` | op | a number: the claims of one delegate that share it must be one region |
    | `graft.id` | op | the number of the imported op that it came from |
    | `graft.recompute` | op | it is computed in each kernel that reads it, and never stored |
    | `graft.owns` | call | the `#graft.path`s of the inputs that the delegate is given once, and may repack |
    | `graft.updates` | call | those of them that it replaces in place |
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
  }];
}

def Graft_ObjectType : TypeDef<Graft_Dialect, "Object"> {
  let mnemonic = "object";
  let summary = "a Python value that only PyTorch can use";
  let description = [{
    A string, a module or None among the arguments and results, or a value such
    as that of `.item()`, which passes from one PyTorch region to another.
  }];
}

#endif // GRAFT_DIALECT_TD
