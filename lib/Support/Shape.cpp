//===- Shape.cpp - Positions in row-major shapes --------------------------===//

#include "graft/Support/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"

using namespace graft;
using llvm::ArrayRef;

Shape graft::getContiguousStrides(ArrayRef<IndexExpr> shape) {
  Shape strides(shape.size(), IndexExpr(1));
  for (size_t dim = shape.size(); dim > 1; --dim)
    strides[dim - 2] = strides[dim - 1] * shape[dim - 1];
  return strides;
}

IndexExpr graft::linearize(ArrayRef<IndexExpr> index,
                           ArrayRef<IndexExpr> strides) {
  IndexExpr offset;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    offset = offset + position * stride;
  return offset.recombine();
}

Shape graft::delinearize(const IndexExpr &offset, ArrayRef<IndexExpr> shape) {
  Shape index(shape.size());
  // An empty tensor has no element to find, and would divide by zero.
  if (llvm::is_contained(shape, IndexExpr(0)))
    return index;
  Shape strides = getContiguousStrides(shape);
  bool outermost = true;
  for (auto [position, size, stride] : llvm::zip_equal(index, shape, strides)) {
    if (size == 1)
      continue;
    position = offset.floorDiv(stride);
    if (!std::exchange(outermost, false))
      position = position.mod(size);
  }
  return index;
}

Shape graft::reshapeIndex(ArrayRef<IndexExpr> index, ArrayRef<IndexExpr> from,
                          ArrayRef<IndexExpr> to) {
  // Runs of dimensions with equal products do not affect one another, and
  // mapping each alone keeps divisions away from the rest.
  for (size_t fromCount = 1; fromCount < from.size(); ++fromCount) {
    IndexExpr elements = IndexExpr::product(from.take_front(fromCount));
    for (size_t toCount = 0; toCount <= to.size(); ++toCount) {
      if (elements != IndexExpr::product(to.take_front(toCount)))
        continue;
      Shape result =
          reshapeIndex(index.take_front(fromCount), from.take_front(fromCount),
                       to.take_front(toCount));
      result.append(reshapeIndex(index.drop_front(fromCount),
                                 from.drop_front(fromCount),
                                 to.drop_front(toCount)));
      return result;
    }
  }
  Shape position(index);
  for (auto [coordinate, size] : llvm::zip_equal(position, from))
    if (size == 1)
      coordinate = 0;
  return delinearize(linearize(position, getContiguousStrides(from)), to);
}

bool graft::isIntricate(ArrayRef<IndexExpr> index) {
  constexpr unsigned kMaxAtoms = 256;
  unsigned atoms = 0;
  return llvm::any_of(index, [&](const IndexExpr &position) {
    return position.contains(
        [&](const IndexExpr::Atom &) { return ++atoms > kMaxAtoms; });
  });
}

Shape graft::getAnyIndex(ArrayRef<IndexExpr> shape) {
  Shape index;
  for (const IndexExpr &size : shape)
    index.push_back(IndexExpr::variable(index.size(), size));
  return index;
}
