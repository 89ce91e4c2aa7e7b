//===- ControlFlow.cpp - Constraints of branches and loops ----------------===//

#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;
using namespace graft;

static LogicalResult expectYield(Region &region, StringRef role,
                                 TypeRange types, StringRef what) {
  auto yield = dyn_cast<YieldOp>(region.front().back());
  if (yield && yield.getValues().getTypes() == types)
    return success();
  return region.getParentOp()->emitOpError()
         << "expects " << role << " to yield " << what;
}

LogicalResult IfOp::verifyRegions() {
  for (Region *arm : getRegions())
    if (failed(expectYield(*arm, "each arm", getResultTypes(),
                           "the types of its results")))
      return failure();
  return success();
}

LogicalResult WhileOp::verifyRegions() {
  if (getInits().empty())
    return emitOpError("expects to carry at least one tensor");
  for (Region *region : getRegions())
    if (TypeRange(region->getArguments()) != getResultTypes())
      return emitOpError("expects each region to take the carried types");
  Type condition = getTensorType({}, IntegerType::get(getContext(), 1));
  return failure(failed(expectYield(getTestRegion(), "its test", condition,
                                    "a tensor<i1>")) ||
                 failed(expectYield(getBodyRegion(), "its body",
                                    getResultTypes(), "the carried types")));
}

LogicalResult CheckOp::verify() {
  if (getLate() && !isa<func::FuncOp>((*this)->getParentOp()))
    return emitOpError("can be late only in the function's own block");
  return success();
}
