//===- OpRoles.cpp - The part that an op can play in a kernel -------------===//

#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace graft;
using linalg::GenericOp;

static bool isSupportedElement(Type type) {
  return isCastType(type) || (isa<ComplexType>(type) && getDTypeCode(type));
}

static bool isSupportedTensor(Type type) {
  return isSizedTensor(type) && isSupportedElement(getElementTypeOrSelf(type));
}

static bool changesSignedness(Operation *op) {
  auto type = dyn_cast<IntegerType>(op->getResult(0).getType());
  return type && isa<UnrealizedConversionCastOp>(op) &&
         op->getNumOperands() == 1 &&
         op->getOperand(0).getType().isInteger(type.getWidth());
}

/// Whether the emitters can evaluate every op of the body.
static bool hasSupportedBody(GenericOp generic) {
  return llvm::all_of(*generic.getBody(), [&](Operation &op) {
    bool isLocal = llvm::all_of(op.getOperands(), [&](Value operand) {
      return operand.getParentBlock() == generic.getBody() ||
             isSupportedTensor(operand.getType());
    });
    if (isa<linalg::YieldOp>(op))
      return isLocal;
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return isLocal && llvm::all_of(extract.getIndices(), [](Value index) {
               return index.getDefiningOp<CheckedIndexOp>();
             });
    // The emitters round to the nearest.
    if (auto narrowing = dyn_cast<arith::TruncFOp>(op);
        narrowing && narrowing.getRoundingmode())
      return false;
    return isLocal && op.getNumResults() == 1 &&
           (isSupportedElement(op.getResult(0).getType()) ||
            op.getResult(0).getType().isIndex()) &&
           (isa<linalg::IndexOp, SizeOp, CheckedIndexOp, complex::CreateOp,
                complex::ImOp, complex::ReOp>(op) ||
            changesSignedness(&op) ||
            isa<arith::ArithDialect, math::MathDialect>(op.getDialect()));
  });
}

/// Lanes and threads reduce apart, so the start must change nothing, and the
/// last op of the body alone may use the running value.
static bool isSplittableReduction(GenericOp generic) {
  auto fill = generic.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  BlockArgument running = generic.getBody()->getArguments().back();
  Operation *combiner =
      generic.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!fill || !combiner || !running.hasOneUse() ||
      combiner->getNumOperands() != 2 || combiner->getOperand(0) != running)
    return false;
  Attribute start;
  std::optional<TypedAttr> neutral =
      isa<arith::MaximumFOp, arith::MinimumFOp, arith::AddFOp, arith::MulFOp,
          arith::MaxSIOp, arith::MinSIOp, arith::AddIOp, arith::MulIOp,
          arith::AndIOp, arith::OrIOp>(combiner)
          ? arith::getNeutralElement(combiner)
          : std::nullopt;
  return neutral && matchPattern(fill.getInputs()[0], m_Constant(&start)) &&
         start == *neutral;
}

static bool isMatmul(GenericOp generic) {
  unsigned k = generic.getNumLoops() - 1;
  if (k < 2 || generic.getInputs().size() != 2 ||
      !llvm::hasNItems(*generic.getBody(), 3))
    return false;
  auto reads = [&](unsigned input, unsigned row, unsigned column) {
    auto loops = llvm::to_vector(llvm::seq(k - 2));
    loops.append({row, column});
    return generic.getIndexingMapsArray()[input] ==
           AffineMap::getMultiDimMapWithTargets(k + 1, loops,
                                                generic.getContext());
  };
  Block &body = *generic.getBody();
  auto product = dyn_cast<arith::MulFOp>(body.front());
  return reads(0, k - 2, k) && reads(1, k, k - 1) && product &&
         product.getLhs() == body.getArgument(0) &&
         product.getRhs() == body.getArgument(1) && product->hasOneUse() &&
         isa<arith::AddFOp>(*product->user_begin());
}

