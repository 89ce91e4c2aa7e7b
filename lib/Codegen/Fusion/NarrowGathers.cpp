//===- NarrowGathers.cpp - Gather first, and compute afterwards -----------===//

#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {
#define GEN_PASS_DEF_NARROWGATHERS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// The one operand of an elementwise op that is no broadcast, or null.
static Value findWholeOperand(Operation *op) {
  if (!op || !op->hasTrait<trait::Pointwise>() ||
      !llvm::all_of(op->getOperands(), [](Value operand) {
        return isElementType(getElementTypeOrSelf(operand));
      }))
    return {};
  auto whole = llvm::filter_to_vector(op->getOperands(), [](Value operand) {
    return !isa_and_present<BroadcastOp, FullOp>(operand.getDefiningOp());
  });
  return whole.size() == 1 ? whole.front() : Value();
}

/// Whether a tensor is stored anyway, as a result or by a product's epilogue.
static bool isStored(Value tensor) {
  Value source = findWholeOperand(tensor.getDefiningOp());
  return !source ||
         llvm::any_of(tensor.getUsers(), llvm::IsaPred<func::ReturnOp>) ||
         (source.hasOneUse() &&
          isa_and_present<MatmulOp, ChannelsLastConvolutionOp>(
              source.getDefiningOp()));
}

static Value gatherFrom(TensorBuilder &b, GatherOp gather, Value tensor) {
  if (isStored(tensor))
    return b.gather(tensor, llvm::to_vector_of<Value>(gather.getIndices()),
                    gather.getWrap());
  Operation *op = tensor.getDefiningOp();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return gatherFrom(b, gather, operand);
  });
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(
      getTensorType(getShape(gather.getType()), getElementTypeOrSelf(tensor)));
  return copy->getResult(0);
}

namespace {
struct NarrowGathers : graft::impl::NarrowGathersBase<NarrowGathers> {
  void runOnOperation() override {
    constexpr int64_t kSmallPart = 64;
    func::FuncOp program = getOperation();
    if (!isProgram(program))
      return;
    SymbolRanges ranges(program);
    auto count = [&](Value tensor) {
      return ranges.getHint(IndexExpr::product(getShape(tensor)));
    };
    FrozenValues frozen(program);
    program.walk([&](GatherOp op) {
      Value source = op.getSource();
      if (!source.hasOneUse() || isStored(source) || frozen.contains(source) ||
          count(op) * kSmallPart > count(source))
        return;
      TensorBuilder b(op);
      op.replaceAllUsesWith(gatherFrom(b, op, source));
      op.erase();
    });
    for (Block &block : program.getBody())
      eraseDeadOps(block);
  }
};
} // namespace
