//===- Harness.cpp - Programs that time something on a GPU ----------------===//

#include "Harness.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

void tuning::markWeight(func::FuncOp round, unsigned argument, bool isFrozen) {
  // A frozen input is bound before any symbol is.
  isFrozen &=
      cast<ShapedType>(round.getArgumentTypes()[argument]).hasStaticShape();
  round.setArgAttr(argument, isFrozen ? attr::kFrozen : attr::kStatic,
                   UnitAttr::get(round.getContext()));
}

static bool isWeight(func::FuncOp round, unsigned argument) {
  return !getWrittenArguments(round)[argument] &&
         (round.getArgAttr(argument, attr::kFrozen) ||
          round.getArgAttr(argument, attr::kStatic));
}

Repetition Repetition::choose(func::FuncOp round, size_t weightBytes,
                              int64_t maxRounds) {
  // A graph should last this long on a GPU as fast as these rates, and the
  // runtime makes none of a few launches.
  constexpr double kGraphSeconds = 1e-3, kBytesPerSecond = 2e12,
                   kWorkPerSecond = 2e14, kMinRounds = 4;
  double work = 0;
  for (auto launch : round.getOps<LaunchOp>())
    work += estimateWork(SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        launch, launch.getKernelAttr()));
  double seconds = std::max((getOperandBytes(round) + 1.0) / kBytesPerSecond,
                            work / kWorkPerSecond);
  auto rounds = static_cast<int64_t>(std::min<double>(
      std::max(kGraphSeconds / seconds, kMinRounds), maxRounds));

  // Between two uses of a weight, a model reads all its other weights.
  size_t own = 1;
  for (unsigned argument : llvm::seq(round.getNumArguments()))
    own += isWeight(round, argument) ? getArgumentBytes(round, argument) : 0;
  size_t copies = llvm::divideCeil(std::min(weightBytes, kMaxCycleBytes), own);
  return {rounds, std::clamp<int64_t>(copies, 1, rounds)};
}

int64_t Repetition::countCopies(func::FuncOp round, unsigned argument) const {
  return isWeight(round, argument) ? copies : 1;
}

static void markWrite(func::FuncOp program, unsigned result,
                      unsigned argument) {
  program.setResultAttr(result, attr::kWrites,
                        getPaths(getOrigin(program, argument)).front());
}

/// Gives the round arguments and results of its own for a launch of `kernel`,
/// which stands for the subject's.
static LaunchOp addLaunch(func::FuncOp round, func::FuncOp kernel,
                          const Subject &subject) {
  unsigned firstArgument = round.getNumArguments();
  unsigned firstResult = round.getNumResults();
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes()))
    (void)round.insertArgument(firstArgument + number, type,
                               kernel.getArgAttrDict(number), round.getLoc());
  for (auto [number, type] : llvm::enumerate(kernel.getResultTypes()))
    (void)round.insertResult(firstResult + number, type,
                             kernel.getResultAttrDict(number));
  bool isScatter =
      kernel->getAttrOfType<EmitterAttr>(attr::kKernel).getValue() ==
      Emitter::Scatter;
  if (isScatter)
    markWrite(round, firstResult, firstArgument);
  for (unsigned argument : subject.weights.set_bits())
    if (!isScatter || argument != 0)
      markWeight(round, firstArgument + argument, subject.frozen[argument]);
  // A kernel that uses no symbol may have those of another entry point.
  SmallVector<unsigned> symbols;
  collectSymbols(kernel, symbols);
  if (!symbols.empty())
    round->setAttr(attr::kSymbols, kernel->getAttr(attr::kSymbols));
  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), &round.front());
  ValueRange inputs = round.getArguments().drop_front(firstArgument);
  return LaunchOp::create(b, kernel.getResultTypes(), kernel.getName(), inputs,
                          inputs.take_front(isScatter ? 1 : 0));
}

