//===- Indexing.cpp - Rules for reading and writing by position -----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

namespace {
/// The shape of what is picked, and an index tensor for each dimension.
struct Selection {
  Shape shape;
  SmallVector<Value> indices;
};
} // namespace

static Value toIndices(AtenCall &call, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  if (!element.isInteger(64) && !element.isInteger(32))
    call.decline("it indexes with a mask");
  return call.convert(tensor, call.getI64Type());
}

/// PyTorch's advanced indexing. A null index keeps its dimension.
static Selection selectAdvanced(AtenCall &call, Value source,
                                SmallVector<Value> indices) {
  Shape from = getShape(source);
  if (indices.size() > from.size())
    call.decline("it has more indices than dimensions");
  indices.resize(from.size());
  SmallVector<Value> given;
  SmallVector<int64_t> indexedDims;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    if (index) {
      given.push_back(index);
      indexedDims.push_back(static_cast<int64_t>(dim));
    }
  }
  // The joint shape replaces adjacent dimensions, and otherwise comes first.
  Shape joint = getBroadcastShape(given);
  bool adjacent = !given.empty() && indexedDims.back() - indexedDims.front() ==
                                        static_cast<int64_t>(given.size()) - 1;
  int64_t jointAt = adjacent ? indexedDims.front() : 0;
  Selection selection;
  for (auto [size, index] : llvm::zip(from, indices))
    if (!index)
      selection.shape.push_back(size);
  size_t trailing = selection.shape.size() - jointAt;
  selection.shape.insert(selection.shape.begin() + jointAt, joint.begin(),
                         joint.end());

  int64_t kept = 0;
  for (Value index : indices) {
    if (index) {
      Shape shape = getShape(index);
      shape.append(trailing, 1);
      selection.indices.push_back(call.broadcast(
          call.reshape(toIndices(call, index), shape), selection.shape));
      continue;
    }
    auto skipped = static_cast<int64_t>(kept < jointAt ? 0 : joint.size());
    selection.indices.push_back(call.iota(selection.shape, kept++ + skipped));
  }
  return selection;
}

/// `index` along one dimension, and each element's own position along the rest.
static Selection selectAlong(AtenCall &call, Value index, int64_t dim) {
  Selection selection{getShape(index), {}};
  for (int64_t other : llvm::seq(getRank(index)))
    selection.indices.push_back(other == dim
                                    ? toIndices(call, index)
                                    : call.iota(selection.shape, other));
  return selection;
}

static Value gather(AtenCall &call, Value source, const Selection &selection,
                    bool wrap = false) {
  return GatherOp::create(
      call, getTensorType(selection.shape, getElementTypeOrSelf(source)),
      source, selection.indices, wrap);
}

static Value scatter(AtenCall &call, Value updates, Value target,
                     const Selection &selection, bool wrap = false) {
  // Extra leading sizes of one are allowed in what is assigned.
  Shape shape = getShape(updates);
  while (shape.size() > selection.shape.size() && shape.front() == 1)
    shape.erase(shape.begin());
  updates =
      call.convert(call.reshape(updates, shape), getElementTypeOrSelf(target));
  return ScatterOp::create(call, target.getType(),
                           call.broadcast(updates, selection.shape), target,
                           selection.indices, wrap);
}

/// The argument 'index' as the only index, for the dimension 'dim'.
static Selection selectRows(AtenCall &call, Value source) {
  SmallVector<Value> indices(call.dim("dim", getRank(source)));
  Value index = call.tensor("index");
  indices.push_back(call.reshape(index, IndexExpr::product(getShape(index))));
  return selectAdvanced(call, source, indices);
}

static Value scatterStrided(AtenCall &call, Value updates, int64_t dim,
                            const IndexExpr &start, int64_t step) {
  Value target = call.tensor("self", 1);
  if (getRank(updates) != getRank(target))
    return call.decline("'src' has the wrong rank");
  if (getShape(updates) == getShape(target) && step == 1)
    return call.convert(updates, getElementTypeOrSelf(target));
  Type i64 = call.getI64Type();
  Value index = call.binary(BinaryKind::Mul, call.iota(getShape(updates), dim),
                            call.size(step, i64));
  index = call.binary(BinaryKind::Add, index, call.size(start, i64));
  return scatter(call, updates, target, selectAlong(call, index, dim));
}

void graft::addIndexingRules(AtenRules &rules) {
  rules.add("embedding", [](AtenCall &call) {
    Value table = call.tensor("weight");
    return gather(call, table,
                  selectAdvanced(call, table, {call.tensor("indices")}));
  });
  rules.add("index.Tensor _unsafe_index.Tensor", [](AtenCall &call) {
    Value source = call.tensor("self");
    return gather(call, source,
                  selectAdvanced(call, source, call.tensors("indices")),
                  /*wrap=*/true);
  });
  rules.add("index_select", [](AtenCall &call) {
    Value source = call.tensor("self", 1);
    return gather(call, source, selectRows(call, source));
  });
  rules.add("gather", [](AtenCall &call) {
    Value source = call.tensor("self", 1);
    return gather(call, source,
                  selectAlong(call, call.tensor("index"),
                              call.dim("dim", getRank(source))));
  });

  rules.add("index_put", [](AtenCall &call) {
    if (call.flag("accumulate"))
      return call.decline("it accumulates");
    Value target = call.tensor("self");
    return scatter(call, call.tensor("values"), target,
                   selectAdvanced(call, target, call.tensors("indices")),
                   /*wrap=*/true);
  });
  // With a rule it is not decomposed, which would let a negative index pass.
  rules.add("index_add",
            [](AtenCall &call) { return call.decline("it accumulates"); });
  rules.add("index_copy", [](AtenCall &call) {
    Value target = call.tensor("self", 1);
    return scatter(call, call.tensor("source"), target,
                   selectRows(call, target));
  });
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
}
