//===- Excerpts.cpp - Products, and the ops that fuse with them -----------===//

#include "Excerpts.h"
#include "Harness.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

using Ops = DenseSet<Operation *>;

/// Whether the op is computed again wherever it is read.
static bool isFree(Operation *op) {
  return isa<graft::ViewOpInterface, FullOp, IotaOp>(op) || isWidening(op);
}

static bool isProduct(Operation *op) { return isa<LinearOp, MatmulOp>(op); }

namespace {
/// Finds the ops of one excerpt, which all lie in one block.
struct Cutter {
  void addEpilogues();
  /// `taken` are the ops that fuse with a product before them.
  void addPrologues(const Ops &taken);
  OwningOpRef<func::FuncOp> outline(func::FuncOp program,
                                    const FrozenValues &frozen);

  bool isInside(Value value) const {
    return inside.contains(value.getDefiningOp());
  }
  bool mayJoin(Operation *op) const;
  bool isReady(Value value) const;
  bool staysInEpilogue(Operation *op) const;

  StringAttr delegate;
  SmallVector<Operation *> offered;
  Ops inside;
};
} // namespace

bool Cutter::mayJoin(Operation *op) const {
  Attribute claim = op->getAttr(attr::kClaim);
  return (!claim || claim == delegate) &&
         llvm::all_of(op->getOperandTypes(), isSizedTensor);
}

/// Whether the value can be had by the time that the products run. An op that
/// needs a later one belongs to the epilogue of that.
bool Cutter::isReady(Value value) const {
  Operation *op = value.getDefiningOp(), *last = offered.back();
  if (!op || inside.contains(op) || op->getBlock() != last->getBlock() ||
      op->isBeforeInBlock(last))
    return true;
  return isFree(op) && llvm::all_of(op->getOperands(),
                                    [&](Value each) { return isReady(each); });
}

/// A value that others read is stored anyway, so an epilogue ends there. A free
/// op at its end is left to whatever reads that.
bool Cutter::staysInEpilogue(Operation *op) const {
  auto isMember = [&](Operation *user) { return inside.contains(user); };
  if (isFree(op) && llvm::none_of(op->getUsers(), isMember))
    return false;
  auto members = llvm::make_filter_range(
      op->getOperands(), [&](Value operand) { return isInside(operand); });
  return !members.empty() && llvm::all_of(members, [&](Value operand) {
    return llvm::all_of(operand.getUsers(), [&](Operation *user) {
      return isMember(user) || isa<func::ReturnOp>(user);
    });
  });
}

void Cutter::addEpilogues() {
  inside.insert_range(offered);
  SmallVector<Operation *> epilogue;
  for (Operation *op = offered.front(); op; op = op->getNextNode())
    if ((isFree(op) || op->hasTrait<trait::Pointwise>()) && mayJoin(op) &&
        llvm::any_of(op->getOperands(),
                     [&](Value each) { return isInside(each); }) &&
        llvm::all_of(op->getOperands(),
                     [&](Value each) { return isReady(each); }) &&
        inside.insert(op).second)
      epilogue.push_back(op);
  for (bool hasChanged = true; std::exchange(hasChanged, false);)
    for (Operation *op : llvm::reverse(epilogue))
      if (inside.contains(op) && !staysInEpilogue(op))
        hasChanged = inside.erase(op);
}

void Cutter::addPrologues(const Ops &taken) {
  auto isMember = [&](Operation *user) { return inside.contains(user); };
  for (Operation &op : llvm::reverse(*offered.front()->getBlock())) {
    if (llvm::none_of(op.getUsers(), isMember) || !mayJoin(&op))
      continue;
    bool isFusible =
        op.hasTrait<trait::Pointwise>() ||
        (isa<RmsNormOp, LayerNormOp>(op) && op.getNumResults() == 1);
    if (isFree(&op) || (isFusible && !taken.contains(&op) &&
                        llvm::all_of(op.getUsers(), isMember)))
      inside.insert(&op);
  }
}

OwningOpRef<func::FuncOp> Cutter::outline(func::FuncOp program,
                                          const FrozenValues &frozen) {
  SmallVector<Operation *> ops;
  SetVector<Value> inputs, outputs;
  DenseSet<Value> products;
  for (Operation &op : *offered.front()->getBlock()) {
    if (!inside.contains(&op))
      continue;
    ops.push_back(&op);
    inputs.insert_range(llvm::make_filter_range(
        op.getOperands(), [&](Value each) { return !isInside(each); }));
    if (!isProduct(&op) && llvm::none_of(op.getOperands(), [&](Value each) {
          return products.contains(each);
        }))
      continue;
    products.insert(op.getResult(0));
    if (op.use_empty() || llvm::any_of(op.getUsers(), [&](Operation *user) {
          return !inside.contains(user);
        }))
      outputs.insert(op.getResult(0));
  }

  ImplicitLocOpBuilder b(UnknownLoc::get(program.getContext()),
                         program.getContext());
  auto excerpt = func::FuncOp::create(
      b, "delegated",
      b.getFunctionType(ValueRange(inputs.getArrayRef()).getTypes(),
                        ValueRange(outputs.getArrayRef()).getTypes()));
  for (StringRef name : {attr::kSymbols, attr::kTf32, attr::kDeterministic})
    if (Attribute value = program->getAttr(name))
      excerpt->setAttr(name, value);
  b.setInsertionPointToStart(excerpt.addEntryBlock());
  IRMapping mapping;
  for (auto [number, input] : llvm::enumerate(inputs)) {
    mapping.map(input, excerpt.getArgument(number));
    if (frozen.contains(input) || isState(input))
      markWeight(excerpt, number, frozen.contains(input));
    if (getFunctionOfArgument(input) == program)
      if (Attribute strides = program.getArgAttr(
              cast<BlockArgument>(input).getArgNumber(), attr::kStrides))
        excerpt.setArgAttr(number, attr::kStrides, strides);
  }
  for (Operation *op : ops) {
    Operation *copy = b.clone(*op, mapping);
    copy->setLoc(b.getLoc());
    for (StringRef name :
         {attr::kClaim, attr::kId, attr::kRegion, attr::kVerdicts})
      copy->removeAttr(name);
    if (llvm::is_contained(offered, op))
      copy->setAttr(attr::kClaim, delegate);
  }
  func::ReturnOp::create(b, llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));
  return excerpt;
}

/// The tensor that the op's product reads.
static Value getSharedInput(Operation *op) {
  Value input =
      (isProduct(op) ? op : op->getOperand(0).getDefiningOp())->getOperand(0);
  while (auto reshape = input.getDefiningOp<ReshapeOp>())
    input = reshape.getInput();
  return input;
}

std::vector<Excerpt> tuning::cutExcerpts(func::FuncOp program,
                                         ArrayRef<Operation *> offered,
                                         StringAttr delegate) {
  llvm::MapVector<std::pair<Block *, Value>, Cutter> cutters;
  for (Operation *op : offered) {
    Cutter &cutter = cutters[{op->getBlock(), getSharedInput(op)}];
    cutter.delegate = delegate;
    cutter.offered.push_back(op);
  }
  Ops taken;
  for (Cutter &cutter : llvm::make_second_range(cutters)) {
    cutter.addEpilogues();
    taken.insert_range(cutter.inside);
  }
  FrozenValues frozen(program);
  std::vector<Excerpt> excerpts;
  for (Cutter &cutter : llvm::make_second_range(cutters)) {
    cutter.addPrologues(taken);
    excerpts.push_back({cutter.offered, cutter.outline(program, frozen)});
  }
  return excerpts;
}
