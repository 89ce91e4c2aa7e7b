//===- SplitReductions.cpp - Share few long reductions out ---------------===//

#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"
#include "graft/Target/Hardware.h"

namespace graft {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A part has at least so many terms, and along a row a multiple of the unit.
static constexpr int64_t kPartTerms = 16384, kUnit = 8;

/// A count near `wanted` that needs no padding, or else `wanted` itself.
static int64_t preferDivisor(const IndexExpr &length, int64_t wanted,
                             int64_t unit) {
  for (int64_t count = wanted; 2 * count > wanted; --count)
    if (length.isMultipleOf(count * unit))
      return count;
  return wanted;
}

/// Pads a dimension, and makes it two: the parts, and a multiple of `unit`.
static Value divide(TensorBuilder &b, Value tensor, int64_t dim, int64_t parts,
                    int64_t unit, Value filler) {
  Shape shape = getShape(tensor);
  IndexExpr length = shape[dim], part = length.ceilDiv(parts * unit) * unit;
  shape[dim] = part;
  shape.insert(shape.begin() + dim, parts);
  return b.reshape(b.pad(tensor, dim, 0, part * parts - length, filler), shape);
}

namespace {
/// How many terms a reduction has for each result, and how they lie.
struct Terms {
  Terms(ReduceOp op, const SymbolRanges &ranges)
      : results(std::max<int64_t>(
            ranges.getHint(IndexExpr::product(getShape(op.getType()))), 1)) {
    for (auto [dim, size] : llvm::enumerate(getShape(op.getInput()))) {
      bool reduced =
          llvm::is_contained(op.getDims(), static_cast<int64_t>(dim));
      length = reduced ? length * size : length;
      alongRows = size == 1 ? alongRows : reduced;
    }
    typical = ranges.getHint(length);
  }
  int64_t getUnit() const { return alongRows ? kUnit : 1; }

