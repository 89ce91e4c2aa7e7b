//===- RecomputeOperands.cpp - Expand narrow matrices as they are read ----===//

#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/IR/Remarks.h"

namespace graft {
#define GEN_PASS_DEF_RECOMPUTEOPERANDS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static bool isCheap(Operation *op) {
  if (auto unary = dyn_cast<UnaryOp>(op))
    return llvm::is_contained(
        {UnaryKind::Abs, UnaryKind::Neg, UnaryKind::Not, UnaryKind::Relu},
        unary.getKind());
  if (auto binary = dyn_cast<BinaryOp>(op))
    return !llvm::is_contained({BinaryKind::Atan2, BinaryKind::Philox,
                                BinaryKind::Pow, BinaryKind::Rem},
                               binary.getKind());
  return op->hasTrait<trait::Pointwise>();
}

namespace {
/// The cheap ops that give a matrix from tensors which take less memory, as in
/// dequantization.
class Expansion {
public:
  Expansion(Value matrix, const SymbolRanges &ranges)
      : matrix(matrix), ranges(ranges), cut(findCut(matrix, 0)) {}

  /// The type of the narrow matrix. Null if there is none, or if it is only
  /// widened, which every kernel does as it reads.
  Type getNarrowType() const { return cut.computes ? cut.narrow : nullptr; }
  /// The matrix from marked copies of the ops, with all views ahead of them.
  Value rebuild(TensorBuilder &b) const { return rebuild(b, matrix, {}); }

private:
  /// The tensors that are read in place of one.
  struct Cut {
    double bytes = 0;
    unsigned ops = 0;
    /// The type of one that has the matrix's elements, singly or in pairs.
    Type narrow;
    bool computes = false;
  };
  double count(Value tensor) const {
    return static_cast<double>(std::max<int64_t>(
        ranges.getHint(IndexExpr::product(getShape(tensor))), 1));
  }
  Cut findCut(Value tensor, unsigned depth);
  Value rebuild(TensorBuilder &b, Value tensor,
                SmallVector<Operation *> views) const;

  Value matrix;
  const SymbolRanges &ranges;
  DenseSet<Operation *> expanded;
  DenseMap<Value, Cut> cuts;
  Cut cut;
};
} // namespace

Expansion::Cut Expansion::findCut(Value tensor, unsigned depth) {
  constexpr unsigned kMaxDepth = 24, kMaxOps = 12;
  constexpr double kSaving = 0.75;
  if (auto known = cuts.find(tensor); known != cuts.end())
    return known->second;
  Type element = getElementTypeOrSelf(tensor);
  bool isWhole = count(tensor) >= count(matrix);
  bool hasPairs = element.isInteger(8) && 2 * count(tensor) >= count(matrix);
  Cut own{count(tensor) * getElementBytes(element), 0,
          isWhole || hasPairs ? element : nullptr};
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<FullOp>(op))
    return {};
  if (!op || depth > kMaxDepth || !isWhole)
    return own;
  if (isa<ViewOpInterface>(op)) {
    Cut inner = findCut(op->getOperand(0), depth + 1);
    inner.bytes *= std::min(count(tensor) / count(op->getOperand(0)), 1.0);
    return inner;
  }
  if (!isCheap(op))
    return own;
  Cut sum{0, 1, nullptr, !isWidening(op)};
  for (Value operand : op->getOperands()) {
    Cut part = findCut(operand, depth + 1);
    sum = {sum.bytes + part.bytes, sum.ops + part.ops,
           sum.narrow ? sum.narrow : part.narrow,
           sum.computes || part.computes};
  }
  bool saves = sum.ops <= kMaxOps && sum.bytes <= kSaving * own.bytes;
  if (saves)
    expanded.insert(op);
  return cuts[tensor] = saves ? sum : own;
}

