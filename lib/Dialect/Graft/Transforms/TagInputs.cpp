//===- TagInputs.cpp - Tag static addresses and constant contents ---------===//

#include "graft/Dialect/Graft/IR/SharedState.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_TAGCONSTANTS
#define GEN_PASS_DEF_TAGSTATICMEMORY
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// Tags each parameter, buffer and constant but those in `except`.
static void tagState(func::FuncOp function, StringRef tag,
                     const BitVector &except) {
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (auto [argument, attributes] : llvm::enumerate(all)) {
    if (except[argument] ||
        !isa_and_present<ParameterAttr, BufferAttr, ConstantAttr>(
            attributes.get(attr::kOrigin)))
      continue;
    NamedAttrList tagged(attributes);
    tagged.set(tag, UnitAttr::get(function.getContext()));
    attributes = tagged.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

namespace {
struct TagStaticMemory : graft::impl::TagStaticMemoryBase<TagStaticMemory> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    tagState(function, attr::kStatic, BitVector(function.getNumArguments()));
  }
};

struct TagConstants : graft::impl::TagConstantsBase<TagConstants> {
  using Base::Base;

  void runOnOperation() override {
    if (!freeze)
      return;
    SharedState state(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (!isProgram(function))
        continue;
      BitVector written;
      for (BlockArgument argument : function.getArguments())
        written.push_back(state.isWritten(argument));
      tagState(function, attr::kFrozen, written);
    }
  }
};
} // namespace
