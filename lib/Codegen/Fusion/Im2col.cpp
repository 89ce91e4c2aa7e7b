//===- Im2col.cpp - A convolution as a GEMM over views --------------------===//

#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Conversion/Passes.h"

using namespace mlir;
using namespace graft;

bool graft::prefersDirect(ChannelsLastConvolutionOp op) {
  constexpr int64_t kFewColumns = 4;
  int64_t groups = op.getGroupsAttr().getInt();
  ArrayRef<int64_t> weight = op.getWeight().getType().getShape();
  return groups > 1 && weight[1] / groups < kFewColumns &&
         weight[0] <= kMaxUnblockedDepth;
}

Value graft::padInput(TensorBuilder &b, ChannelsLastConvolutionOp op) {
  Value padded = op.getInput();
  Value zero = b.full({}, getElementTypeOrSelf(padded), 0.0);
  for (auto [dim, width] : llvm::enumerate(op.getPadding()))
    padded = b.pad(padded, static_cast<int64_t>(dim) + 1, width, width, zero);
  return padded;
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
