//===- Sizes.cpp - Names for the sizes that upstream writes as '?' --------===//

#include "Importer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;

static RankedTensorType getUnnamedType(Value argument) {
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  return type && !type.getEncoding() ? type : nullptr;
}

/// Whether upstream's ops compute on the argument, which can only be as a size.
static bool isUnnamedInteger(func::FuncOp function, BlockArgument argument) {
  return argument.getType().isSignlessInteger(64) &&
         !function.getArgAttr(argument.getArgNumber(), attr::kValue) &&
         !llvm::all_of(argument.getUsers(),
                       llvm::IsaPred<AtenOp, func::ReturnOp>);
}

ArgumentSizes::ArgumentSizes(func::FuncOp function) {
  if (auto symbols = function->getAttrOfType<ArrayAttr>(attr::kSymbols))
    declared = symbols.size();
  for (BlockArgument argument : function.getArguments()) {
    RankedTensorType type = getUnnamedType(argument);
    added +=
        type ? type.getNumDynamicDims() : isUnnamedInteger(function, argument);
  }
  for (unsigned id : llvm::seq(added))
    sizes.push_back(IndexExpr::symbol(declared + id));
}

void ArgumentSizes::apply(func::FuncOp copy) {
  stale = false;
  unsigned next = 0;
  for (BlockArgument argument : copy.getArguments()) {
    if (isUnnamedInteger(copy, argument))
      copy.setArgAttr(argument.getArgNumber(), attr::kValue,
                      SizeAttr::get(copy.getContext(), sizes[next++]));
    RankedTensorType type = getUnnamedType(argument);
    if (!type)
      continue;
    Shape shape;
    for (int64_t size : type.getShape())
      shape.push_back(ShapedType::isDynamic(size) ? sizes[next++] : size);
    argument.setType(getTensorType(shape, type.getElementType()));
  }
  if (!added)
    return;
  SmallVector<Attribute> symbols;
  if (declared)
    llvm::append_range(symbols, copy->getAttrOfType<ArrayAttr>(attr::kSymbols));
  constexpr int64_t kTypicalSize = 64;
  symbols.append(
      added, SymbolAttr::get(copy.getContext(), 0, INT64_MAX, kTypicalSize));
  copy->setAttr(attr::kSymbols, ArrayAttr::get(copy.getContext(), symbols));
}

bool ArgumentSizes::merge(const IndexExpr &symbol, const IndexExpr &other) {
  std::optional<unsigned> id = symbol.getSymbol();
  if (stale || !id || *id < declared ||
      !(other.getConstant().value_or(-1) >= 0 ||
        other.getSymbol().value_or(*id) < *id))
    return false;
  for (IndexExpr &size : sizes) {
    std::optional<unsigned> own = size.getSymbol();
    if (own == id)
      size = other;
    else if (own && *own > *id)
      size = IndexExpr::symbol(*own - 1);
  }
  --added;
  stale = true;
  return true;
}

bool Importer::unify(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (lhs == rhs)
    return true;
  // After a merge the import starts again.
  if (!argumentSizes.merge(lhs, rhs) && !argumentSizes.merge(rhs, lhs))
    refuse("it needs the sizes " + lhs.str() + " and " + rhs.str() +
           " to be equal, which the types of the arguments cannot say");
  return false;
}

bool Importer::unify(Sizes lhs, Sizes rhs) {
  return llvm::equal(lhs, rhs, [&](const IndexExpr &a, const IndexExpr &c) {
    return unify(a, c);
  });
}

std::optional<IndexExpr> Importer::findSize(OpFoldResult number) {
  auto value = dyn_cast<Value>(number);
  if (value && !value.getType().isIndex() && !value.getType().isInteger(64))
    return std::nullopt;
  if (std::optional<int64_t> fixed = getConstantIntValue(number);
      fixed || !value)
    return fixed;
  if (func::FuncOp function = getFunctionOfArgument(value))
    if (auto size = function.getArgAttrOfType<SizeAttr>(
            cast<BlockArgument>(value).getArgNumber(), attr::kValue))
      return size.getValue();
  if (!sizes.contains(value) && value.getDefiningOp()) {
    std::optional<IndexExpr> size = computeSize(value.getDefiningOp());
    sizes[value] = size;
  }
  return sizes.lookup(value);
}

