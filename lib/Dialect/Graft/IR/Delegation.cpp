//===- Delegation.cpp - The attributes that describe delegation -----------===//

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Lifetimes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace graft;

SmallVector<DelegateAttr> graft::getDelegates(func::FuncOp program) {
  SmallVector<DelegateAttr> delegates;
  if (auto list = program->getAttrOfType<ArrayAttr>(attr::kDelegates))
    llvm::append_range(delegates, list.getAsRange<DelegateAttr>());
  return delegates;
}

DelegateAttr graft::findDelegate(func::FuncOp program, StringRef name) {
  for (DelegateAttr delegate : getDelegates(program))
    if (delegate.getName() == name)
      return delegate;
  return {};
}

bool graft::isFrozenArgument(Value value) {
  func::FuncOp function = getFunctionOfArgument(value);
  return function &&
         function.getArgAttr(cast<BlockArgument>(value).getArgNumber(),
                             attr::kFrozen) &&
         cast<TensorType>(value.getType()).hasStaticShape();
}

PathAttr graft::getInputPath(Value value) {
  func::FuncOp function = getFunctionOfArgument(value);
  if (!function)
    return {};
  ArrayRef<PathAttr> paths =
      getPaths(getOrigin(function, cast<BlockArgument>(value).getArgNumber()));
  return paths.empty() ? PathAttr() : paths.front();
}

static bool isListed(OpOperand &operand, StringRef name) {
  auto list = operand.getOwner()->getAttrOfType<ArrayAttr>(name);
  return list && llvm::is_contained(list, getInputPath(operand.get()));
}

bool graft::isOwned(OpOperand &operand) {
  return isListed(operand, attr::kOwns);
}

static std::string describeInput(Value value) {
  func::FuncOp function = getFunctionOfArgument(value);
  Attribute origin =
      getOrigin(function, cast<BlockArgument>(value).getArgNumber());
  return (origin.getAbstractAttribute().getName().split('.').second + " '" +
          getPaths(origin).front().getValue().getRelative() + "'")
      .str();
}

/// The value that replaces an argument when the program returns, or null.
static Value getNewValue(Value value) {
  func::FuncOp function = getFunctionOfArgument(value);
  Operation *last = function ? &function.getBody().back().back() : nullptr;
  if (!isa_and_present<func::ReturnOp>(last))
    return {};
  for (OpOperand &result : last->getOpOperands())
    if (getWrittenArgument(function, result.getOperandNumber()) ==
        cast<BlockArgument>(value).getArgNumber())
      return result.get();
  return {};
}

OpOperand *graft::getUpdatedOperand(OpResult result) {
  if (result.getOwner()->hasAttr(attr::kUpdates))
    for (OpOperand &operand : result.getOwner()->getOpOperands())
      if (isListed(operand, attr::kUpdates) &&
          getNewValue(operand.get()) == result)
        return &operand;
  return nullptr;
}

std::string graft::checkUpdate(func::CallOp call, StringRef name,
                               Value operand) {
  auto program = call->getParentOfType<func::FuncOp>();
  DelegateAttr delegate =
      program ? findDelegate(program, name) : DelegateAttr();
  if (!delegate || !delegate.getMutates())
    return "it does not declare that it handles mutation";
  if (call->getParentOp() != program)
    return "its region is inside a branch or a loop";
  if (!getFunctionOfArgument(operand) ||
      !isa<BufferAttr>(
          getOrigin(program, cast<BlockArgument>(operand).getArgNumber())) ||
      !cast<TensorType>(operand.getType()).hasStaticShape())
    return "that is no buffer of a fixed shape";
  if (!operand.hasOneUse())
    return "it is not the only user";
  if (!llvm::is_contained(call.getResults(), getNewValue(operand)))
    return "it does not give the buffer's new value";
  WalkResult walk = program.walk([&](CheckOp check) {
    return !check.getLate() && mayFollow(check, call, call->getBlock())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted() ? "a later check must leave it unchanged" : "";
}

LogicalResult graft::verifyOwnership(func::CallOp call) {
  Operation *op = call;
  for (OpOperand &use : op->getOpOperands()) {
    Value operand = use.get();
    bool isUpdated = isListed(use, attr::kUpdates);
    if (!call.getCalleeAttr() ||
        (!isUpdated && (!isOwned(use) || isFrozenArgument(operand))))
      continue;
    Operation *callee =
        SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr());
    auto name = callee ? callee->getAttrOfType<StringAttr>(attr::kDelegate)
                       : StringAttr();
    StringRef delegate = name ? name.getValue() : call.getCallee();
    if (!isUpdated) {
      Value written = getNewValue(operand);
      return emitErrorInScope(written ? written.getLoc() : op->getLoc())
             << describeInput(operand)
             << (written ? " is written here" : " is not frozen") << ", so '"
             << delegate << "' cannot own it as a constant";
    }
    std::string problem = isOwned(use) ? checkUpdate(call, delegate, operand)
                                       : "that is missing from 'graft.owns'";
    if (!problem.empty())
      return emitErrorInScope(op->getLoc())
             << "'" << delegate << "' cannot take " << describeInput(operand)
             << " as its state: " << problem;
  }
  return success();
}

LogicalResult graft::verifyDelegates(func::FuncOp program,
                                     ArrayAttr delegates) {
  llvm::StringSet<> names{kPyTorchDelegate};
  DelegateAttr native;
  for (auto delegate : delegates.getAsRange<DelegateAttr>()) {
    if (!names.insert(delegate.getName()).second)
      return emitError(program.getLoc())
             << "the delegate name '" << delegate.getName() << "' is taken";
    if (delegate.getLibrary())
      native = delegate;
    else if (native)
      return emitError(program.getLoc())
             << "the Python delegate '" << delegate.getName()
             << "' must come before the native delegate '" << native.getName()
             << "', since it claims operators before they are legalized";
  }
  return success();
}
