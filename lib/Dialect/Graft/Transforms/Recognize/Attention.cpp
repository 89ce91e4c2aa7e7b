//===- Attention.cpp - Causal masks and grouped heads ---------------------===//
//
// Both follow one element back through the views, so that it does not matter
// how a model arranges them.
//
//===----------------------------------------------------------------------===//

#include "Recognizers.h"

using namespace mlir;
using namespace graft;

namespace {
struct Element {
  explicit Element(Value whole) : tensor(whole) {
    for (auto [dim, size] : llvm::enumerate(getShape(whole)))
      index.push_back(size == 1 ? 0 : IndexExpr::variable(dim, size));
  }
  Element(Value tensor, Shape index)
      : tensor(tensor), index(std::move(index)) {}

  /// Moves to the operand of a view, if the tensor is one.
  bool stepBack() {
    Operation *view = tensor.getDefiningOp();
    if (!isa_and_present<ViewOpInterface>(view) || isIntricate(index))
      return false;
    index = getInputIndex(view, index);
    tensor = view->getOperand(0);
    return true;
  }
  Element getSource() const {
    Element source = *this;
    while (source.stepBack())
      continue;
    return source;
  }
  Element in(Value other) const { return {other, index}; }

  Value tensor;
  Shape index;
};
} // namespace

/// Deeper expressions are no masks that a model writes, and would be slow.
static constexpr unsigned kMaxDepth = 8;

/// The element's value, if that is a sum of positions and constants.
static std::optional<IndexExpr> getPosition(const Element &given,
                                            unsigned depth) {
  Element element = given.getSource();
  Value tensor = element.tensor;
  if (!getElementTypeOrSelf(tensor).isInteger(64) || depth > kMaxDepth)
    return std::nullopt;
  if (auto iota = tensor.getDefiningOp<IotaOp>())
    return element.index[iota.getDim()];
  if (auto full = tensor.getDefiningOp<FullOp>()) {
    auto size = dyn_cast<SizeAttr>(full.getValue());
    return size ? size.getValue()
                : IndexExpr(cast<IntegerAttr>(full.getValue()).getInt());
  }
  if (auto gather = tensor.getDefiningOp<GatherOp>()) {
    Shape index;
    for (auto [picks, size] :
         llvm::zip(gather.getIndices(), getShape(gather.getSource()))) {
      std::optional<IndexExpr> at = getPosition(element.in(picks), depth + 1);
      // Only an index that is surely in range neither wraps nor fails.
      if (!at || size == 0 || at->mod(size) != *at)
        return std::nullopt;
      index.push_back(*at);
    }
    return getPosition({gather.getSource(), index}, depth + 1);
  }
  auto sum = tensor.getDefiningOp<BinaryOp>();
  if (!sum ||
      (sum.getKind() != BinaryKind::Add && sum.getKind() != BinaryKind::Sub))
    return std::nullopt;
  std::optional<IndexExpr> lhs =
      getPosition(element.in(sum.getLhs()), depth + 1);
  std::optional<IndexExpr> rhs =
      getPosition(element.in(sum.getRhs()), depth + 1);
  if (!lhs || !rhs)
    return std::nullopt;
  return sum.getKind() == BinaryKind::Add ? *lhs + *rhs : *lhs - *rhs;
}

