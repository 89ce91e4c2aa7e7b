//===- SharedState.cpp - The state that entry points have in common -------===//

#include "graft/Dialect/Graft/IR/SharedState.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;
using namespace graft;

static ArrayRef<PathAttr> getStatePaths(BlockArgument argument) {
  func::FuncOp function = getFunctionOfArgument(argument);
  Attribute origin = getOrigin(function, argument.getArgNumber());
  return function.isPublic() && !isa<ArgumentAttr>(origin)
             ? getPaths(origin)
             : ArrayRef<PathAttr>();
}

SharedState::SharedState(ModuleOp module) {
  for (func::FuncOp function : getPrograms(module)) {
    BitVector writes = getWrittenArguments(function);
    for (BlockArgument argument : function.getArguments()) {
      if (writes[argument.getArgNumber()])
        written.insert(argument);
      for (PathAttr path : getStatePaths(argument))
        twins[path].push_back(argument);
    }
  }
}

ArrayRef<BlockArgument> SharedState::getTwins(BlockArgument argument) const {
  ArrayRef<PathAttr> paths = getStatePaths(argument);
  const auto *found = paths.empty() ? twins.end() : twins.find(paths.front());
  return found == twins.end() ? ArrayRef<BlockArgument>() : found->second;
}

bool SharedState::isWritten(BlockArgument argument) const {
  return written.contains(argument) ||
         llvm::any_of(getTwins(argument),
                      [&](Value twin) { return written.contains(twin); });
}

LogicalResult SharedState::verify() const {
  auto describe = [](BlockArgument argument) {
    func::FuncOp function = getFunctionOfArgument(argument);
    return std::tuple(
        argument.getType(), getStatePaths(argument),
        isSizedTensor(argument.getType())
            ? getArgumentStrides(function, argument.getArgNumber())
            : Shape());
  };
  for (const auto &[path, arguments] : twins) {
    for (BlockArgument argument : arguments) {
      StringRef problem;
      if (describe(argument) != describe(arguments.front()))
        problem = "has another type, other strides or other paths than in an "
                  "earlier entry point";
      else if (arguments.size() > 1 && isWritten(argument) &&
               isFrozenArgument(argument))
        problem = "is shared and written, so can be neither frozen nor owned "
                  "as a constant";
      func::FuncOp function = getFunctionOfArgument(argument);
      if (!problem.empty())
        return emitError(function.getLoc())
               << "in '" << function.getName() << "', '"
               << path.getValue().str() << "' " << problem;
    }
  }
  return success();
}
