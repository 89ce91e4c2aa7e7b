//===- Scatter.cpp - Rules for writing by position ------------------------===//

#include "Masks.h"
#include "Selection.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace graft;
using Combiner = std::optional<BinaryKind>;

static Value scatter(AtenCall &call, Value updates, Value target,
                     const Selection &selection, Combiner combiner = {},
                     bool wrap = false) {
  // Extra leading sizes of one are allowed in what is assigned.
  Shape shape = getShape(updates);
  while (shape.size() > selection.shape.size() && shape.front() == 1)
    shape.erase(shape.begin());
  updates = call.broadcast(call.reshape(updates, shape), selection.shape);
  return call.finish(
      call.scatter(updates, target, selection.indices, combiner, wrap));
}

/// Combines as the arguments 'reduce' and 'include_self' say.
static Value scatterReducing(AtenCall &call, Value updates, Value target,
                             const Selection &selection, Combiner otherwise) {
  StringRef name = call.string("reduce");
  Combiner combiner = llvm::StringSwitch<Combiner>(name)
                          .Cases({"sum", "add", "mean"}, BinaryKind::Add)
                          .Cases({"prod", "multiply"}, BinaryKind::Mul)
                          .Cases({"amax", "max"}, BinaryKind::Max)
                          .Cases({"amin", "min"}, BinaryKind::Min)
                          .Default(otherwise);
  Formula old = call.of(target);
  bool includesOld = call.number("include_self", 1) != 0;
  if (!includesOld) {
    // An extreme may start from any one of its updates.
    bool isExtreme = combiner == BinaryKind::Max || combiner == BinaryKind::Min;
    Value start = isExtreme
                      ? updates
                      : Value(old.like(combiner == BinaryKind::Mul ? 1 : 0));
    target = call.scatter(start, target, selection.indices);
  }
  Formula result = call.of(scatter(call, updates, target, selection, combiner));
  if (name != "mean")
    return result;
  Type i64 = call.getI64Type();
  Formula counts = call.of(
      call.reshape(call.scatter(call.size(1, i64),
                                call.full(getShape(old), i64, includesOld),
                                selection.indices, BinaryKind::Add),
                   getShape(result)));
  counts = counts.apply(BinaryKind::Max, 1).to(result.getElement());
  if (result.isFloat())
    return result / counts;
  return result / counts - (result % counts < 0).to(result.getElement());
}

static AtenRule scatterAlong(Combiner combiner) {
  return [=](AtenCall &call) {
    Value target = getIndexed(call, "self"), index = getIndexed(call, "index");
    if (IndexExpr::product(getShape(index)) == 0)
      return call.finish(target);
    Value updates = call.operand(call.has("src") ? "src" : "value",
                                 getElementTypeOrSelf(target));
    if (getRank(updates) && getRank(updates) != getRank(index))
      return call.decline("'src' has the wrong rank");
    for (int64_t dim : llvm::seq(getRank(updates)))
      updates = call.slice(updates, dim, 0, getShape(index)[dim]);
    return scatterReducing(
        call, updates, target,
        selectAlong(call, index, call.dim("dim", getRank(target))), combiner);
  };
}

static AtenRule scatterRows(Combiner combiner) {
  return [=](AtenCall &call) {
    Value target = getIndexed(call, "self");
    Formula updates = call.tensor("source");
    if (!call.isOne("alpha"))
      updates = call.computed("source") * call.computed("alpha");
    return scatterReducing(call, updates, target, selectRows(call, target),
                           combiner);
  };
}

static Value scatterStrided(AtenCall &call, Value updates, int64_t dim,
                            const IndexExpr &start, int64_t step) {
  Value target = call.tensor("self", 1);
  if (getRank(updates) != getRank(target))
    return call.decline("'src' has the wrong rank");
  if (getShape(updates) == getShape(target) && step == 1)
    return call.convert(updates, getElementTypeOrSelf(target));
  Value index = call.of(call.iota(getShape(updates), dim)) * step + start;
  return scatter(call, updates, target, selectAlong(call, index, dim));
}

/// The same values put wherever a mask holds need no count of those places.
static Value putMasked(AtenCall &call, const Formula &target, Value mask,
                       int64_t trailing) {
  Shape shape = getShape(mask), own = getShape(call.tensor("values"));
  shape.append(trailing, 1);
  while (!own.empty() && own.front() == 1)
    own.erase(own.begin());
  if (static_cast<int64_t>(own.size()) > trailing)
    return {};
  Formula value =
      call.of(call.reshape(call.operand("values", target.getElement()), own));
  return (call.flag("accumulate") ? target + value : value)
      .where(call.reshape(call.convert(mask, call.getI1Type()), shape), target);
}

