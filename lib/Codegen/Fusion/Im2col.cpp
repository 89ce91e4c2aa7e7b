//===- Im2col.cpp - A convolution as a GEMM over views --------------------===//

#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Conversion/Passes.h"
#include "graft/Dialect/Graft/Transforms/Patches.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace graft;

bool graft::prefersDirect(ChannelsLastConvolutionOp op, bool forGpu) {
  int64_t depth = op.getWeight().getType().getDimSize(0);
  int64_t inputs = op.getGroupInputs(), outputs = op.getGroupOutputs();
  if (depth > kMaxUnblockedDepth)
    return false;
  // A shallow sum does not pay for transposing the input and the result.
  if (forGpu)
    return op.getGroups() > 1 &&
           (outputs < 4 ||
            (depth <= 512 && !getStoredForm(op.getInput()).hasContiguousRows));
  if (op.getGroups() > 1)
    return outputs <= 32;
  // Windows that overlap share their loads.
  return op.getWindow().back() > op.getStride().back() &&
         (inputs <= 4 || outputs <= 16);
}

Value graft::padInput(TensorBuilder &b, ChannelsLastConvolutionOp op) {
  Value padded = op.getInput();
  // It is widened last, so that an emitter sees the type in memory.
  if (Operation *cast = padded.getDefiningOp(); cast && isWidening(cast))
    padded = cast->getOperand(0);
  Value plain = padded;
  Value zero = b.full({}, getElementTypeOrSelf(padded), 0.0);
  for (auto [dim, before, after] :
       llvm::enumerate(op.getPadding(), op.getTrailingPadding()))
    padded = b.pad(padded, static_cast<int64_t>(dim) + 1, before, after, zero);
  return padded == plain
             ? op.getInput()
             : b.convert(padded, getElementTypeOrSelf(op.getInput()));
}

/// Takes a fixed width of zeros off one end of a concatenation's inputs.
static int64_t takeMargin(ValueRange &parts, size_t dim, bool atFront) {
  Value part = atFront ? parts.front() : parts.back();
  auto full = findSource(part, getAnyIndex(getShape(part)))
                  .tensor.getDefiningOp<FullOp>();
  std::optional<int64_t> width = getShape(part)[dim].getConstant();
  if (parts.size() == 1 || !full || !width ||
      !matchPattern(full.getValue(), m_AnyZeroFloat()))
    return 0;
  parts = atFront ? parts.drop_front() : parts.drop_back();
  return *width;
}

void graft::absorbPadding(ChannelsLastConvolutionOp op) {
  TensorBuilder b(op);
  SmallVector<int64_t> before(op.getPadding()), after(op.getTrailingPadding());
  // The input is `tensor`, permuted by `order`, but for the padding so far.
  Value tensor = op.getInput();
  auto order = llvm::to_vector(llvm::seq(getRank(tensor)));
  while (Operation *source = tensor.getDefiningOp()) {
    if (auto permute = dyn_cast<PermuteOp>(source))
      order = applyPermutation(permute.getOrder(), order);
    if (isa<PermuteOp, MaterializeOp>(source) ||
        (isa<CastOp>(source) && isWidening(source))) {
      tensor = source->getOperand(0);
      continue;
    }
    auto concat = dyn_cast<ConcatOp>(source);
    if (!concat)
      break;
    size_t dim = llvm::find(order, concat.getDim()) - order.begin();
    ValueRange parts = concat.getInputs();
    int64_t front = takeMargin(parts, concat.getDim(), /*atFront=*/true);
    int64_t back = takeMargin(parts, concat.getDim(), /*atFront=*/false);
    if (parts.size() > 1 || dim == 0 || dim + 1 == order.size())
      break;
    before[dim - 1] += front;
    after[dim - 1] += back;
    tensor = parts.front();
    op.getInputMutable().assign(
        b.convert(b.permute(tensor, order), op.getType().getElementType()));
  }
  op.setPadding(before);
  op.setPaddingAfterAttr(before == after ? nullptr
                                         : b.getDenseI64ArrayAttr(after));
}

Value graft::getPatches(TensorBuilder &b, ChannelsLastConvolutionOp op) {
  return getPatches(b, padInput(b, op), op.getWindow(), op.getStride(),
                    op.getDilation(), getShape(op.getType()),
                    op.getGroupsAttr().getInt());
}

void graft::lowerToGemm(func::FuncOp kernel) {
  auto op = *kernel.getOps<ChannelsLastConvolutionOp>().begin();
  TensorBuilder b(op);
  Value patches = getPatches(b, op), product;
  int64_t groups = op.getGroupsAttr().getInt();
  Shape weight = getShape(op.getWeight());
  if (groups == 1) {
    product =
        b.matmul(b.reshape(patches, ArrayRef(getShape(patches)).drop_front()),
                 op.getWeight());
  } else {
    Value filters = b.reshape(op.getWeight(),
                              {weight[0], groups, weight[1].floorDiv(groups)});
    product = b.transpose(b.matmul(patches, b.transpose(filters, 0, 1)), 0, 1);
  }
  op.replaceAllUsesWith(b.reshape(product, getShape(op.getType())));
  op.erase();
  std::ignore = convertToLinalg(kernel);
  kernel->setAttr(attr::kKernel,
                  EmitterAttr::get(kernel.getContext(), Emitter::Matmul));
}
