#ifndef GRAFT_TRANSFORMS_PASSES_TD
#define GRAFT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def LegalizeAten : Pass<"graft-legalize-aten", "::mlir::func::FuncOp"> {
  let summary = "Turn PyTorch operators into typed ops";
  let description = [{
    Makes broadcasting and type promotion explicit. An op that has no typed form
    stays, with the reason in `graft.declined`. So does one with a `graft.claim`.
  }];
  let options = [
    Option<"fallback", "fallback", "bool", "true",
           "Leave such ops to PyTorch instead of reporting an error">];
  let statistics = [
    Statistic<"numLegalized", "legalized", "Operators made typed ops">,
    Statistic<"numDeclined", "declined", "Operators left to PyTorch">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Recognize : Pass<"graft-recognize", "::mlir::func::FuncOp"> {
  let summary = "Put composite ops back together where a model spells them out";
  let description = [{
    Finds RMS normalization, GELU and SiLU, causal masks, and keys and values
    that are repeated for groups of heads. It goes by what the ops compute, so
    the order of factors and the choice of views do not matter. It leaves
    claimed ops alone, and a formula that rounds to a half type on the way.
  }];
  let statistics = [
    Statistic<"numRecognized", "recognized", "Formulas and masks replaced">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Quantize : Pass<"graft-quantize", "::mlir::ModuleOp"> {
  let summary = "Store the weights of chosen modules as int8";
  let description = [{
    Takes the frozen matrices of linear layers, products and embeddings. Each
    output channel, or row of an embedding, is scaled so that its greatest
    magnitude is 127. Activations and sums keep their type. The ops that
    quantize follow from frozen inputs alone, so they run once, in the
    initializer. A tied weight is quantized once, and a written one, which is
    not frozen, never. The input is tagged `graft.quantized`. Each selector
    must match in some entry point, and gets a warning if it reaches no weight.
  }];
  let options = [
    ListOption<"modules", "modules", "std::string",
               "SELECTOR=int8, or SELECTOR=none for an exception">];
  let statistics = [
    Statistic<"numQuantized", "quantized", "Ops that read int8 weights">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def FilterArguments : Pass<"graft-filter-arguments", "::mlir::ModuleOp"> {
  let summary = "Keep only the arguments and results that run-time code needs";
  let description = [{
    Removes guarded constants, sizes that a tensor supplies, and unused values
    from the arguments; and constants, sizes and aliases from the results. The
    function's `graft.convention` records each decision. Callers are updated.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def TagStaticMemory : Pass<"graft-tag-static-memory", "::mlir::func::FuncOp"> {
  let summary = "Tag the inputs whose address is expected to stay put";
  let description = [{
    Every parameter, buffer and constant becomes `graft.static`, whether or not
    the program writes it.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def TagConstants : Pass<"graft-tag-constants", "::mlir::ModuleOp"> {
  let summary = "Tag the inputs whose contents may be folded or packed";
  let description = [{
    A parameter, buffer or constant becomes `graft.frozen` unless a result of
    any entry point writes it.
  }];
  let options = [
    Option<"freeze", "freeze", "bool", "true",
           "Whether only the program itself changes its state between calls">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Partition : Pass<"graft-partition", "::mlir::func::FuncOp"> {
  let summary = "Group claimed ops into delegate regions";
  let description = [{
    An op belongs to the delegate in its `graft.claim`, and PyTorch claims every
    other `graft.aten`. An op's level is the highest among its producers, plus
    one across an edge that leaves a delegate. Ops of equal level and delegate
    make a region, so regions form no cycle. Effects keep their order. Regions
    also form inside branches and loops. Claims that share a `graft.region` make
    one region whatever their levels, or an error if that is impossible.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def OutlineDelegates : Pass<"graft-outline-delegates", "::mlir::ModuleOp"> {
  let summary = "Move each delegate region into a function of its own";
  let description = [{
    The function is private, and names its delegate in `graft.delegate`. The
    call says what the delegate owns: each frozen input, and each written buffer
    that it alone uses, if it handles mutation.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def InlineDelegates : Pass<"graft-inline-delegates", "::mlir::ModuleOp"> {
  let summary = "Undo `graft-outline-delegates`";
  let dependentDialects = ["::graft::GraftDialect"];
}

def ExtractModule : Pass<"graft-extract-module", "::mlir::ModuleOp"> {
  let summary = "Cut one call of one module out as a program of its own";
  let description = [{
    The module becomes the root `model`, so its own state dict binds, and its
    writes stay writes. What it takes from the rest of the program becomes the
    arguments `input0`, `input1` and so on, in order of first use. Run it before
    CSE, which keeps only the first of two ops' modules. Of several entry
    points, it takes the first.
  }];
  let options = [
    Option<"selector", "module", "std::string", "", "A selector of one module">,
    Option<"call", "call", "unsigned", "0", "Which of its calls, from zero">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def GuardViews : Pass<"graft-guard-views", "::mlir::func::FuncOp"> {
  let summary = "Guard the slices and reshapes that some sizes would overrun";
  let description = [{
    Kernels do not check the bounds of a view. Where the symbols' ranges do not
    prove them, a `#graft.guard` has the runtime check before any step runs.
    A program with symbols is marked `graft.guarded`, and `graft-fuse` guards
    one that is not.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

#endif // GRAFT_TRANSFORMS_PASSES_TD
