//===- ImportLinalg.cpp - Turn linalg on tensors into typed ops -----------===//
//
// Ops are replaced in order, so each meets operands whose sizes have names. If
// it needs two of the arguments' sizes to be one, the work starts over on a new
// copy of the function.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "graft/Conversion/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

namespace graft {
#define GEN_PASS_DEF_IMPORTLINALG
#include "graft/Conversion/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::importing;

/// Whether the op is upstream's, and more than a scalar for others to use.
static bool isForeign(Operation *op) {
  if (isa_and_present<GraftDialect, func::FuncDialect>(op->getDialect()))
    return false;
  if (isa<scf::YieldOp, scf::ConditionOp>(op))
    return true;
  return isa<cf::AssertOp, linalg::LinalgOp>(op) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

/// Whether a generic has something that only `convert-graft-to-linalg` gives.
static bool isLowered(linalg::GenericOp generic) {
  return generic->hasAttr(attr::kRecompute) ||
         llvm::any_of(generic.getBody()->getArgumentTypes(),
                      [](Type type) { return type.isUnsignedInteger(); }) ||
         llvm::any_of(*generic.getBody(), [](Operation &op) {
           return isa<SizeOp, CheckedIndexOp, UnrealizedConversionCastOp>(op) ||
                  llvm::any_of(op.getOperands(), [](Value operand) {
                    return operand.getDefiningOp<SizeOp>();
                  });
         });
}

/// The uses through which such generics get their `outs`, and reshapes their
/// sizes.
static DenseSet<OpOperand *> findKeptUses(func::FuncOp function) {
  DenseSet<OpOperand *> kept;
  function.walk(
      [&](tensor::ReshapeOp op) { kept.insert(&op.getShapeMutable()); });
  function.walk([&](linalg::GenericOp generic) {
    if (!isLowered(generic))
      return;
    for (OpOperand &init : generic.getDpsInitsMutable()) {
      kept.insert(&init);
      if (auto fill = init.get().getDefiningOp<linalg::FillOp>())
        kept.insert(fill.getDpsInitOperand(0));
    }
  });
  return kept;
}

static SmallVector<Operation *> findForeignOps(func::FuncOp function) {
  SmallVector<Operation *> found;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isForeign(op))
      return op == function || isa<ForOp, IfOp, WhileOp, DelegateOp>(op)
                 ? WalkResult::advance()
                 : WalkResult::skip();
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || !isLowered(generic))
      found.push_back(op);
    return isa<scf::IfOp, scf::WhileOp>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });
  return found;
}

/// An op of PyTorch's may be there only to bind a size.
static void eraseUnused(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (!isa<AtenOp, ForOp, IfOp, WhileOp, DelegateOp>(op) &&
        isOpTriviallyDead(op))
      op->erase();
  });
}

static bool checkTypes(Importer &b, Operation *op) {
  auto refuse = [&](Type type) {
    std::string text;
    llvm::raw_string_ostream(text) << type;
    b.refuse("it works on " + text);
    return false;
  };
  for (Type type :
       TypeRange(op->getOperands().drop_back(isa<tensor::ReshapeOp>(op))))
    if (isa<ShapedType>(type) &&
        !(isSizedTensor(type) && isElementType(getElementTypeOrSelf(type))))
      return refuse(type);
  for (Type type : op->getResultTypes())
    if (isa<UnrankedTensorType>(type) ||
        !(isElementType(getHeldType(type)) || isa<arith::ConstantOp>(op)))
      return refuse(type);
  return true;
}

static SmallVector<Value> importOp(Importer &b, Operation *op,
                                   Literals &literals) {
  if (!checkTypes(b, op))
    return {};
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    b.check(check.getArg(), check.getMsg());
    return {};
  }
  if (isa_and_present<scf::SCFDialect>(op->getDialect())) {
    importControlFlow(b, op);
    return {};
  }
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return importStructured(b, structured);
  if (auto literal = dyn_cast<arith::ConstantOp>(op))
    return {importLiteral(b, cast<ElementsAttr>(literal.getValue()), literals)};
  return {importTensorOp(b, op)};
}

