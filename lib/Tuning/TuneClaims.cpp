//===- TuneClaims.cpp - Choose between cuBLASLt and own kernels -----------===//

#include "Contest.h"
#include "graft/Codegen/Stages.h"
#include "graft/Delegates/NativeDelegate.h"
#include "graft/Delegates/Verdicts.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Tuning/Passes.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Pass/PassRegistry.h"

namespace graft {
#define GEN_PASS_DEF_TUNECLAIMS
#include "graft/Tuning/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// Any other delegate was asked for by the user, and keeps what it claims.
static constexpr StringLiteral kRival = "cublaslt";

/// The ops that the delegate can take, and of which nothing but its own guess
/// has decided so far.
static SmallVector<Operation *>
findOffered(func::FuncOp program, const GraftDelegateCompiler &compiler,
            const std::string &target) {
  NativeDelegate guessing(compiler, program);
  NativeDelegate measured(compiler, program, /*isMeasured=*/true);
  SmallVector<Operation *> offered;
  for (Block *block : getHostBlocks(program)) {
    for (Operation &op : *block) {
      Attribute verdict = getVerdict(&op, kRival);
      auto claim = op.getAttrOfType<StringAttr>(attr::kClaim);
      if (!verdict || !NativeDelegate::isTyped(&op) ||
          (claim && claim != kRival))
        continue;
      auto reason = dyn_cast<StringAttr>(verdict);
      if (guessing.claim(&op, target).value_or("") !=
              (reason ? reason.getValue() : "") ||
          measured.claim(&op, target))
        continue;
      if (isa<LinearOp, MatmulOp>(op) ||
          (op.getNumOperands() == 1 && isa_and_present<LinearOp, MatmulOp>(
                                           op.getOperand(0).getDefiningOp())))
        offered.push_back(&op);
    }
  }
  return offered;
}

/// An empty reason gives the ops to the delegate.
static void place(const Contest &contest, const std::string &reason) {
  for (const Excerpt &excerpt : contest.excerpts)
    for (Operation *op : excerpt.offered)
      decideClaim(op, kRival, reason);
}

/// The excerpt's ops, but for views and casts.
static std::string listOps(const Contest &contest) {
  SmallVector<StringRef> names;
  for (Operation &op :
       contest.excerpts.front().program.get().front().without_terminator())
    if (!isa<graft::ViewOpInterface, CastOp>(op))
      names.push_back(op.getName().stripDialect());
  return llvm::join(names, "+");
}

static void settle(const Contest &contest) {
  Location location = contest.excerpts.front().offered.front()->getLoc();
  auto name = [](StringRef text) {
    return remark::RemarkOpts::name(text).category("graft-tune-claims");
  };
  if (!contest.delegateFault.empty()) {
    emitWarning(location) << "'" << kRival
                          << "' could not be timed, so Graft compiles this "
                             "product: "
                          << contest.delegateFault;
    return place(contest, "it could not be timed");
  }
  auto ops = remark::metric("Ops", listOps(contest));
  auto uses = remark::metric("Uses", contest.excerpts.size());
  if (!contest.outcome) {
    remark::missed(location, name("NotMeasured"))
        << ops << uses << remark::reason("{0}", contest.obstacle);
    return;
  }
  const Outcome &outcome = *contest.outcome;
  std::string own = printTime(outcome.holderSeconds);
  std::string other = printTime(outcome.challengerSeconds);
  place(contest, outcome.isWon
                     ? ""
                     : "it took " + other + ", and Graft's kernels " + own);
  remark::analysis(location, name(outcome.isWon ? "Delegated" : "Kept"))
      << remark::metric("Graft", own) << remark::metric("Delegate", other)
      << ops << uses << remark::metric("Cached", contest.isCached);
}

namespace {
struct TuneClaims : graft::impl::TuneClaimsBase<TuneClaims> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes(ModuleOp::getOperationName());
    if (succeeded(parsePassPipeline(Referee::getPipeline(kCudaTarget, "sm_80"),
                                    passes)))
      passes.getDependentDialects(registry);
    GpuBench::getDependentDialects(registry);
  }

  void runOnOperation() override {
    Deadline deadline{seconds, {}};
    if (failed(checkRequest()) || failed(tune(deadline)))
      signalPassFailure();
    *spent = deadline.clock.getSeconds();
  }

  LogicalResult checkRequest();
  LogicalResult tune(const Deadline &deadline);

  SecondsSpent spent = std::make_shared<double>();
};
} // namespace

LogicalResult TuneClaims::checkRequest() {
  Location location = getOperation().getLoc();
  if (target != kCudaTarget && target != kSimulatorTarget)
    return emitError(location, "claims are tuned for cuda and cuda-sim, not "
                               "for '")
           << target.getValue() << "'";
  return checkTimeLimit(seconds, location);
}

LogicalResult TuneClaims::tune(const Deadline &deadline) {
  ModuleOp module = getOperation();
  DelegateAttr rival;
  std::vector<Excerpt> excerpts;
  for (func::FuncOp program : getPrograms(module)) {
    DelegateAttr delegate = findDelegate(program, kRival);
    // A least size for regions ties the claim of one product to others.
    if (!delegate || !delegate.getLibrary() || delegate.getMinSize() > 1)
      continue;
    auto compiler = NativeDelegate::load(delegate, program.getLoc());
    if (failed(compiler))
      return failure();
    rival = DelegateAttr::get(&getContext(), kRival, delegate.getLibrary(),
                              /*modules=*/{}, /*minSize=*/1, /*mutates=*/false,
                              /*released=*/{});
    llvm::move(cutExcerpts(program, findOffered(program, **compiler, target),
                           StringAttr::get(&getContext(), kRival)),
               std::back_inserter(excerpts));
  }
  if (excerpts.empty())
    return success();

  std::unique_ptr<GpuBench> bench = GpuBench::open(module, target, arch);
  if (!bench)
    return failure();
  const GraftDelegate *runtime = NativeDelegate::findRuntime(rival);
  if (!runtime || !runtime->available(runtime->user,
                                      bench->getMemory().getTensorDevice())) {
    emitWarning(module.getLoc())
        << "'" << kRival
        << "' cannot run here, so the size of a product decides who gets it";
    return success();
  }

  std::string machine =
      bench->describe() + " " + describeFile(NativeDelegate::findFile(rival));
  SmallVector<Contest, 0> contests;
  llvm::StringMap<size_t> numbers;
  for (Excerpt &excerpt : excerpts) {
    auto [known, isNew] = numbers.try_emplace(
        describeFunction(*excerpt.program), contests.size());
    if (isNew)
      contests.emplace_back(std::move(excerpt), machine);
    else
      contests[known->second].excerpts.push_back(std::move(excerpt));
  }
  Referee referee{*bench, rival, *runtime,
                  Referee::getPipeline(target, getArch(module, target, arch)),
                  deadline};
  if (failed(referee.decide(contests)))
    return failure();
  llvm::for_each(contests, settle);
  return success();
}

std::unique_ptr<Pass> graft::createTuneClaims(TuneClaimsOptions options,
                                              SecondsSpent spent) {
  auto pass = std::make_unique<TuneClaims>(std::move(options));
  pass->spent = std::move(spent);
  return pass;
}
