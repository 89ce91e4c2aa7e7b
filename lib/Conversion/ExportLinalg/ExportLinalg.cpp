//===- ExportLinalg.cpp - Leave nothing but upstream's dialects -----------===//

#include "Export.h"
#include "graft/Conversion/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_EXPORTLINALG
#include "graft/Conversion/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::exporting;

/// No delegate is there to run a region or a claimed op.
static void dissolveDelegates(ModuleOp module) {
  module.walk([](Operation *op) {
    op->removeAttr(attr::kClaim);
    auto region = dyn_cast<DelegateOp>(op);
    if (!region)
      return;
    Block &body = region.getRegion().front();
    op->replaceAllUsesWith(body.back().getOperands());
    body.back().erase();
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           body.getOperations());
    op->erase();
  });
}

/// Says why an op cannot be exported, or nothing.
static StringRef findObstacle(Operation *op) {
  if (isa<AtenOp>(op)) {
    auto reason = op->getAttrOfType<StringAttr>(attr::kDeclined);
    return reason ? reason.getValue() : "only PyTorch can run it";
  }
  if (isa<IntegerMatmulOp, ChannelsLastConvolutionOp, BindSizesOp, AllocOp,
          LaunchOp>(op))
    return "it belongs to Graft's back end; export the IR as it was imported";
  if (isa<func::CallOp>(op))
    return "the function that it calls must be inlined first";
  auto attention = dyn_cast<AttentionOp>(op);
  if (attention &&
      (attention.getLogSum() ||
       (attention.getLogSumExp() && !attention.getLogSumExp().use_empty())))
    return "its log-sum-exp is used";
  return "";
}

static LogicalResult checkExportable(func::FuncOp function) {
  bool isExportable = true;
  function.walk([&](Operation *op) {
    StringRef obstacle = findObstacle(op);
    if (obstacle.empty())
      return;
    auto call = dyn_cast<AtenOp>(op);
    emitErrorInScope(op->getLoc())
        << "cannot export '"
        << (call ? call.getCallee() : op->getName().getStringRef())
        << "': " << obstacle;
    isExportable = false;
  });
  return success(isExportable && succeeded(verifyProgramBody(function)) &&
                 succeeded(verifySymbols(function)));
}

static Value buildTruth(Operation *before, Value condition) {
  ImplicitLocOpBuilder b(before->getLoc(), before);
  return tensor::ExtractOp::create(b, condition, ValueRange());
}

static void lowerYield(YieldOp yield) {
  ImplicitLocOpBuilder b(yield.getLoc(), yield);
  auto loop = dyn_cast<WhileOp>(yield->getParentOp());
  if (loop && yield->getParentRegion() == &loop.getTestRegion())
    scf::ConditionOp::create(b, buildTruth(yield, yield.getOperand(0)),
                             yield->getBlock()->getArguments());
  else
    scf::YieldOp::create(b, yield.getOperands());
  yield.erase();
}

/// Gives the round.
static Value lowerLoop(ForOp loop) {
  TensorBuilder b(loop);
  auto index = [&](const IndexExpr &size) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), buildSize(b, size));
  };
  Value first = index(0), count = index(loop.getCount().getValue());
  auto lowered = scf::ForOp::create(b, first, count, index(1), loop.getInits());
  lowered.getRegion().takeBody(loop.getRegion());
  loop.replaceAllUsesWith(lowered);
  loop.erase();
  return lowered.getBody()->insertArgument(0U, b.getIndexType(), b.getLoc());
}

static Value lowerRead(ReadSizeOp read) {
  ImplicitLocOpBuilder b(read.getLoc(), read);
  Value size = arith::IndexCastOp::create(
      b, b.getIndexType(),
      tensor::ExtractOp::create(b, read.getTensor(), ValueRange()));
  read.erase();
  return size;
}

