//===- ExtractModule.cpp - Cut one module call out as a program -----------===//

#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace graft {
#define GEN_PASS_DEF_EXTRACTMODULE
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static bool isWithin(ModuleAttr scope, ModuleAttr call) {
  while (scope && scope != call)
    scope = scope.getParent();
  return scope != nullptr;
}

namespace {
class Extractor {
public:
  Extractor(func::FuncOp whole, ModuleAttr call)
      : whole(whole), call(call), builder(whole),
        part(func::FuncOp::create(builder, whole.getLoc(), whole.getName(),
                                  builder.getFunctionType({}, {}))) {
    builder.setInsertionPointToEnd(part.addEntryBlock());
  }

  void run();

private:
  bool isInside(Operation *op) const {
    op = block->findAncestorOpInBlock(*op);
    return op && isWithin(getScope(op->getLoc()), call);
  }
  Attribute makeOrigin(const Twine &name);
  Value addArgument(Type type, ArrayRef<NamedAttribute> attributes);
  void provide(Value value);
  void addResults();
  void bindSymbols();
  void reroot();

  mutable func::FuncOp whole;
  ModuleAttr call;
  /// Where the call's ops lie: in the function, a branch or a loop.
  Block *block = &whole.front();
  OpBuilder builder;
  func::FuncOp part;
  IRMapping mapping;
  unsigned activations = 0;
};
} // namespace

Attribute Extractor::makeOrigin(const Twine &name) {
  MLIRContext *context = builder.getContext();
  return ArgumentAttr::get(
      context, PathAttr::get(context, llvm::cantFail(Path::parse(name.str()))));
}

Value Extractor::addArgument(Type type, ArrayRef<NamedAttribute> attributes) {
  (void)part.insertArgument(part.getNumArguments(), type,
                            builder.getDictionaryAttr(attributes),
                            part.getLoc());
  return part.getArguments().back();
}

void Extractor::provide(Value value) {
  if (mapping.contains(value))
    return;
  if (isa_and_present<SizeOp, ObjectOp>(value.getDefiningOp())) {
    builder.clone(*value.getDefiningOp(), mapping)
        ->setLoc(builder.getUnknownLoc());
    return;
  }
  NamedAttrList attributes;
  if (getFunctionOfArgument(value))
    attributes =
        whole.getArgAttrDict(cast<BlockArgument>(value).getArgNumber());
  if (!isa_and_present<ParameterAttr, BufferAttr, ConstantAttr>(
          attributes.get(attr::kOrigin)))
    attributes.set(attr::kOrigin, makeOrigin("input" + Twine(activations++)));
  mapping.map(value, addArgument(value.getType(), attributes));
}

void Extractor::addResults() {
  SmallVector<Value> results;
  auto addResult = [&](Value value, ArrayRef<NamedAttribute> attributes) {
    (void)part.insertResult(results.size(), value.getType(),
                            builder.getDictionaryAttr(attributes));
    results.push_back(mapping.lookup(value));
  };
  Operation *terminator = whole.front().getTerminator();
  auto getWritten = [&](OpOperand &use) {
    return use.getOwner() == terminator
               ? getWrittenArgument(whole, use.getOperandNumber())
               : std::nullopt;
  };
  for (Operation &op : block->without_terminator())
    for (Value value : op.getResults())
      if (isInside(&op) && llvm::any_of(value.getUses(), [&](OpOperand &use) {
            return use.getOwner() == terminator ? !getWritten(use)
                                                : !isInside(use.getOwner());
          }))
        addResult(value, {});
  for (OpOperand &use : terminator->getOpOperands()) {
    std::optional<unsigned> written = getWritten(use);
    Operation *writer = use.get().getDefiningOp();
    if (!written || !writer || !isInside(writer))
      continue;
    provide(whole.getArgument(*written));
    auto argument =
        cast<BlockArgument>(mapping.lookup(whole.getArgument(*written)));
    PathAttr path = getPaths(getOrigin(part, argument.getArgNumber())).front();
    addResult(use.get(), builder.getNamedAttr(attr::kWrites, path));
  }
  func::ReturnOp::create(builder, part.getLoc(), results);
}