static Role getGenericRole(GenericOp generic) {
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  unsigned parallel = generic.getNumParallelLoops();
  if (generic.getNumResults() != 1 || generic.getNumReductionLoops() > 1 ||
      !llvm::all_of(generic.getOperandTypes(), isSupportedTensor) ||
      !llvm::all_of(maps, [](auto m) { return m.isProjectedPermutation(); }) ||
      maps.back().getResults() !=
          AffineMap::getMultiDimIdentityMap(parallel, generic.getContext())
              .getResults() ||
      !hasSupportedBody(generic))
    return Role::Unsupported;

  if (generic.getNumReductionLoops()) {
    if (!isSplittableReduction(generic) ||
        generic.getIteratorTypesArray().back() == utils::IteratorType::parallel)
      return Role::Unsupported;
    if (isMatmul(generic))
      return Role::Matmul;
    return maps.front().isIdentity() ? Role::RowReduction
                                     : Role::ColumnReduction;
  }
  Block &body = *generic.getBody();
  if (!body.getArguments().back().use_empty() ||
      !generic.getOutputs()[0].getDefiningOp<tensor::EmptyOp>())
    return Role::Unsupported;
  Operation &only = body.front();
  bool isExact =
      isa<arith::ExtFOp>(only) ||
      (isa<arith::SIToFPOp>(only) && only.getOperand(0).getType().isInteger(8));
  bool widens = llvm::hasNItems(body, 2) && isExact && isPointwise(generic);
  return widens || getReadTensors(generic).empty() ? Role::Trivial
                                                   : Role::Elementwise;
}

Role graft::getRole(Operation *op) {
  if (auto generic = dyn_cast<GenericOp>(op))
    return getGenericRole(generic);
  if (isa<MovementOpInterface>(op))
    return Role::View;
  if (isa<GroupedMatmulOp, IntegerMatmulOp>(op))
    return Role::Matmul;
  if (isa<PoolOp>(op))
    return Role::Pool;
  if (isa<ChannelsLastConvolutionOp>(op))
    return Role::Convolution;
  if (isa<AttentionOpInterface>(op))
    return Role::Attention;
  if (isa<ScatterOp>(op))
    return Role::Scatter;
  if (isa<ScanOp>(op))
    return Role::Scan;
  if (isa<ArgsortOp>(op))
    return Role::Sort;
  if (isa<func::CallOp, func::ReturnOp, LaunchOp, ObjectOp, IfOp, WhileOp,
          ForOp, YieldOp, CheckOp, ExpectOp, ReadSizeOp, BindSizesOp, AllocOp>(
          op))
    return Role::Boundary;
  if (!isa<SizeOp, arith::ConstantOp, arith::IndexCastOp, tensor::EmptyOp,
           linalg::FillOp>(op))
    return Role::Unsupported;
  bool isRead = llvm::any_of(op->getUses(), [](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    if (isa<TensorType>(use.get().getType()))
      return !user || !user.isDpsInit(&use);
    return isa<func::ReturnOp, func::CallOp>(use.getOwner()) &&
           !use.get().getDefiningOp<SizeOp>();
  });
  return isRead ? Role::Unsupported : Role::Support;
}

std::optional<Emitter> graft::getDemandedEmitter(Role role) {
  switch (role) {
  case Role::Matmul:
    return Emitter::Matmul;
  case Role::Convolution:
    return Emitter::Convolution;
  case Role::Attention:
    return Emitter::Attention;
  case Role::Scatter:
    return Emitter::Scatter;
  case Role::Scan:
    return Emitter::Scan;
  case Role::Sort:
    return Emitter::Sort;
  default:
    return std::nullopt;
  }
}

bool graft::takesEpilogue(Role role) {
  return role == Role::Matmul || role == Role::Convolution ||
         role == Role::Attention;
}