std::optional<Shape> Importer::needSizes(ArrayRef<OpFoldResult> numbers) {
  Shape shape;
  for (OpFoldResult number : numbers) {
    std::optional<IndexExpr> size = findSize(number);
    if (!size || size->getConstant().value_or(0) < 0) {
      refuse(size ? "a size is negative"
                  : "a size does not follow from those of the arguments");
      return std::nullopt;
    }
    shape.push_back(*size);
  }
  return shape;
}

/// A choice is a size if it always goes one way, or takes an extreme.
static std::optional<IndexExpr> findChoice(Importer &b, arith::SelectOp op) {
  using P = arith::CmpIPredicate;
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test)
    return std::nullopt;
  P predicate = test.getPredicate();
  std::optional<IndexExpr> high = b.findSize(test.getLhs()),
                           low = b.findSize(test.getRhs()),
                           yes = b.findSize(op.getTrueValue()),
                           no = b.findSize(op.getFalseValue());
  if (!high || !low ||
      !llvm::is_contained({P::slt, P::sle, P::sgt, P::sge}, predicate))
    return std::nullopt;
  if (predicate == P::slt || predicate == P::sle)
    std::swap(high, low);
  IndexExpr margin =
      *high - *low - (predicate == P::slt || predicate == P::sgt);
  if (margin.isNonNegative())
    return yes;
  if ((margin * -1 - 1).isNonNegative())
    return no;
  if (yes == high && no == low)
    return IndexExpr::max(*yes, *no);
  if (yes == low && no == high)
    return IndexExpr::min(*yes, *no);
  return std::nullopt;
}

static std::optional<IndexExpr> compute(Operation *op, const IndexExpr &lhs,
                                        const IndexExpr &rhs) {
  using namespace arith;
  if (isa<AddIOp>(op))
    return lhs + rhs;
  if (isa<SubIOp>(op))
    return lhs - rhs;
  if (isa<MulIOp>(op))
    return lhs * rhs;
  if (isa<MinSIOp>(op))
    return IndexExpr::min(lhs, rhs);
  if (isa<MaxSIOp>(op))
    return IndexExpr::max(lhs, rhs);
  if (rhs == 0 || !rhs.isNonNegative())
    return std::nullopt;
  bool roundsDown = lhs.isNonNegative();
  if (isa<FloorDivSIOp>(op) || (roundsDown && isa<DivSIOp, DivUIOp>(op)))
    return lhs.floorDiv(rhs);
  if (isa<CeilDivSIOp>(op) || (roundsDown && isa<CeilDivUIOp>(op)))
    return lhs.ceilDiv(rhs);
  if (roundsDown && isa<RemSIOp, RemUIOp>(op))
    return lhs.mod(rhs);
  return std::nullopt;
}

std::optional<IndexExpr> Importer::computeSize(Operation *op) {
  if (auto size = dyn_cast<SizeOp>(op))
    return size.getValue().getValue();
  if (auto measure = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> dim = measure.getConstantIndex();
    Value tensor = measure.getSource();
    if (!dim || !isSizedTensor(tensor.getType()) || *dim < 0 ||
        *dim >= getRank(tensor))
      return std::nullopt;
    return getShape(tensor)[*dim];
  }
  if (isa<arith::IndexCastOp>(op) && !op->getOperand(0).getType().isInteger(1))
    return findSize(op->getOperand(0));
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return findChoice(*this, choice);
  if (op->getNumOperands() != 2)
    return std::nullopt;
  std::optional<IndexExpr> lhs = findSize(op->getOperand(0));
  std::optional<IndexExpr> rhs = findSize(op->getOperand(1));
  return lhs && rhs ? compute(op, *lhs, *rhs) : std::nullopt;
}