/// Keeps the guards on the symbols in use, and makes an argument of each symbol
/// that neither an input's size nor an operator's result gives a value.
void Extractor::bindSymbols() {
  SmallVector<unsigned> used;
  collectSymbols(part, used);
  SmallVector<Attribute> guards;
  if (auto all = whole->getAttrOfType<ArrayAttr>(attr::kGuards))
    guards = llvm::filter_to_vector(all, [&](Attribute guard) {
      SmallVector<unsigned> joint = used;
      collectSymbols(guard, joint);
      return isa<GuardAttr>(guard) && joint == used;
    });
  part->setAttr(attr::kGuards, builder.getArrayAttr(guards));
  if (Attribute symbols = whole->getAttr(attr::kSymbols))
    part->setAttr(attr::kSymbols, symbols);

  Shape given;
  for (BlockArgument argument : part.getArguments()) {
    if (isSizedTensor(argument.getType()))
      given.append(getShape(argument));
    if (auto size = part.getArgAttrOfType<SizeAttr>(argument.getArgNumber(),
                                                    attr::kValue))
      given.push_back(size.getValue());
  }
  SmallVector<unsigned> ofInputs = getInputSymbols(whole);
  llvm::append_range(ofInputs, getInputSymbols(part));
  for (unsigned id : used) {
    IndexExpr symbol = IndexExpr::symbol(id);
    if (llvm::is_contained(ofInputs, id) && !llvm::is_contained(given, symbol))
      addArgument(
          builder.getI64Type(),
          {{attr::kOrigin, makeOrigin("s" + Twine(id))},
           {attr::kValue, SizeAttr::get(builder.getContext(), symbol)}});
  }
}

/// Makes the module the root, so that its own state dict binds. What it uses of
/// other modules keeps its key, under the root `outer`.
void Extractor::reroot() {
  MLIRContext *context = builder.getContext();
  SmallVector<Attribute> modules = llvm::filter_to_vector(
      whole->getAttrOfType<ArrayAttr>(attr::kModules), [&](Attribute module) {
        return isWithin(cast<ModuleAttr>(module), call);
      });
  part->setAttr(attr::kModules, builder.getArrayAttr(modules));

  const Path &prefix = call.getPath().getValue();
  auto move = [&](PathAttr attribute) {
    const Path &path = attribute.getValue();
    size_t length = prefix.getSteps().size();
    if (path.getPrefix(length) == prefix)
      return PathAttr::get(context, path.replacePrefix(length, "model"));
    return path.getPrefix(1) == prefix.getPrefix(1)
               ? PathAttr::get(context, path.replacePrefix(1, "outer"))
               : attribute;
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement(move);
  replacer.addReplacement(
      [&](ModuleAttr module) -> AttrTypeReplacer::ReplaceFnResult<Attribute> {
        if (module != call)
          return std::nullopt;
        return {{ModuleAttr::get(context, move(call.getPath()),
                                 call.getClassName(), 0, {}),
                 WalkResult::skip()}};
      });
  replacer.recursivelyReplaceElementsIn(part, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/true);
}

void Extractor::run() {
  whole.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isWithin(getScope(op->getLoc()), call))
      return WalkResult::advance();
    block = op->getBlock();
    return WalkResult::interrupt();
  });
  for (Operation &op : block->without_terminator()) {
    if (!isInside(&op))
      continue;
    SetVector<Value> operands(op.operand_begin(), op.operand_end());
    getUsedValuesDefinedAbove(op.getRegions(), operands);
    for (Value operand : operands)
      provide(operand);
    builder.clone(op, mapping);
  }
  addResults();
  bindSymbols();
  reroot();
  whole.erase();
}

static FailureOr<ModuleAttr>
findCall(func::FuncOp function, const std::string &selector, unsigned number) {
  FailureOr<ModuleSelection> selection =
      ModuleSelection::get(function, selector);
  if (failed(selection))
    return failure();
  SetVector<PathAttr> paths;
  SmallVector<ModuleAttr> calls;
  for (auto [module, choice] : selection->getChoices()) {
    if (!choice.inherited) {
      paths.insert(module.getPath());
      calls.push_back(module);
    }
  }
  if (paths.size() != 1)
    return emitError(function.getLoc())
           << "the selector \"" << selector << "\" must match one module that "
           << "is called, but matches " << paths.size();
  for (ModuleAttr call : calls)
    if (call.getCall() == number)
      return call;
  return emitError(function.getLoc())
         << "'" << paths.front().getValue().getRelative() << "' has no call "
         << number;
}

namespace {
struct ExtractModule : graft::impl::ExtractModuleBase<ExtractModule> {
  using Base::Base;

  void runOnOperation() override {
    auto functions = getEntryPoints(getOperation());
    if (failed(functions))
      return signalPassFailure();
    FailureOr<ModuleAttr> found = findCall(functions->front(), selector, call);
    if (failed(found))
      return signalPassFailure();
    WalkResult walk = functions->front().walk([&](Operation *op) {
      return isWithin(getScope(op->getLoc()), *found) ? WalkResult::interrupt()
                                                      : WalkResult::advance();
    });
    if (!walk.wasInterrupted())
      emitWarning(functions->front().getLoc())
          << "the selector \"" << selector << "\" governs no op";
    Extractor(functions->front(), *found).run();
    for (func::FuncOp other : llvm::drop_begin(*functions))
      other.erase();
  }
};
} // namespace
