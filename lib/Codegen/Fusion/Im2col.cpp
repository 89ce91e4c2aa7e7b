//===- Im2col.cpp - A convolution as a GEMM over views --------------------===//

#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Conversion/Passes.h"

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
  Value zero = b.full({}, getElementTypeOrSelf(padded), 0.0);
  for (auto [dim, before, after] :
       llvm::enumerate(op.getPadding(), op.getTrailingPadding()))
    padded = b.pad(padded, static_cast<int64_t>(dim) + 1, before, after, zero);
  return padded;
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

/// Makes a dimension two: the offset within a window, and the window. Copies of
/// a line, laid end to end and cut into longer lines, each start a little
/// further in, so this takes views alone.
static Value slide(TensorBuilder &b, Value tensor, int64_t dim, int64_t size,
                   int64_t dilation, const IndexExpr &count, int64_t stride) {
  Shape shape = getShape(tensor);
  IndexExpr length = shape[dim];
  Value lines = b.unsqueeze(tensor, dim);
  if (size > 1) {
    Shape copies = getShape(lines);
    copies[dim] = size + 2;
    shape[dim] = length * (size + 2);
    lines = b.slice(b.reshape(b.broadcast(lines, copies), shape), dim, 0,
                    (length + dilation) * size);
    copies[dim] = size;
    copies[dim + 1] = length + dilation;
    lines = b.reshape(lines, copies);
  }
  return b.slice(lines, dim + 1, 0, count, stride);
}

Value graft::getPatches(TensorBuilder &b, ChannelsLastConvolutionOp op) {
  Shape result = getShape(op.getType());
  int64_t spatial = getRank(op) - 2, groups = op.getGroupsAttr().getInt();
  Value windows = padInput(b, op);
  SmallVector<int64_t> order{1 + 2 * spatial, 0};
  for (int64_t dim : llvm::seq(spatial)) {
    windows =
        slide(b, windows, 1 + 2 * dim, op.getWindow()[dim],
              op.getDilation()[dim], result[1 + dim], op.getStride()[dim]);
    order.insert(order.begin() + 2 + dim, 2 + 2 * dim);
    order.push_back(1 + 2 * dim);
  }
  order.push_back(2 + 2 * spatial);
  Shape grouped = getShape(windows);
  IndexExpr channels = grouped.pop_back_val();
  grouped.append({groups, channels.floorDiv(groups)});
  return b.reshape(b.permute(b.reshape(windows, grouped), order),
                   {groups, IndexExpr::product(ArrayRef(result).drop_back()),
                    getShape(op.getWeight())[0]});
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