OwningOpRef<ModuleOp> tuning::createRound(ArrayRef<Request> requests) {
  OwningOpRef<ModuleOp> module =
      createModuleLike(requests.front().subject->kernel);
  auto b =
      ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
  auto round = func::FuncOp::create(b, "round", b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(round.addEntryBlock());
  DenseMap<Operation *, func::FuncOp> copies;
  SmallVector<Value> results;
  for (const Request &request : requests) {
    func::FuncOp &kernel = copies[request.subject->kernel];
    if (!kernel)
      kernel = addKernel(*module, request);
    llvm::append_range(results,
                       addLaunch(round, kernel, *request.subject).getResults());
  }
  func::ReturnOp::create(b, results);
  return module;
}

namespace {
class HarnessBuilder {
public:
  HarnessBuilder(func::FuncOp round, const Repetition &repetition,
                 ModuleOp module)
      : round(round), repetition(repetition),
        b(ImplicitLocOpBuilder::atBlockEnd(round.getLoc(), module.getBody())),
        mappings(repetition.copies) {}

  void run();

private:
  void declare();
  void addConvention();
  void addRound(int64_t number, const FrozenValues &frozen);

  func::FuncOp round, harness;
  const Repetition &repetition;
  ImplicitLocOpBuilder b;
  /// From the round's values, for each copy of the weights.
  std::vector<IRMapping> mappings;
};
} // namespace

void HarnessBuilder::declare() {
  SmallVector<Type> types;
  SmallVector<DictionaryAttr> attributes;
  auto symbols = round->getAttrOfType<ArrayAttr>(attr::kSymbols);
  for (unsigned symbol : llvm::seq<unsigned>(symbols ? symbols.size() : 0)) {
    types.push_back(b.getI64Type());
    attributes.push_back(b.getDictionaryAttr(b.getNamedAttr(
        attr::kValue,
        SizeAttr::get(b.getContext(), IndexExpr::symbol(symbol)))));
  }
  SmallVector<unsigned> firsts;
  for (auto [argument, type] : llvm::enumerate(round.getArgumentTypes())) {
    // A graph uses a static input where it is, and would copy any other.
    NamedAttrList own(round.getArgAttrDict(argument));
    own.set(attr::kStatic, b.getUnitAttr());
    firsts.push_back(types.size());
    types.append(repetition.countCopies(round, argument), type);
    attributes.resize(types.size(), own.getDictionary(b.getContext()));
  }
  harness = func::FuncOp::create(
      b, "harness", b.getFunctionType(types, round.getResultTypes()));
  harness.setAllArgAttrs(attributes);
  if (ArrayAttr results = round.getAllResultAttrs())
    harness.setAllResultAttrs(results);
  for (StringRef name : {attr::kSymbols, attr::kDelegates})
    if (Attribute value = round->getAttr(name))
      harness->setAttr(name, value);
  for (unsigned result : llvm::seq(round.getNumResults()))
    if (std::optional<unsigned> written = getWrittenArgument(round, result))
      markWrite(harness, result, firsts[*written]);
  b.setInsertionPointToStart(harness.addEntryBlock());
  for (auto [argument, first] : llvm::enumerate(firsts)) {
    size_t copies = repetition.countCopies(round, argument);
    for (auto [copy, mapping] : llvm::enumerate(mappings))
      mapping.map(round.getArgument(argument),
                  harness.getArgument(first + copy % copies));
  }
}

/// Every argument and result is passed as it is.
void HarnessBuilder::addConvention() {
  MLIRContext *context = b.getContext();
  SmallVector<ArgumentRuleAttr> arguments;
  for (auto [position, type] : llvm::enumerate(harness.getArgumentTypes()))
    arguments.push_back(ArgumentRuleAttr::get(
        context,
        isa<TensorType>(type) ? ArgumentKind::Tensor : ArgumentKind::Scalar,
        getOrigin(harness, position), position, {}));
  SmallVector<ResultRuleAttr> results;
  for (unsigned result : llvm::seq(harness.getNumResults())) {
    std::optional<unsigned> written = getWrittenArgument(harness, result);
    results.push_back(ResultRuleAttr::get(
        context, written ? ResultKind::Write : ResultKind::Computed,
        written.value_or(result), {}));
  }
  harness->setAttr(attr::kConvention,
                   ConventionAttr::get(context, arguments, results));
}

/// A launch overwrites what it gave in the round before. So it depends on that
/// one, as the launches of a model do.
void HarnessBuilder::addRound(int64_t number, const FrozenValues &frozen) {
  // This op is no step, but no launch is joined to one on its other side.
  ObjectOp::create(b, b.getUnitAttr());
  IRMapping &mapping = mappings[number % repetition.copies];
  const IRMapping &last =
      mappings[(number + repetition.copies - 1) % repetition.copies];
  for (Operation &op : round.front().without_terminator()) {
    bool isHoisted = op.getNumResults() && frozen.contains(op.getResult(0));
    if (isHoisted && number >= repetition.copies)
      continue;
    SmallVector<Value> targets;
    if (number && !isHoisted && isa<LaunchOp>(op))
      for (Value result : op.getResults())
        targets.push_back(last.lookup(result));
    Operation *copy = b.clone(op, mapping);
    // The copies of a weight have no paths by which a delegate could own them.
    copy->removeAttr(attr::kOwns);
    if (targets.empty())
      continue;
    auto launch = cast<LaunchOp>(copy);
    for (auto [before, after] :
         llvm::zip(llvm::to_vector(launch.getTargets()), targets))
      launch->replaceUsesOfWith(before, after);
    launch.getTargetsMutable().assign(targets);
  }
}

void HarnessBuilder::run() {
  SymbolTable symbols(round->getParentOp());
  SetVector<Operation *> callees;
  for (Operation &op : round.front()) {
    if (auto launch = dyn_cast<LaunchOp>(op))
      callees.insert(symbols.lookup(launch.getKernel()));
    else if (auto call = dyn_cast<func::CallOp>(op))
      callees.insert(symbols.lookup(call.getCallee()));
  }
  for (Operation *callee : callees)
    b.clone(*callee);
  declare();
  addConvention();
  FrozenValues frozen(round, &symbols);
  for (int64_t number : llvm::seq(repetition.rounds))
    addRound(number, frozen);
  b.clone(round.front().back(),
          mappings[(repetition.rounds - 1) % repetition.copies]);
}

OwningOpRef<ModuleOp> tuning::createHarness(func::FuncOp round,
                                            const Repetition &repetition) {
  OwningOpRef<ModuleOp> module = createModuleLike(round);
  HarnessBuilder(round, repetition, *module).run();
  return module;
}
