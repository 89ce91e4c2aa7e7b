//===- Results.cpp - Stores a kernel's results ----------------------------===//

#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

ElementEmitter::Place ElementEmitter::getResultPlace(unsigned result,
                                                     Index index) {
  Shape strides = getResultStrides(kernel.function, result);
  bool isContended = kernel.emitter == Emitter::Scatter && !kernel.isOrdered;
  for (auto [size, stride] :
       llvm::zip(getShape(kernel.results[result]), strides))
    isContended |= stride == 0 && size != 1;
  return {{pointers[kernel.function.getNumArguments() + result],
           getElementTypeOrSelf(kernel.results[result]), /*readOnly=*/false,
           isContended},
          linearize(index, strides)};
}

void ElementEmitter::emitScatter(ScatterOp scatter, Index index) {
  Shape position;
  Value valid;
  for (auto [indices, size] :
       llvm::zip(scatter.getIndices(), getShape(scatter.getType()))) {
    Element checked =
        checkIndex(evaluate(indices, index), size, scatter.getWrap());
    position.push_back(checked.affine.value_or(Affine()).expr);
    valid = both(valid, checked.valid);
  }
  Value update = splat(read(scatter.getUpdates(), index), getIndexWidth(index));
  llvm::SaveAndRestore restore(mask);
  if (valid && getLaneCount(valid) > 1)
    mask = both(mask, std::exchange(valid, Value()));
  when(valid, [&] {
    std::optional<BinaryKind> combiner = scatter.getCombiner();
    Place place = getResultPlace(0, position);
    if (!combiner)
      storeResult(position, update);
    else if (kernel.isOrdered)
      storeResult(position,
                  buildBinary(*this, *combiner, loadResult(position), update));
    else
      accumulate(place.memory, place.offset, *combiner, update);
  });
}

ElementEmitter::Values ElementEmitter::readResults(Index index, unsigned lead) {
  Values values;
  for (unsigned result : kernel.getCompanions(lead))
    values.push_back(read(kernel.results[result],
                          kernel.getCompanionIndex(result, lead, index)));
  return values;
}

void ElementEmitter::storeResults(Index index, ValueRange values,
                                  unsigned lead) {
  for (auto [result, value] :
       llvm::zip_equal(kernel.getCompanions(lead), values)) {
    Place place =
        getResultPlace(result, kernel.getCompanionIndex(result, lead, index));
    store(place.memory, place.offset, value);
  }
}

Value ElementEmitter::loadResult(Index index) {
  Place place = getResultPlace(0, index);
  return load(place.memory, place.offset);
}

Value ElementEmitter::precedes(ArgsortOp sort, Index row, Value first,
                               Value second) {
  auto getKey = [&](Value position) {
    Shape index(row);
    index.push_back(
        bind(resize(position, indexType), getShape(sort.getInput()).back()));
    return read(sort.getInput(), index);
  };
  auto isLess = [&](Value lhs, Value rhs) {
    Value less = buildCompare(*this, Predicate::Lt, lhs, rhs);
    Value isNumber = buildCompare(*this, Predicate::Eq, lhs, lhs);
    Value isNan = buildCompare(*this, Predicate::Ne, rhs, rhs);
    return apply<arith::OrIOp>({less, both(isNumber, isNan)});
  };
  Value low = getKey(first), high = getKey(second);
  if (sort.getDescending())
    std::swap(low, high);
  Value ahead = isLess(low, high), behind = isLess(high, low);
  Value differ = apply<arith::OrIOp>({ahead, behind});
  return apply<arith::SelectOp>(
      {differ, ahead, buildCompare(*this, Predicate::Lt, first, second)});
}

void ElementEmitter::emitResults(Index index, unsigned lead) {
  if (auto scatter = dyn_cast_if_present<ScatterOp>(kernel.dominant))
    return emitScatter(scatter, index);
  storeResults(index, readResults(index, lead), lead);
}

void ElementEmitter::emitEpilogue(Index index, Value element, unsigned source) {
  llvm::SaveAndRestore<Value> tensor(epilogueSource,
                                     kernel.dominant->getResult(source));
  llvm::SaveAndRestore value(epilogueElement, element);
  for (unsigned lead : kernel.getLeads())
    if (kernel.sources[lead] == epilogueSource)
      emitResults(traceEpilogue(epilogueSource, index)[kernel.results[lead]],
                  lead);
}

SmallVector<ElementEmitter::Place> ElementEmitter::locateEpilogue(Index index) {
  Shape position =
      traceEpilogue(kernel.dominant->getResult(0), index)[kernel.results[0]];
  IndexExpr size = IndexExpr::product(getShape(kernel.results[0]));
  SmallVector<Place> places;
  DenseSet<Value> seen;
  for (auto [number, result] : llvm::enumerate(kernel.results)) {
    places.push_back(getResultPlace(number, position));
    forEachSource(result, position, [&](Value tensor, Index at) {
      std::optional<Place> place = getPlace({tensor, Shape(at)});
      if (place && IndexExpr::product(getShape(tensor)) == size &&
          seen.insert(tensor).second)
        places.push_back(*place);
      return tensor.getDefiningOp() != kernel.dominant;
    });
  }
  return places;
}
