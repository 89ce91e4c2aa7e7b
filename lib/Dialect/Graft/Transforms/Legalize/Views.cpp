//===- Views.cpp - Rules for operators that rearrange elements ------------===//

#include "Selection.h"

using namespace mlir;
using namespace graft;

IndexExpr graft::getSliceStart(AtenCall &call, const IndexExpr &extent) {
  // A start past the end needs no clamping, since such a slice is empty.
  IndexExpr start = call.wrap(call.integer("start"), extent);
  return call.ranges.isAtMost(0, start) ? start : IndexExpr::max(start, 0);
}

static Value permute(AtenCall &call) {
  Value input = call.tensor("self");
  SmallVector<int64_t> order = call.dims("dims", getRank(input));
  if (static_cast<int64_t>(order.size()) != getRank(input))
    return call.decline("'dims' does not name every dimension");
  return call.permute(input, order);
}

static Value slice(AtenCall &call) {
  Value input = call.tensor("self", 1);
  int64_t dim = call.dim("dim", getRank(input));
  Shape shape = call.getResultShape();
  if (shape.size() != getShape(input).size())
    return call.decline("it changes the rank");
  IndexExpr extent = getShape(input)[dim], start = getSliceStart(call, extent);
  // Tracing does not follow how bounds that depend on data are clamped.
  if (!call.unbound.empty()) {
    IndexExpr end =
        call.has("end") && call.integer("end") != INT64_MAX
            ? IndexExpr::min(call.wrap(call.integer("end"), extent), extent)
            : extent;
    IndexExpr count =
        IndexExpr::max(end - start, 0).ceilDiv(call.constant("step", 1));
    call.bindSize(shape[dim], call.size(count, call.getI64Type()));
  }
  return call.slice(input, dim, start, shape[dim],
                    shape[dim] == 1 ? 1 : call.constant("step", 1));
}

static Value selectOne(AtenCall &call) {
  Value input = call.tensor("self", 1);
  int64_t dim = call.dim("dim", getRank(input));
  IndexExpr index = call.wrap(call.integer("index"), getShape(input)[dim]);
  return call.reshape(call.slice(input, dim, index, 1), call.getResultShape());
}

static Value split(AtenCall &call) {
  Value input = call.tensor("self", 1);
  int64_t dim = call.dim("dim", getRank(input));
  IndexExpr start;
  SmallVector<Value> parts;
  for (const IndexExpr &count : call.integers("split_sizes")) {
    parts.push_back(call.slice(input, dim, start, count));
    start = start + count;
  }
  if (parts.empty())
    return call.decline("it gives no parts");
  call.laterResults.assign(parts.begin() + 1, parts.end());
  return parts.front();
}

static Value concatenate(AtenCall &call) {
  Shape shape = call.getResultShape();
  auto rank = static_cast<int64_t>(shape.size());
  SmallVector<Value> parts;
  for (Value part : call.tensors("tensors")) {
    // An empty vector joins a tensor of any rank.
    if (part && getShape(part) == Shape{0})
      continue;
    if (!part || !rank || getRank(part) != rank)
      return call.decline("its tensors differ in rank");
    parts.push_back(call.convert(part, call.getResultElement()));
  }
  if (parts.empty())
    return call.full(shape, call.getResultElement(), 0.0);
  return call.concat(parts, call.dim("dim", rank));
}

static Value flip(AtenCall &call) {
  Value value = call.tensor("self");
  Shape shape = getShape(value);
  for (int64_t dim : call.dims("dims", getRank(value)))
    value = call.slice(value, dim, shape[dim] - 1, shape[dim], -1);
  return value;
}

static Value repeat(AtenCall &call) {
  Value input = call.tensor("self");
  Shape shape = getShape(input), counts = call.integers("repeats");
  if (counts.size() < shape.size())
    return call.decline("'repeats' is shorter than the rank");
  shape.insert(shape.begin(), counts.size() - shape.size(), IndexExpr(1));
  Shape once, repeated;
  for (auto [count, size] : llvm::zip(counts, shape)) {
    once.append({1, size});
    repeated.append({count, size});
  }
  return call.reshape(call.broadcast(call.reshape(input, once), repeated),
                      call.getResultShape());
}

static Value unfold(AtenCall &call) {
  Value source = getIndexed(call, "self");
  int64_t dim = call.dim("dimension", getRank(source));
  Shape shape = call.getResultShape();
  if (shape.size() == 1)
    shape.insert(shape.begin(), 1);
  if (shape.size() != getShape(source).size() + 1)
    return call.decline("it does not add one dimension");
  SmallVector<Value> indices;
  for (int64_t other : llvm::seq(getRank(source)))
    indices.push_back(call.iota(shape, other));
  indices[dim] = call.of(indices[dim]) * call.integer("step") +
                 call.iota(shape, getRank(source));
  return call.finish(call.gather(source, indices));
}

