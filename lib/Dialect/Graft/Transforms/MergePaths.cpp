//===- MergePaths.cpp - Make one function of a model's traced paths -------===//

#include "MergePaths/Interface.h"
#include "MergePaths/Join.h"
#include "MergePaths/TermEmitter.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "llvm/ADT/MapVector.h"

namespace graft {
#define GEN_PASS_DEF_MERGEPATHS
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::paths;

namespace {
/// What some paths come to.
struct Outcome {
  /// The results, the written arguments, and for each path that writes before
  /// it raises whether it was not taken. None if all of these paths raise and
  /// write nothing.
  std::optional<SmallVector<Ref>> values;
  SmallVector<Ref> effects;

  TermSet getNeeds() const {
    TermSet needs;
    for (Ref ref : llvm::concat<const Ref>(
             values ? ArrayRef(*values) : ArrayRef<Ref>(), effects))
      if (ref)
        needs |= ref.term->needs;
    return needs;
  }
};

class Merger {
public:
  explicit Merger(ArrayRef<func::FuncOp> functions) : terms(functions.front()) {
    for (func::FuncOp function : functions)
      paths.emplace_back(function, terms);
  }

  LogicalResult run();

private:
  Ref addOp(const Decision &place, ArrayRef<Ref> operands,
            function_ref<Operation *(TensorBuilder &, Value)> build);
  Ref addTruth(const Decision &place, bool truth);
  Ref addCheck(const TracedPath &path, Ref condition, bool late = false);
  Outcome getOutcome(const TracedPath &path);
  FailureOr<Outcome> join(ArrayRef<TracedPath *> alike, unsigned depth);
  void build(const Outcome &outcome);