static Value cloneOn(TensorBuilder &b, Operation *op, ValueRange operands,
                     Type type) {
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

static Value mark(Value value) {
  value.getDefiningOp()->setAttr(attr::kRecompute,
                                 UnitAttr::get(value.getContext()));
  return value;
}

/// `views` lie between `tensor` and the matrix, the outermost first.
Value Expansion::rebuild(TensorBuilder &b, Value tensor,
                         SmallVector<Operation *> views) const {
  Operation *op = tensor.getDefiningOp();
  Type element = getElementTypeOrSelf(tensor);
  if (isa_and_present<ViewOpInterface>(op)) {
    views.push_back(op);
    return rebuild(b, op->getOperand(0), views);
  }
  if (expanded.contains(op))
    return mark(cloneOn(b, op,
                        llvm::map_to_vector(op->getOperands(),
                                            [&](Value operand) {
                                              return rebuild(b, operand, views);
                                            }),
                        getTensorType(getShape(matrix), element)));
  // A view takes an unsigned integer only as its bits.
  bool isUnsigned = element.isUnsignedInteger();
  if (isUnsigned)
    tensor = mark(
        b.convert(tensor, b.getIntegerType(element.getIntOrFloatBitWidth())));
  for (Operation *view : llvm::reverse(views))
    tensor = cloneOn(b, view, tensor,
                     getTensorType(getShape(view->getResult(0)),
                                   getElementTypeOrSelf(tensor)));
  return isUnsigned ? mark(b.convert(tensor, element)) : tensor;
}

/// `uses` is how many rows or columns of the other operand each element meets.
static bool isWorthRecomputing(Type narrow, bool isFrozen, bool isRight,
                               int64_t uses) {
  // Up to this, a product waits for memory and not for arithmetic.
  constexpr int64_t kFewUses = 16;
  // Up to this, each element of a right operand is expanded about once.
  constexpr int64_t kTileUses = 256;
  // Weights are quantized in order to be small.
  if (isFrozen && (isa<IntegerType>(narrow) || narrow.isFloat(8)))
    return true;
  return uses <= (isRight && !isFrozen ? kTileUses : kFewUses);
}

/// Collects the cheap ops that spread vectors out into a tensor. Fails if it
/// needs anything that is nearly as large as those ops.
static bool findSpreading(Value tensor, int64_t size,
                          const SymbolRanges &ranges,
                          SetVector<Operation *> &ops) {
  constexpr size_t kMaxOps = 20;
  constexpr int64_t kThinner = 8;
  while (auto view = tensor.getDefiningOp<ViewOpInterface>())
    tensor = view->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  int64_t own = ranges.getHint(IndexExpr::product(getShape(tensor)));
  if (isa_and_present<FullOp, IotaOp>(op) || ops.contains(op) ||
      own * kThinner <= size)
    return true;
  return op && isCheap(op) && ops.insert(op) && ops.size() <= kMaxOps &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return findSpreading(operand, own, ranges, ops);
         });
}

/// A stored mask would make the memory of training quadratic in the length.
/// Inference keeps none for later, and shares one among all its layers.
static bool recomputeLimit(AttentionOpInterface op, Value limit,
                           const SymbolRanges &ranges) {
  bool trains =
      !isa<AttentionOp>(*op) || op->getNumResults() > 1 || op.getDropout();
  SetVector<Operation *> ops;
  if (!limit || !trains || hasFewQueries(op) ||
      !findSpreading(limit, 0, ranges, ops))
    return false;
  for (Operation *each : ops)
    mark(each->getResult(0));
  return !ops.empty();
}

namespace {
struct RecomputeOperands
    : graft::impl::RecomputeOperandsBase<RecomputeOperands> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (!isProgram(program))
      return;
    SymbolRanges ranges(program);
    FrozenValues frozen(program);
    program.walk([&](Operation *op) {
      if (!isa<GroupedMatmulOp, MatmulOp>(op))
        return;
      for (OpOperand &operand : op->getOpOperands().take_front(2)) {
        Expansion expansion(operand.get(), ranges);
        Type narrow = expansion.getNarrowType();
        if (!narrow)
          continue;
        bool isRight = operand.getOperandNumber() == 1;
        int64_t uses =
            ranges.getHint(getShape(op->getResult(0)).end()[isRight ? -2 : -1]);
        if (isWorthRecomputing(narrow, frozen.contains(operand.get()), isRight,
                               uses)) {
          TensorBuilder b(op);
          operand.set(expansion.rebuild(b));
          ++numRecomputed;
          continue;
        }
        remark::missed(op->getLoc(), remark::RemarkOpts::name("NotFused")
                                         .category("graft-recompute-operands"))
            << remark::reason("each element of the operand is used {0} times, "
                              "so it is expanded once and stored",
                              uses);
      }
    });
    program.walk([&](AttentionOpInterface op) {
      for (Value limit : {op.getMask(), Value(op.getDropout())})
        numRecomputed += recomputeLimit(op, limit, ranges);
    });
    for (Block &block : program.getBody())
      eraseDeadOps(block);
  }
};
} // namespace
