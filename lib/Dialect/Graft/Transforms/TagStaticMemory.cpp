//===- TagStaticMemory.cpp - Tag the inputs whose address stays put -------===//

#include "TagState.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_TAGSTATICMEMORY
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct TagStaticMemory : graft::impl::TagStaticMemoryBase<TagStaticMemory> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    tagState(function, attr::kStatic, BitVector(function.getNumArguments()));
  }
};
} // namespace