  Terms terms;
  SmallVector<TracedPath, 0> paths;
  SmallVector<SharedResult> results;
  SetVector<unsigned> written;
  TermSet weights;
  /// The paths that write before they raise, so must fail after the writes.
  SmallVector<const TracedPath *> late;
};
} // namespace

/// Adds an op that is in no path. Its model goes beside the decision, and takes
/// that condition in place of any operand.
Ref Merger::addOp(const Decision &place, ArrayRef<Ref> operands,
                  function_ref<Operation *(TensorBuilder &, Value)> build) {
  TensorBuilder b(place.op);
  Operation *op = build(b, place.op->getOperand(0));
  DenseMap<unsigned, Ref> sizes;
  return {terms.addOp(op, operands, sizes, {}, place.condition.term->position),
          op->getNumResults() ? 0 : Ref::kEffect};
}

Ref Merger::addTruth(const Decision &place, bool truth) {
  return addOp(place, {}, [&](TensorBuilder &b, Value like) {
    return FullOp::create(b, like.getType(), b.getBoolAttr(truth));
  });
}

Ref Merger::addCheck(const TracedPath &path, Ref condition, bool late) {
  RaiseOp raise = path.raise;
  return addOp(path.decisions.back(), condition,
               [&](TensorBuilder &b, Value like) {
                 return CheckOp::create(b, like, raise.getMessage(),
                                        raise.getRaisesAttr(), late);
               });
}

Outcome Merger::getOutcome(const TracedPath &path) {
  if (path.raise && path.writes.empty())
    return {std::nullopt,
            {addCheck(path, addTruth(path.decisions.back(), false))}};
  SmallVector<Ref> values;
  for (const SharedResult &result : results)
    values.push_back(path.raise ? Ref() : path.results[result.position]);
  for (unsigned argument : written)
    values.push_back(path.writes.count(argument) ? path.writes.at(argument)
                                                 : Ref{terms[argument], 0});
  for (const TracedPath *each : late)
    values.push_back(addTruth(path.decisions.back(), each != &path));
  return {values, path.effects};
}

/// The paths agree on their first `depth` decisions.
FailureOr<Outcome> Merger::join(ArrayRef<TracedPath *> alike, unsigned depth) {
  TracedPath &first = *alike.front();
  if (alike.size() == 1 && first.decisions.size() == depth)
    return getOutcome(first);
  std::array<SmallVector<TracedPath *>, 2> sides;
  TermSet common;
  for (TracedPath *path : alike) {
    if (path->decisions.size() <= depth ||
        path->decisions[depth].condition != first.decisions[depth].condition)
      return emitErrorInScope(first.decisions.empty()
                                  ? first.function.getLoc()
                                  : first
                                        .decisions[std::min<size_t>(
                                            depth, first.decisions.size() - 1)]
                                        .op.getLoc())
             << "the code before this branch on a tensor's value differs from "
                "one trace to the next, so it must depend on Python state that "
                "it changes; keep that in a buffer, or use torch.compile";
    sides[!path->decisions[depth].op.getTaken()].push_back(path);
    common |= path->decisions[depth].before;
  }
  Decision &decision = first.decisions[depth];
  std::array<Outcome, 2> arms;
  for (auto [side, arm] : llvm::zip_equal(sides, arms)) {
    if (side.empty())
      return emitErrorInScope(decision.op.getLoc())
             << "no path takes the other arm of this branch";
    FailureOr<Outcome> outcome = join(side, depth + 1);
    if (failed(outcome))
      return failure();
    arm = std::move(*outcome);
  }
  common |= arms[0].getNeeds() & arms[1].getNeeds();
  Join joiner(terms, decision.op, decision.condition, common, weights);

  Outcome outcome;
  if (arms[0].values && arms[1].values) {
    outcome.values.emplace();
    for (auto [lhs, rhs] : llvm::zip_equal(*arms[0].values, *arms[1].values)) {
      FailureOr<Ref> value = joiner.joinValues(lhs, rhs);
      if (failed(value))
        return failure();
      outcome.values->push_back(*value);
    }
  }
  if (arms[0].values.has_value() == arms[1].values.has_value()) {
    outcome.effects = joiner.joinEffects(arms[0].effects, arms[1].effects);
    return outcome;
  }
  // One arm only raises, so the other goes on after a check, in no branch.
  bool failsIfTrue = !arms[0].values;
  Outcome &goingOn = arms[failsIfTrue];
  if (sides[!failsIfTrue].size() > 1) {
    outcome.effects = failsIfTrue ? joiner.joinEffects(arms[0].effects, {})
                                  : joiner.joinEffects({}, arms[1].effects);
  } else {
    Ref holds = decision.condition;
    if (failsIfTrue)
      holds = addOp(decision, holds, [](TensorBuilder &b, Value like) {
        return UnaryOp::create(b, UnaryKind::Not, like);
      });
    outcome.effects = {addCheck(*sides[!failsIfTrue].front(), holds)};
  }
  outcome.values = goingOn.values;
  outcome.effects.append(goingOn.effects);
  return outcome;
}

void Merger::build(const Outcome &outcome) {
  func::FuncOp merged = declareMerged(paths);
  TermEmitter::Emitted emitted{{}, {}, getSharedSymbols(paths, terms)};
  TermSet inputs;
  for (BlockArgument argument : merged.getArguments()) {
    emitted.values[{terms[argument.getArgNumber()], 0}] = argument;
    inputs.insert(terms[argument.getArgNumber()]);
  }
  SmallVector<Ref> values = outcome.values.value_or(SmallVector<Ref>());
  TermEmitter emitter(terms, emitted, inputs, merged.front());
  emitter.emit(llvm::to_vector<4>(
      llvm::concat<const Ref>(ArrayRef(values), outcome.effects)));
  for (auto [path, holds] :
       llvm::zip_equal(late, ArrayRef(values).take_back(late.size())))
    emitter.emit(addCheck(*path, holds, /*late=*/true));

  auto builder = OpBuilder::atBlockEnd(&merged.front());
  SmallVector<Value> returned;
  for (Ref ref : ArrayRef(values).drop_back(late.size()))
    returned.push_back(emitted.values.at(ref));
  func::ReturnOp::create(builder, builder.getUnknownLoc(), returned);
  merged.setType(builder.getFunctionType(merged.getArgumentTypes(),
                                         TypeRange(ValueRange(returned))));
  for (auto [at, result] : llvm::enumerate(results))
    merged.setResultAttrs(at, result.attributes);
  for (auto [at, argument] : llvm::enumerate(written))
    merged.setResultAttr(results.size() + at, attr::kWrites,
                         getPaths(getOrigin(merged, argument)).front());
  if (!emitted.symbols.empty() || merged->hasAttr(attr::kSymbols))
    merged->setAttr(attr::kSymbols, builder.getArrayAttr(emitted.symbols));
}

LogicalResult Merger::run() {
  if (failed(verifyInterfaces(paths)))
    return failure();
  FailureOr<SmallVector<SharedResult>> shared = findSharedResults(paths, terms);
  if (failed(shared))
    return failure();
  results = std::move(*shared);
  for (const TracedPath &path : paths) {
    written.insert_range(llvm::make_first_range(path.writes));
    if (path.raise && !path.writes.empty())
      late.push_back(&path);
  }
  func::FuncOp first = paths.front().function;
  for (unsigned at : llvm::seq(first.getNumArguments()))
    if (!isa<ArgumentAttr>(getOrigin(first, at)) && !written.contains(at))
      weights.insert(terms[at]);
  FailureOr<Outcome> outcome =
      join(llvm::to_vector(llvm::make_pointer_range(paths)), 0);
  if (succeeded(outcome))
    build(*outcome);
  return outcome;
}

static LogicalResult mergePaths(ModuleOp module, StringAttr name,
                                ArrayRef<func::FuncOp> functions) {
  if (Operation *other = module.lookupSymbol(name))
    return emitError(other->getLoc())
           << "the paths of " << name << " need that name for themselves";
  for (func::FuncOp function : functions) {
    if (failed(verifyProgramBody(function)))
      return failure();
    if (function.getNumArguments() !=
        func::FuncOp(functions[0]).getNumArguments())
      return emitError(function.getLoc())
             << "each path of " << name << " must take the same arguments";
  }
  if (failed(Merger(functions).run()))
    return failure();
  for (func::FuncOp function : functions)
    function.erase();
  return success();
}

namespace {
struct MergePaths : graft::impl::MergePathsBase<MergePaths> {
  void runOnOperation() override {
    llvm::MapVector<StringAttr, SmallVector<func::FuncOp>> entries;
    for (func::FuncOp function : getPrograms(getOperation()))
      if (auto name = function->getAttrOfType<StringAttr>(attr::kPathOf))
        entries[name].push_back(function);
    for (auto &[name, functions] : entries) {
      if (failed(mergePaths(getOperation(), name, functions)))
        return signalPassFailure();
      numPaths += functions.size();
    }
  }
};
} // namespace
