//===- ControlFlow.cpp - Branches and loops on tensors --------------------===//
//
// The new op takes the regions as they are. Their ops are imported next, and
// the terminators last, by when the sizes of what they yield are known.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;

static void takeRegions(Operation *from, Operation *to) {
  for (auto [old, fresh] : llvm::zip(from->getRegions(), to->getRegions()))
    fresh.takeBody(old);
  from->replaceAllUsesWith(to);
}

static void convert(Importer &b, scf::IfOp op) {
  if (Value condition = b.lift(op.getCondition()))
    takeRegions(op, IfOp::create(b, op.getResultTypes(), condition));
}

static void convert(Importer &b, scf::WhileOp op) {
  if (!llvm::equal(op.getConditionOp().getArgs(), op.getBeforeArguments())) {
    b.refuse("its test does not pass its arguments on as they are");
    return;
  }
  auto loop = WhileOp::create(b, op.getInits().getTypes(), op.getInits());
  takeRegions(op, loop);
  for (Region &region : loop->getRegions())
    for (auto [argument, init] :
         llvm::zip(region.getArguments(), loop.getInits()))
      argument.setType(init.getType());
}

static void convert(Importer &b, scf::ConditionOp op) {
  if (Value condition = b.lift(op.getCondition()))
    YieldOp::create(b, condition);
}

static void convert(Importer &b, scf::YieldOp op) {
  for (auto [value, result] :
       llvm::zip(op.getResults(), op->getParentOp()->getResults())) {
    if (isSizedTensor(result.getType()))
      b.unify(getShape(value), getShape(result));
    else
      result.setType(value.getType());
  }
  YieldOp::create(b, op.getResults());
}

void importing::importControlFlow(Importer &b, Operation *any) {
  if (!llvm::all_of(any->getResultTypes(), llvm::IsaPred<TensorType>)) {
    b.refuse("it gives a value that is no tensor");
    return;
  }
  TypeSwitch<Operation *>(any)
      .Case<scf::IfOp, scf::WhileOp, scf::ConditionOp, scf::YieldOp>(
          [&](auto op) { convert(b, op); })
      .Default(
          [&](Operation *) { b.refuse("Graft has no counterpart of it"); });
}
