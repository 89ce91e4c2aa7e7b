//===- Scatter.cpp - Rules for writing by position ------------------------===//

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

/// One value put wherever a mask holds needs no count of those places.
static Value putMasked(AtenCall &call, const Formula &target, Value mask,
                       int64_t firstDim) {
  Value values = call.operand("values", target.getElement());
  if (IndexExpr::product(getShape(values)) != 1 ||
      firstDim + getRank(mask) > getRank(target))
    return call.decline("it indexes with a mask");
  Shape shape = getShape(mask);
  shape.append(getRank(target) - firstDim - getRank(mask), 1);
  Formula value = call.of(call.reshape(values, {}));
  return (call.flag("accumulate") ? target + value : value)
      .where(call.reshape(mask, shape), target);
}

static Value putIndexed(AtenCall &call) {
  Formula target = call.tensor("self");
  SmallVector<Value> indices = call.tensors("indices");
  if (!indices.empty() && indices.back() &&
      getElementTypeOrSelf(indices.back()).isInteger(1) &&
      static_cast<size_t>(llvm::count(indices, Value())) == indices.size() - 1)
    return putMasked(call, target, indices.back(),
                     static_cast<int64_t>(indices.size()) - 1);
  return scatter(call, call.tensor("values"), target,
                 selectAdvanced(call, target, indices),
                 call.flag("accumulate") ? Combiner(BinaryKind::Add)
                                         : Combiner(),
                 /*wrap=*/true);
}

static Value putFlat(AtenCall &call) {
  auto flatten = [&](StringRef name) {
    Value tensor = call.tensor(name);
    return call.reshape(tensor, IndexExpr::product(getShape(tensor)));
  };
  Value target = flatten("self"), updates = flatten("source");
  return scatter(call, updates, target, selectAlong(call, flatten("index"), 0),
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

void graft::addScatterRules(AtenRules &rules) {
  rules.add("index_put _unsafe_index_put", putIndexed);
  rules.add("put", putFlat);
  rules.add("index_copy index_reduce", scatterRows({}));
  rules.add("index_add", scatterRows(BinaryKind::Add));
  rules.add("scatter.src scatter.value scatter.reduce scatter.value_reduce "
            "scatter_reduce.two",
            scatterAlong({}));
  rules.add("scatter_add", scatterAlong(BinaryKind::Add));
  rules.add("slice_scatter", [](AtenCall &call) {
    Value target = call.tensor("self", 1);
    int64_t dim = call.dim("dim", getRank(target));
    return scatterStrided(call, call.tensor("src"), dim,
                          getSliceStart(call, getShape(target)[dim]),
                          call.constant("step", 1));
  });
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
