//===- TagConstants.cpp - Tag the inputs whose contents are constant ------===//

#include "TagState.h"
#include "graft/Dialect/Graft/IR/SharedState.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_TAGCONSTANTS
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct TagConstants : graft::impl::TagConstantsBase<TagConstants> {
  using Base::Base;

  void runOnOperation() override {
    if (!freeze)
      return;
    SharedState state(getOperation());
    for (func::FuncOp function : getPrograms(getOperation())) {
      BitVector written;
      for (BlockArgument argument : function.getArguments())
        written.push_back(state.isWritten(argument));
      tagState(function, attr::kFrozen, written);
    }
  }
};
} // namespace