bool graft::selectsOne(Operation *op) {
  auto slice = dyn_cast_if_present<SliceOp>(op);
  auto sort = slice ? slice.getInput().getDefiningOp<ArgsortOp>() : nullptr;
  if (!sort || !sort->hasOneUse() || sort->getBlock() != op->getBlock())
    return false;
  Shape shape = getShape(sort.getType());
  return slice.getDim() + 1 == shape.size() &&
         getShape(slice.getType()).back() == 1 &&
         slice.getStart().getValue() == shape.back() - 1;
}

void graft::sinkScalars(Operation *function) {
  function->walk([](GenericOp generic) {
    OpBuilder builder = OpBuilder::atBlockBegin(generic.getBody());
    visitUsedValuesDefinedAbove(generic->getRegions(), [&](OpOperand *use) {
      Operation *source = use->get().getDefiningOp();
      if (isa_and_present<arith::ConstantOp, SizeOp>(source))
        use->set(builder.clone(*source)->getResult(0));
    });
  });
}

SmallVector<Value> graft::getReadTensors(Operation *op) {
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic)
    return op->getOperands();
  SmallVector<Value> tensors = generic.getInputs();
  for (auto extract : generic.getBody()->getOps<tensor::ExtractOp>())
    tensors.push_back(extract.getTensor());
  return tensors;
}

IndexExpr graft::getReducedExtent(Operation *op) {
  if (isa<GroupedMatmulOp, IntegerMatmulOp>(op))
    return getShape(op->getOperand(0)).back();
  auto generic = cast<GenericOp>(op);
  Value operand;
  unsigned dim = 0;
  (void)generic.mapIterationSpaceDimToOperandDim(generic.getNumLoops() - 1,
                                                 operand, dim);
  return getShape(operand)[dim];
}

bool graft::isPointwise(Operation *op) {
  auto generic = dyn_cast<GenericOp>(op);
  return generic && generic.getBody()->getOps<tensor::ExtractOp>().empty() &&
         llvm::all_of(generic.getIndexingMapsArray(),
                      [](AffineMap map) { return map.isIdentity(); });
}

bool graft::isCostly(Operation *op) {
  constexpr unsigned kManyOps = 64;
  auto generic = dyn_cast<GenericOp>(op);
  if (generic && llvm::hasNItemsOrMore(*generic.getBody(), kManyOps))
    return true;
  return generic && llvm::any_of(*generic.getBody(), [](Operation &scalar) {
           return isa<math::MathDialect>(scalar.getDialect()) &&
                  !isa<math::AbsFOp, math::RoundEvenOp>(scalar);
         });
}

bool graft::isRecomputed(Operation *op) {
  return op && op->hasAttr(attr::kRecompute) &&
         (op->hasTrait<trait::Pointwise>() ||
          (isPointwise(op) && !getReadTensors(op).empty()));
}

Shape graft::getResultIndex(Operation *op, ArrayRef<IndexExpr> index) {
  auto view = dyn_cast<InvertibleViewOpInterface>(op);
  return view ? view.getResultIndex(index) : Shape(index);
}

bool graft::isWidening(Operation *op) {
  if (auto cast = dyn_cast<CastOp>(op)) {
    Type from = cast.getInput().getType().getElementType();
    Type to = cast.getType().getElementType();
    return getComputeType(from) == to ||
           (from.isSignlessInteger(8) && (to.isF32() || to.isF64()));
  }
  return getRole(op) == Role::Trivial && !getReadTensors(op).empty();
}

bool graft::isStatistic(Operation *op) {
  return getRole(op) == Role::RowReduction &&
         IndexExpr::product(getShape(op->getResult(0))) == 1;
}

bool graft::repeatsVector(Operation *op) {
  constexpr int64_t kMaxBytes = 32 << 10;
  auto broadcast = dyn_cast<BroadcastOp>(op);
  RankedTensorType vector =
      broadcast ? broadcast.getInput().getType() : nullptr;
  if (!vector || !vector.hasStaticShape() || !vector.getRank())
    return false;
  int64_t length = vector.getShape().back();
  return length > 1 && length == vector.getNumElements() &&
         length * getElementBytes(vector.getElementType()) <= kMaxBytes;
}
