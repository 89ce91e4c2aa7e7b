//===- Fuse.cpp - Outline groups of ops as kernels ------------------------===//

#include "Grouping.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace graft {
#define GEN_PASS_DEF_FUSE
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// Such as `matmul_layers_0_proj`, which is what a profiler shows.
static std::string getKernelName(const KernelGroup &group) {
  constexpr size_t kMaxLength = 96;
  std::string name = stringifyEnum(group.emitter).str();
  ModuleAttr scope = getScope(group.dominant->getLoc());
  std::string key = scope ? scope.getPath().getValue().getStateDictKey() : "";
  name += "_" + (key.empty() ? "kernel" : key.substr(0, kMaxLength));
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

namespace {
/// Copies ops into a kernel's body, adding an argument for what they read. The
/// order follows the operands alone, so that like kernels come out identical.
struct KernelBody {
  Value addArgument(Value value) {
    inputs.push_back(value);
    return block->addArgument(value.getType(), value.getLoc());
  }

  void provide(Value value) {
    if (mapping.contains(value))
      return;
    Operation *op = value.getDefiningOp();
    if (op && (members.contains(op) || getRole(op) == Role::Support))
      copy(op);
    else
      mapping.map(value, addArgument(value));
  }

  Operation *copy(Operation *op) {
    // A scatter's target is the first argument, apart from any other read of
    // it.
    auto scatter = dyn_cast<ScatterOp>(op);
    Value target = scatter ? addArgument(scatter.getTarget()) : Value();
    for (OpOperand &operand : op->getOpOperands())
      if (!scatter || &operand != &scatter.getTargetMutable())
        provide(operand.get());
    if (!scatter)
      for (Value tensor : getReadTensors(op))
        provide(tensor);
    Operation *clone = op->clone(mapping);
    block->push_back(clone);
    if (scatter)
      cast<ScatterOp>(clone).getTargetMutable().assign(target);
    return clone;
  }

  DenseSet<Operation *> members;
  Block *block = new Block;
  SmallVector<Value> inputs;
  IRMapping mapping;
};
} // namespace

LaunchOp graft::outlineKernel(const KernelGroup &group, func::FuncOp program,
                              SymbolTable &symbols, OpBuilder &builder) {
  KernelBody body;
  body.members.insert_range(group.ops);
  Operation *last = body.copy(group.ops.front());
  SmallVector<Location> locations{group.dominant->getLoc()};
  for (Operation *op : llvm::reverse(group.ops))
    locations.push_back(op->getLoc());
  Location location = builder.getFusedLoc(locations);
  OpBuilder inside(builder.getContext());
  inside.setInsertionPointToEnd(body.block);
  func::ReturnOp::create(inside, location, last->getResults());

  TypeRange types = last->getResultTypes();
  auto kernel = func::FuncOp::create(
      location, getKernelName(group),
      builder.getFunctionType(ValueRange(body.inputs).getTypes(), types));
  kernel.getBody().push_back(body.block);
  kernel.setPrivate();
  kernel->setAttr(attr::kKernel,
                  EmitterAttr::get(builder.getContext(), group.emitter));
  if (group.emitter == Emitter::Row)
    kernel->setAttr(attr::kRowRank, builder.getI64IntegerAttr(group.rowRank));
  for (StringRef name : {attr::kSymbols, attr::kTf32})
    if (Attribute inherited = program->getAttr(name))
      kernel->setAttr(name, inherited);
  if (group.emitter == Emitter::Scatter &&
      program->hasAttr(attr::kDeterministic))
    kernel->setAttr(attr::kDeterministic, builder.getUnitAttr());
  return LaunchOp::create(builder, location, types, symbols.insert(kernel),
                          body.inputs, ValueRange());
}

static void nestConcatenation(ConcatOp concat) {
  TensorBuilder b(concat);
  while (concat.getInputs().size() > kMaxConcatInputs) {
    SmallVector<Value> inputs = concat.getInputs(), parts;
    for (size_t first = 0; first < inputs.size(); first += kMaxConcatInputs)
      parts.push_back(b.concat(
          ArrayRef(inputs).drop_front(first).take_front(kMaxConcatInputs),
          concat.getDimAttr().getInt()));
    concat.getInputsMutable().assign(parts);
  }
}

/// A kernel lies in one block, so a branch or a loop gets its own copies of the
/// outer ops that cost nothing to repeat.
static void sinkViews(Block &block) {
  DenseMap<Value, Value> copies;
  std::function<Value(Value)> sink = [&](Value value) -> Value {
    Operation *op = value.getDefiningOp();
    if (!op || block.findAncestorOpInBlock(*op) || isa<MaterializeOp>(op) ||
        !llvm::is_contained({Role::View, Role::Trivial}, getRole(op)))
      return value;
    if (Value known = copies.lookup(value))
      return known;
    Operation *copy = op->clone();
    Operation *last = nullptr;
    for (OpOperand &operand : copy->getOpOperands()) {
      operand.set(sink(operand.get()));
      Operation *source = operand.get().getDefiningOp();
      if (source && source->getBlock() == &block &&
          (!last || last->isBeforeInBlock(source)))
        last = source;
    }
    block.getOperations().insert(
        last ? std::next(last->getIterator()) : block.begin(), copy);
    return copies[value] = copy->getResult(0);
  };
  SmallVector<OpOperand *> uses;
  visitUsedValuesDefinedAbove(*block.getParent(), *block.getParent(),
                              [&](OpOperand *use) { uses.push_back(use); });
  for (OpOperand *use : uses)
    if (getRole(block.findAncestorOpInBlock(*use->getOwner())) !=
        Role::Boundary)
      use->set(sink(use->get()));
}

static LogicalResult checkOps(func::FuncOp program) {
  for (Block *block : getHostBlocks(program))
    for (Operation &op : *block)
      if (getRole(&op) == Role::Unsupported)
        return emitErrorInScope(op.getLoc())
               << "no kernel can be made of this '" << op.getName() << "'";
  return verifySymbols(program);
}

static LogicalResult fuse(func::FuncOp program, SymbolTable &symbols,
                          bool forGpu) {
  sinkScalars(program);
  if (failed(checkOps(program)))
    return failure();
  // Once a view is inside a kernel, nothing can guard it.
  guardViews(program);
  program.walk(nestConcatenation);
  eraseDeadOps(program.front());
  for (Block *block : getHostBlocks(program)) {
    sinkViews(*block);
    eraseDeadOps(*block);
    std::deque<KernelGroup> groups = groupKernels(*block, program, forGpu);
    for (const KernelGroup &group : llvm::reverse(groups)) {
      Operation *root = group.ops.front();
      OpBuilder builder(root);
      root->replaceAllUsesWith(outlineKernel(group, program, symbols, builder));
    }
    eraseDeadOps(*block);
  }
  return success();
}

namespace {
struct Fuse : graft::impl::FuseBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    auto run = [&](func::FuncOp program, SymbolTable &symbols) {
      return fuse(program, symbols, forGpu);
    };
    if (failed(formKernels(getOperation(), getArgument(), Stage::Fused, run)))
      signalPassFailure();
  }
};
} // namespace
