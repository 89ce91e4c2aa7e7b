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

static ArrayRef<int64_t> getList(Operation *op, StringRef name) {
  auto list = op->getAttrOfType<DenseI64ArrayAttr>(name);
  return list ? list.asArrayRef() : ArrayRef<int64_t>();
}

bool graft::isOwned(OpOperand &operand) {
  return llvm::is_contained(getList(operand.getOwner(), attr::kOwns),
                            operand.getOperandNumber());
}

OpOperand *graft::getUpdatedOperand(OpResult result) {
  ArrayRef<int64_t> updates = getList(result.getOwner(), attr::kUpdates);
  if (updates.empty() || updates[result.getResultNumber()] < 0)
    return nullptr;
  return &result.getOwner()->getOpOperand(updates[result.getResultNumber()]);
}

static std::string describeInput(Value value) {
  func::FuncOp function = getFunctionOfArgument(value);
  if (!function)
    return "a computed value";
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

std::string graft::checkUpdate(func::CallOp call, StringRef name, Value operand,
                               Value result) {
  auto program = dyn_cast<func::FuncOp>(call->getParentOp());
  DelegateAttr delegate =
      program ? findDelegate(program, name) : DelegateAttr();
  if (!delegate || !delegate.getMutates())
    return "it does not declare that it handles mutation";
  if (!getFunctionOfArgument(operand) ||
      !isa<BufferAttr>(
          getOrigin(program, cast<BlockArgument>(operand).getArgNumber())) ||
      !cast<TensorType>(operand.getType()).hasStaticShape())
    return "that is no buffer of a fixed shape";
  if (!operand.hasOneUse())
    return "it is not the only user";
  if (getNewValue(operand) != result)
    return "it does not give the buffer's new value";
  WalkResult walk = program.walk([&](CheckOp check) {
    return !check.getLate() && mayFollow(check, call, call->getBlock())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted() ? "a later check must leave it unchanged" : "";
}

LogicalResult graft::verifyOwnership(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  ArrayRef<int64_t> owns = getList(op, attr::kOwns),
                    updates = getList(op, attr::kUpdates);
  bool wellFormed =
      call && call.getCalleeAttr() &&
      llvm::all_of(
          owns,
          [&](int64_t at) { return at >= 0 && at < op->getNumOperands(); }) &&
      (updates.empty() || updates.size() == op->getNumResults()) &&
      llvm::all_of(updates, [&](int64_t at) {
        return at == -1 || llvm::is_contained(owns, at);
      });
  if (!wellFormed)
    return emitErrorInScope(op->getLoc())
           << "'graft.owns' must list operands of a call, and 'graft.updates' "
              "one of those or -1 for each result";
  for (int64_t position : owns) {
    Value operand = op->getOperand(position);
    const int64_t *update = llvm::find(updates, position);
    if (update == updates.end() && isFrozenArgument(operand))
      continue;
    Operation *callee =
        SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr());
    auto name = callee ? callee->getAttrOfType<StringAttr>(attr::kDelegate)
                       : StringAttr();
    StringRef delegate = name ? name.getValue() : call.getCallee();
    if (update == updates.end()) {
      Value written = getNewValue(operand);
      return emitErrorInScope(written ? written.getLoc() : op->getLoc())
             << describeInput(operand)
             << (written ? " is written here" : " is not frozen") << ", so '"
             << delegate << "' cannot own it as a constant";
    }
    std::string problem = checkUpdate(call, delegate, operand,
                                      op->getResult(update - updates.begin()));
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
    if (delegate.getLibrary() && delegate.getMutates())
      return emitError(program.getLoc())
             << "the native delegate '" << delegate.getName()
             << "' cannot handle mutation";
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