  IndexExpr length = 1;
  int64_t results, typical = 1;
  bool alongRows = true;
};
} // namespace

static int64_t countGpuParts(const Terms &terms, const Gpu &hardware) {
  // A block takes one row, or a sector's worth of columns.
  int64_t lines = terms.alongRows ? 1 : std::min(terms.results, kUnit);
  int64_t parts = std::min(4 * hardware.multiprocessors * lines / terms.results,
                           terms.typical * lines / kPartTerms);
  return parts < 4 ? 1 : preferDivisor(terms.length, parts, terms.getUnit());
}

/// Padding would cost the CPU more than it gains.
static int64_t countCpuParts(const Terms &terms) {
  constexpr int64_t kEnoughTasks = 16, kMostTasks = 64, kTaskColumns = 64;
  constexpr int64_t kLongRow = 1 << 18, kFewestRows = 64;
  int64_t tasks = terms.alongRows
                      ? terms.results
                      : llvm::divideCeilSigned(terms.results, kTaskColumns);
  if (tasks >= kEnoughTasks || (terms.alongRows && terms.typical < kLongRow))
    return 1;
  int64_t parts = std::min({kMostTasks / tasks, terms.typical / kFewestRows,
                            terms.typical * terms.results / kPartTerms});
  if (parts < 4)
    return 1;
  while (parts > 1 && !terms.length.isMultipleOf(parts * terms.getUnit()))
    --parts;
  return parts;
}

static void split(ReduceOp op, const Terms &terms, int64_t parts) {
  Shape shape = getShape(op.getType());
  auto order = llvm::filter_to_vector(
      llvm::seq(getRank(op.getInput())),
      [&](int64_t dim) { return !llvm::is_contained(op.getDims(), dim); });
  TensorBuilder b(op);
  int64_t at = terms.alongRows ? getRank(op) : 0;
  order.insert(order.begin() + at, op.getDims().begin(), op.getDims().end());
  shape.insert(shape.begin() + at, terms.length);
  Value all = b.widen(b.reshape(b.permute(op.getInput(), order), shape));
  Type element = getElementTypeOrSelf(all);
  all = divide(b, all, at, parts, terms.getUnit(),
               b.full({}, element, getNeutralElement(op.getKind(), element)));
  Value total = b.reduce(op.getKind(), b.reduce(op.getKind(), all, at + 1), at);
  op.replaceAllUsesWith(b.convert(total, op.getType().getElementType()));
  op.erase();
}

/// The depth of each part: a divisor that keeps the left operand's runs whole,
/// and that panels can be gathered for, as far as there is one.
static int64_t choosePartDepth(MatmulOp op) {
  constexpr int64_t kMost = 2048, kLeast = 256, kVector = 16;
  IndexExpr depth = getShape(op.getLhs()).back();
  int64_t run = findRun(op.getLhs()).getConstant().value_or(1);
  run = run > kMost ? 1 : run;
  for (int64_t unit : {std::lcm(run, kVector), run})
    for (int64_t part = kMost / unit * unit; part >= kLeast; part -= unit)
      if (depth.isMultipleOf(part))
        return part;
  return run == 1 ? kMost / 2 : 0;
}

static void splitDepth(MatmulOp op, const SymbolRanges &ranges) {
  constexpr int64_t kDeep = 4096, kManyRows = 32;
  Shape shape = getShape(op.getType());
  IndexExpr depth = getShape(op.getLhs()).back();
  if (ranges.getHint(depth) <= kDeep ||
      ranges.getHint(shape.end()[-2]) < kManyRows || shape.back() == 1 ||
      !getStoredForm(op.getRhs()).hasContiguousRows)
    return;
  int64_t part = choosePartDepth(op), rows = getRank(op) - 2;
  // The sums of the parts should take little more memory than the operands.
  int64_t height = ranges.getHint(shape[rows]),
          width = ranges.getHint(shape.back());
  if (!part || height * width > 2 * part * (height + width))
    return;
  TensorBuilder b(op);
  auto cut = [&](Value matrix, int64_t dim) {
    if (auto cast = matrix.getDefiningOp<CastOp>(); cast && isWidening(cast))
      matrix = cast.getInput();
    Shape sizes = getShape(matrix);
    sizes[dim] = part;
    sizes.insert(sizes.begin() + dim, depth.ceilDiv(part));
    Value zero = b.full({}, getElementTypeOrSelf(matrix), 0.0);
    return b.reshape(b.pad(matrix, dim, 0, sizes[dim] * part - depth, zero),
                     sizes);
  };
  Type element = op.getType().getElementType();
  auto widen = [&](Value matrix) {
    return b.convert(matrix, getComputeType(element));
  };
  Value lhs = widen(b.transpose(cut(op.getLhs(), rows + 1), rows, rows + 1));
  Value sums = b.matmul(lhs, widen(cut(op.getRhs(), rows)));
  op.replaceAllUsesWith(
      b.convert(b.reduce(BinaryKind::Add, sums, rows), element));
  op.erase();
}

namespace {
struct SplitReductions : graft::impl::SplitReductionsBase<SplitReductions> {
  using Base::Base;

  void splitReductions(function_ref<int64_t(const Terms &)> countParts) {
    SymbolRanges ranges(getOperation());
    getOperation().walk([&](ReduceOp op) {
      Terms terms(op, ranges);
      if (int64_t parts = countParts(terms); parts > 1)
        split(op, terms, parts);
    });
  }

  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (!isProgram(program))
      return;
    if (getTarget(program->getParentOfType<ModuleOp>()) == kCpuTarget) {
      splitReductions(countCpuParts);
      SymbolRanges ranges(program);
      FrozenValues frozen(program);
      for (MatmulOp op : llvm::to_vector(program.getOps<MatmulOp>()))
        if (!frozen.contains(op.getRhs()))
          splitDepth(op, ranges);
      return;
    }
    llvm::Expected<const Gpu &> hardware =
        Gpu::get(getArch(program, kCudaTarget, arch));
    if (!hardware) {
      emitError(program.getLoc(), llvm::toString(hardware.takeError()));
      return signalPassFailure();
    }
    splitReductions(
        [&](const Terms &terms) { return countGpuParts(terms, *hardware); });
  }
};
} // namespace