static LateSymbols lowerControlFlow(func::FuncOp function) {
  LateSymbols late;
  function.walk([&](Operation *op) {
    if (auto loop = dyn_cast<ForOp>(op)) {
      unsigned symbol = loop.getSymbol();
      late[symbol] = lowerLoop(loop);
      return;
    }
    if (auto read = dyn_cast<ReadSizeOp>(op)) {
      unsigned symbol = read.getSymbol();
      late[symbol] = lowerRead(read);
      return;
    }
    if (auto yield = dyn_cast<YieldOp>(op))
      return lowerYield(yield);
    if (!isa<IfOp, WhileOp>(op))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Operation *lowered = nullptr;
    if (auto branch = dyn_cast<IfOp>(op))
      lowered = scf::IfOp::create(b, op->getResultTypes(),
                                  buildTruth(op, branch.getCondition()));
    else
      lowered =
          scf::WhileOp::create(b, op->getResultTypes(), op->getOperands());
    for (auto [to, from] : llvm::zip(lowered->getRegions(), op->getRegions()))
      to.takeBody(from);
    op->replaceAllUsesWith(lowered);
    op->erase();
  });
  return late;
}

static LogicalResult lowerBody(func::FuncOp function) {
  function.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op).Case<CheckOp, ExpectOp>([](auto check) {
      emitWarning(check.getLoc())
          << "the exported function does not make this check: "
          << check.getMessage();
      check.erase();
    });
  });
  for (auto step : {expandComposites, expandOrderings, lowerIndexing,
                    lowerWindows, lowerReductions, lowerViews})
    step(function);
  if (failed(convertToLinalg(function)))
    return failure();
  return lowerSizes(function, lowerControlFlow(function));
}

/// Rewrites the types, attributes and locations that upstream would not parse.
static void removeDialect(ModuleOp module) {
  module.walk([](Operation *op) {
    for (NamedAttribute each : llvm::to_vector(op->getDiscardableAttrs()))
      if (each.getName().strref().starts_with("graft."))
        op->removeAttr(each.getName());
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([](RankedTensorType type) -> Type {
    return RankedTensorType::get(type.getShape(), type.getElementType());
  });
  replacer.addReplacement([](IntegerType type) -> Type {
    return IntegerType::get(type.getContext(), type.getWidth());
  });
  replacer.addReplacement([](FusedLoc fused) -> std::optional<Attribute> {
    auto scope = dyn_cast_if_present<ModuleAttr>(fused.getMetadata());
    if (!scope)
      return std::nullopt;
    MLIRContext *context = fused.getContext();
    return NameLoc::get(
        StringAttr::get(context, scope.getPath().getValue().str()),
        FusedLoc::get(context, fused.getLocations()));
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/true,
                                        /*replaceTypes=*/true);
  module.walk([](Operation *op) {
    // Such a cast changed only the signedness.
    if (isa<UnrealizedConversionCastOp>(op) &&
        op->getOperandTypes() == op->getResultTypes())
      op->replaceAllUsesWith(op->getOperands());
    if (isa<UnrealizedConversionCastOp, ObjectOp>(op) && op->use_empty())
      op->erase();
  });
}

namespace {
struct ExportLinalg : graft::impl::ExportLinalgBase<ExportLinalg> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

  LogicalResult runPass(std::unique_ptr<Pass> pass) {
    OpPassManager passes(ModuleOp::getOperationName(),
                         OpPassManager::Nesting::Implicit);
    passes.addPass(std::move(pass));
    return runPipeline(passes, getOperation());
  }

  LogicalResult run(ModuleOp module) {
    if (state != "arguments" && state != "globals")
      return emitError(module.getLoc())
             << "state is '" << state << "', but must be arguments or globals";
    if (module->hasAttr(attr::kStage))
      return emitError(module.getLoc())
             << "cannot export kernels; export the IR as it was imported";
    if (failed(runPass(createMergePaths())) ||
        failed(runPass(createInlineDelegates())))
      return failure();
    dissolveDelegates(module);
    if (failed(runPass(
            createLegalizeAten({/*fallback=*/true, /*random=*/"native"}))))
      return failure();

    llvm::StringSet<> written;
    for (func::FuncOp function : getPrograms(module)) {
      if (failed(checkExportable(function)))
        return failure();
      BitVector arguments = getWrittenArguments(function);
      for (unsigned argument : arguments.set_bits())
        for (PathAttr path : getPaths(getOrigin(function, argument)))
          written.insert(path.getValue().str());
    }
    for (func::FuncOp function : getPrograms(module))
      if (failed(lowerBody(function)) ||
          failed(lowerSignature(function, written, state == "globals")))
        return failure();
    removeDialect(module);
    return runPass(createCSEPass());
  }
};
} // namespace