static Value putIndexed(AtenCall &call) {
  Formula target = call.tensor("self");
  SmallVector<Value> indices = call.tensors("indices");
  int64_t trailing = getRank(target), given = 0;
  for (Value index : indices) {
    trailing -= isMask(call, index) ? getRank(index) : 1;
    given += index != nullptr;
  }
  if (indices.empty() || trailing < 0)
    return call.decline("it has no indices, or too many");
  if (given == 1 && isMask(call, indices.back()))
    if (Value chosen = putMasked(call, target, indices.back(), trailing))
      return chosen;
  // Whatever must agree with a mask says how often that holds.
  std::optional<IndexExpr> count;
  int64_t rank = trailing + llvm::count(indices, Value()) + 1;
  for (Value index : indices) {
    if (!index || isMask(call, index) || !getRank(index))
      continue;
    rank = std::max(rank,
                    trailing + llvm::count(indices, Value()) + getRank(index));
    if (getShape(index).back() != 1)
      count = getShape(index).back();
  }
  Shape values = getShape(call.tensor("values"));
  if (auto back = static_cast<size_t>(rank - findJointEnd(call, indices));
      back <= values.size() && values[values.size() - back] != 1)
    count = values[values.size() - back];
  indices = expandMasks(call, indices, count);
  return scatter(call, call.tensor("values"), target,
                 selectAdvanced(call, target, indices),
                 call.flag("accumulate") ? Combiner(BinaryKind::Add)
                                         : Combiner(),
                 /*wrap=*/true);
}

static Value putFlat(AtenCall &call) {
  Value target = flatten(call, call.tensor("self"));
  Value updates = flatten(call, call.tensor("source"));
  return scatter(call, updates, target,
                 selectAlong(call, flatten(call, call.tensor("index")), 0),
                 call.flag("accumulate") ? Combiner(BinaryKind::Add)
                                         : Combiner(),
                 /*wrap=*/true);
}

static Value scatterIntoStorage(AtenCall &call) {
  std::optional<StridedView> view = getStridedView(call);
  if (!view)
    return call.decline("it reaches memory that its tensor does not fill");
  if (call.getResultShape().size() != view->order.size())
    return call.decline("it changes the rank");
  Value memory = call.scatter(call.tensor("src"), view->memory, view->position);
  return call.permute(
      call.reshape(memory,
                   applyPermutation(call.getResultShape(), view->order)),
      invertPermutationVector(view->order));
}

static Value scatterSlice(AtenCall &call) {
  Value target = call.tensor("self", 1), updates = call.tensor("src");
  Shape shape = getShape(target);
  int64_t dim = call.dim("dim", getRank(target)),
          step = call.constant("step", 1);
  IndexExpr start = getSliceStart(call, shape[dim]);
  // The gradient of a slice is a pad, which is a view.
  if (auto full = target.getDefiningOp<FullOp>();
      full && step == 1 && getRank(updates) == getRank(target)) {
    IndexExpr length = getShape(updates)[dim],
              rest = std::exchange(shape[dim], length) - start - length;
    Type element = getElementTypeOrSelf(target);
    if (start.getConstant() && rest.getConstant().value_or(-1) >= 0 &&
        shape == getShape(updates))
      return call.pad(call.convert(updates, element), dim, start, rest,
                      call.full({}, element, full.getValue()));
  }
  return scatterStrided(call, updates, dim, start, step);
}

void graft::addScatterRules(AtenRules &rules) {
  rules.add("index_put _unsafe_index_put", putIndexed);
  rules.add("put", putFlat);
  rules.add("index_copy index_reduce", scatterRows({}));
  rules.add("index_add", scatterRows(BinaryKind::Add));
  rules.add("scatter.src scatter.value scatter.reduce scatter.value_reduce "
            "scatter_reduce.two",
            scatterAlong({}));
  rules.add("scatter_add", scatterAlong(BinaryKind::Add));
  rules.add("slice_scatter", scatterSlice);
  rules.add("select_scatter", [](AtenCall &call) {
    Value target = call.tensor("self", 1);
    int64_t dim = call.dim("dim", getRank(target));
    return scatterStrided(
        call, call.unsqueeze(call.tensor("src", dim), dim), dim,
        call.wrap(call.integer("index"), getShape(target)[dim]), 1);
  });
  rules.add("diagonal_scatter", [](AtenCall &call) {
    Value target = call.tensor("self", 2), updates = call.tensor("src");
    return scatter(call, updates, target,
                   selectDiagonal(call, target, getShape(updates)));
  });
  rules.add("as_strided_scatter", scatterIntoStorage);
}
