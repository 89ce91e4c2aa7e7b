//===- DescribePacking.cpp - What the initializer makes of an input -------===//

#include "Descriptions.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;
namespace json = llvm::json;

static bool isConsumed(Value value, const Initializer &initializer) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return initializer.steps.contains(user);
  });
}

/// Finds a copy that calls read, since the runtime keeps only those.
static bool findCopy(Value value, const Initializer &initializer, int64_t &step,
                     json::Array &views) {
  for (Operation *user : value.getUsers()) {
    auto inverse = initializer.kernels.lookup(cast<LaunchOp>(user).getKernel())
                       ->getAttrOfType<ArrayAttr>(plan::kInverse);
    if (!inverse)
      continue;
    if (!isConsumed(user->getResult(0), initializer))
      step = initializer.steps.at(user);
    else if (!findCopy(user->getResult(0), initializer, step, views))
      continue;
    for (ArrayAttr view : inverse.getAsRange<ArrayAttr>())
      views.push_back(json::Array{
          cast<StringAttr>(view[0]).str(),
          json::Array(cast<DenseI64ArrayAttr>(view[1]).asArrayRef())});
    return true;
  }
  return false;
}

void graft::describePacking(Value input, const Initializer &initializer,
                            json::Object &description) {
  if (!isFrozenArgument(input) || !isConsumed(input, initializer))
    return;
  description["consumed"] = true;
  int64_t step = 0;
  json::Array views;
  if (findCopy(input, initializer, step, views))
    description["packed"] =
        json::Object{{"step", step}, {"views", std::move(views)}};
}