/// Holds a new value to all that the type of the old one says of its sizes.
static void matchDeclaredSizes(Importer &b, Value old, Value fresh) {
  if (!isSizedTensor(fresh.getType())) {
    b.refuse("its result is too large");
    return;
  }
  Shape shape = getShape(fresh), declared = shape;
  for (auto [size, fixed] :
       llvm::zip(declared, cast<ShapedType>(old.getType()).getShape()))
    if (ShapedType::isStatic(fixed))
      size = fixed;
  b.unify(shape, isSizedTensor(old.getType()) ? getShape(old) : declared);
}

/// Also fails, with no diagnostic, once `sizes` is stale.
static LogicalResult importBody(func::FuncOp function, ArgumentSizes &sizes,
                                Literals &literals) {
  DenseSet<OpOperand *> keptUses = findKeptUses(function);
  auto isReplaced = [&](OpOperand &use) { return !keptUses.contains(&use); };
  for (Operation *op : findForeignOps(function)) {
    if (!op->use_empty() && llvm::none_of(op->getUses(), isReplaced))
      continue;
    Importer b(op, sizes);
    SmallVector<Value> values = importOp(b, op, literals);
    for (auto [old, fresh] : llvm::zip(op->getResults(), values))
      if (fresh)
        matchDeclaredSizes(b, old, fresh);
    if (sizes.isStale())
      return failure();
    if (!b.reason.empty())
      return emitErrorInScope(op->getLoc())
             << "no kernel can be made of this '" << op->getName()
             << "': " << b.reason;
    for (auto [old, fresh] : llvm::zip(op->getResults(), values))
      if (fresh)
        old.replaceUsesWithIf(fresh, isReplaced);
    if (op->use_empty())
      op->erase();
  }
  auto result = cast<func::ReturnOp>(function.front().back());
  Importer b(result, sizes);
  for (OpOperand &given : result->getOpOperands())
    if (std::optional<IndexExpr> size = b.findSize(given.get()))
      given.set(SizeOp::create(b, SizeAttr::get(b.getContext(), *size)));
  function.setType(FunctionType::get(function.getContext(),
                                     function.front().getArgumentTypes(),
                                     result.getOperandTypes()));
  eraseUnused(function);
  return success();
}

/// Upstream's canonicalizations write sizes and indices as affine maps.
static void expandAffineMaps(func::FuncOp function) {
  function.walk([](affine::AffineApplyOp op) {
    IRRewriter rewriter(op);
    if (auto values = affine::expandAffineMap(rewriter, op.getLoc(),
                                              op.getMap(), op.getOperands()))
      rewriter.replaceOp(op, *values);
  });
}

static LogicalResult importProgram(func::FuncOp function, Literals &literals) {
  if (findForeignOps(function).empty())
    return importOrigins(function);
  if (failed(verifyProgramBody(function)))
    return failure();
  expandAffineMaps(function);
  eraseUnused(function);
  ArgumentSizes sizes(function);
  do {
    OwningOpRef<func::FuncOp> copy = function.clone();
    sizes.apply(*copy);
    if (succeeded(importBody(*copy, sizes, literals))) {
      function.getBody().takeBody(copy->getBody());
      function->setAttrs((*copy)->getAttrDictionary());
      return importOrigins(function);
    }
  } while (sizes.isStale());
  return failure();
}

namespace {
struct ImportLinalg : graft::impl::ImportLinalgBase<ImportLinalg> {
  void runOnOperation() override {
    Literals literals;
    for (func::FuncOp function : getPrograms(getOperation()))
      if (!isPrepared(function) && failed(importProgram(function, literals)))
        return signalPassFailure();
  }
};
} // namespace