static Value pad(AtenCall &call) {
  Shape widths = call.integers("pad");
  auto count = static_cast<int64_t>(widths.size() / 2);
  Value value = call.tensor("self", count);
  Value filler = call.operand("value", getElementTypeOrSelf(value));
  for (int64_t padded : llvm::seq(count)) {
    int64_t dim = getRank(value) - 1 - padded;
    for (const IndexExpr &width : ArrayRef(widths).slice(2 * padded, 2))
      if (!width.getConstant() && !call.ranges.isAtMost(0, width))
        return call.decline("'pad' may be negative");
    value = call.pad(value, dim, widths[2 * padded], widths[2 * padded + 1],
                     filler);
  }
  return value;
}

/// Extends a dimension with its mirror image, or else with its ends.
static Value extend(AtenCall &call, Value input, int64_t dim,
                    ArrayRef<IndexExpr> widths, bool reflects) {
  Shape shape = getShape(input);
  IndexExpr last = shape[dim] - 1;
  if (llvm::all_of(widths, [&](const IndexExpr &width) {
        return width.getConstant().value_or(-1) >= 0 &&
               call.ranges.isAtMost(reflects ? width : 0, last);
      })) {
    auto getMargin = [&](const IndexExpr &start, const IndexExpr &width) {
      return reflects ? call.slice(input, dim, start, width, -1)
                      : call.repeatEach(call.slice(input, dim, start, 1), dim,
                                        width);
    };
    SmallVector<Value> parts{input};
    if (widths[0] != 0)
      parts.insert(parts.begin(),
                   getMargin(reflects ? widths[0] : 0, widths[0]));
    if (widths[1] != 0)
      parts.push_back(getMargin(reflects ? last - 1 : last, widths[1]));
    return call.concat(parts, dim);
  }
  shape[dim] = shape[dim] + widths[0] + widths[1];
  SmallVector<Value> indices;
  for (int64_t other : llvm::seq(getRank(input)))
    indices.push_back(call.iota(shape, other));
  Formula position = call.of(indices[dim]) - widths[0];
  indices[dim] =
      reflects
          ? -(position.apply(UnaryKind::Abs) - last).apply(UnaryKind::Abs) +
                last
          : position.apply(BinaryKind::Max, 0).apply(BinaryKind::Min, last);
  return call.gather(input, indices);
}

static AtenRule padWithItself(bool reflects) {
  return [=](AtenCall &call) {
    Shape widths = call.integers("padding");
    auto count = static_cast<int64_t>(widths.size() / 2);
    Value value = call.tensor("self", count);
    for (int64_t padded : llvm::seq(count))
      value = extend(call, value, getRank(value) - 1 - padded,
                     ArrayRef(widths).slice(2 * padded, 2), reflects);
    return call.finish(value);
  };
}

static Value replicationBackward(AtenCall &call) {
  Shape widths = call.integers("padding"), shape = call.getResultShape();
  Formula gradient = call.computed("grad_output");
  if (getShape(gradient).size() != shape.size() ||
      widths.size() > 2 * shape.size())
    return call.decline("it changes the rank");
  SmallVector<Value> indices;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    Formula position =
        call.of(call.iota(getShape(gradient), static_cast<int64_t>(dim)));
    if (size_t at = 2 * (shape.size() - 1 - dim); at < widths.size())
      position = (position - widths[at])
                     .apply(BinaryKind::Max, 0)
                     .apply(BinaryKind::Min, size - 1);
    indices.push_back(position);
  }
  return call.finish(call.scatter(gradient,
                                  call.full(shape, gradient.getElement(), 0.0),
                                  indices, BinaryKind::Add));
}

void graft::addViewRules(AtenRules &rules) {
  // Which results share memory is part of the signature, so a copy is no op.
  rules.add("alias clone detach lift_fresh lift_fresh_copy",
            [](AtenCall &call) { return call.tensor("self"); });
  rules.add("view view_copy _unsafe_view reshape unsqueeze squeeze squeeze.dim "
            "squeeze.dims",
            [](AtenCall &call) {
              return call.reshape(call.tensor("self"), call.getResultShape());
            });
  rules.add("_neg_view", [](AtenCall &call) { return -call.tensor("self"); });
  rules.add("expand", [](AtenCall &call) {
    return call.broadcast(call.tensor("self"), call.getResultShape());
  });
  rules.add("t",
            [](AtenCall &call) { return call.transpose(call.tensor("self")); });
  rules.add("transpose.int", [](AtenCall &call) {
    Value input = call.tensor("self");
    return call.transpose(input, call.dim("dim0", getRank(input)),
                          call.dim("dim1", getRank(input)));
  });
  rules.add("permute permute_copy", permute);
  rules.add("unfold unfold_copy", unfold);
  rules.add("slice.Tensor", slice);
  rules.add("select.int", selectOne);
  rules.add("split_with_sizes", split);
  rules.add("cat", concatenate);
  rules.add("flip", flip);
  rules.add("repeat", repeat);
  rules.add("constant_pad_nd", pad);
  rules.add("reflection_pad1d reflection_pad2d reflection_pad3d",
            padWithItself(/*reflects=*/true));
  rules.add("replication_pad1d replication_pad2d replication_pad3d",
            padWithItself(/*reflects=*/false));
  rules.add("replication_pad1d_backward replication_pad2d_backward "
            "replication_pad3d_backward",
            replicationBackward);
}