/// For an element that is true, or as a float zero, just if an expression is
/// not negative: that expression. Elsewhere a float must hide its key.
static std::optional<IndexExpr> getMargin(const Element &given,
                                          unsigned depth = 0) {
  Element element = given.getSource();
  Operation *op = element.tensor.getDefiningOp();
  if (!op || depth > kMaxDepth)
    return std::nullopt;
  auto getMarginOf = [&](Value operand,
                         bool negated = false) -> std::optional<IndexExpr> {
    std::optional<IndexExpr> margin = getMargin(element.in(operand), depth + 1);
    return margin && negated ? *margin * -1 - 1 : margin;
  };
  if (auto compare = dyn_cast<CompareOp>(op)) {
    std::optional<IndexExpr> lhs =
        getPosition(element.in(compare.getLhs()), depth);
    std::optional<IndexExpr> rhs =
        getPosition(element.in(compare.getRhs()), depth);
    Predicate kind = compare.getPredicate();
    if (!lhs || !rhs || kind == Predicate::Eq || kind == Predicate::Ne)
      return std::nullopt;
    bool isBelow = kind == Predicate::Lt || kind == Predicate::Le;
    return (isBelow ? *rhs - *lhs : *lhs - *rhs) -
           (kind == Predicate::Lt || kind == Predicate::Gt);
  }
  bool isBool = getElementTypeOrSelf(element.tensor).isInteger(1);
  if (auto negation = dyn_cast<UnaryOp>(op);
      negation && isBool && negation.getKind() == UnaryKind::Not)
    return getMarginOf(negation.getInput(), /*negated=*/true);
  if (auto both = dyn_cast<BinaryOp>(op);
      both && isBool && both.getKind() == BinaryKind::And)
    for (unsigned side : {0, 1})
      if (getSplat(both.getOperand(side)) == 1)
        return getMarginOf(both.getOperand(1 - side));
  if (auto select = dyn_cast<SelectOp>(op)) {
    // The least number of any float type leaves a weight of exactly zero.
    constexpr double kHidden = -65504;
    for (unsigned side : {1, 2}) {
      std::optional<double> shown = getSplat(select.getOperand(side));
      std::optional<double> hidden = getSplat(select.getOperand(3 - side));
      if (hidden && (isBool ? shown == 1 && *hidden == 0
                            : shown == 0 && *hidden <= kHidden))
        return getMarginOf(select.getCondition(), /*negated=*/side == 2);
    }
  }
  return std::nullopt;
}

/// Whether a conjunction hides at least what a mask of that margin does.
static bool impliesMargin(const Element &given, const IndexExpr &margin,
                          unsigned depth = 0) {
  Element element = given.getSource();
  auto both = element.tensor.getDefiningOp<BinaryOp>();
  if (!both || both.getKind() != BinaryKind::And || depth > kMaxDepth)
    return false;
  return llvm::any_of(both.getOperands(), [&](Value side) {
    return getMargin(element.in(side)) == margin ||
           impliesMargin(element.in(side), margin, depth + 1);
  });
}

bool graft::recognizeCausalMask(AttentionOp op) {
  if (!op.getMask())
    return false;
  Element element(op.getMask());
  IndexExpr margin = element.index.end()[-2] - element.index.back();
  if (getMargin(element) == margin)
    op.setLimits({}, op.getKeyRange());
  else if (op.getCausal() || !impliesMargin(element, margin))
    return false;
  op.setCausal(true);
  return true;
}

/// The tensor of which `whole` repeats each head for a group, or null.
static Value findGroups(Value whole) {
  Element element(whole);
  Shape shape = getShape(whole), index = element.index;
  std::optional<int64_t> heads = shape.end()[-3].getConstant();
  Value found;
  while (heads && element.stepBack()) {
    Shape grouped = shape, position = index;
    std::optional<int64_t> groups =
        element.index.size() == shape.size()
            ? getShape(element.tensor).end()[-3].getConstant()
            : std::nullopt;
    if (!groups || !*groups || *groups >= *heads || *heads % *groups)
      continue;
    grouped.end()[-3] = *groups;
    position.end()[-3] =
        *groups == 1 ? 0 : index.end()[-3].floorDiv(*heads / *groups);
    if (!found && getShape(element.tensor) == grouped &&
        element.index == position)
      found = element.tensor;
  }
  return found;
}

bool graft::recognizeGroupedHeads(AttentionOp op) {
  if (op.getType().getRank() < 3 || op.getGroupSize() > 1)
    return false;
  Value key = findGroups(op.getKey()), value = findGroups(op.getValue());
  if (!key || !value || getShape(key).end()[-3] != getShape(value).end()[-3])
    return false;
  op.getKeyMutable().assign(key);
  op.getValueMutable().assign(value);
  return true;
}
