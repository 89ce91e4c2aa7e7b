//===- GpuEmitter.cpp - What the emitters of CUDA kernels share -----------===//

#include "GpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace graft;

/// 32-bit arithmetic is much cheaper, and serves if no index can outgrow it.
static Type chooseIndexType(const Kernel &kernel) {
  // The margin is for the threads of a last block that lie past the end.
  constexpr int64_t kLimit = int64_t{1} << 30;
  auto fits = [&](Type type, ArrayRef<IndexExpr> strides) {
    Shape shape = getShape(type);
    IndexExpr bound = IndexExpr::product(shape);
    for (auto [size, stride] : llvm::zip(shape, strides))
      bound = IndexExpr::max(bound, size * stride);
    return kernel.ranges.getMaximum(bound).value_or(kLimit) < kLimit;
  };
  func::FuncOp function = kernel.function;
  bool small = fits(kernel.result.getType(), getResultStrides(function, 0));
  for (BlockArgument argument : function.getArguments())
    small &= fits(argument.getType(),
                  getArgumentStrides(function, argument.getArgNumber()));
  for (Operation &op : function.front())
    for (Type type : op.getResultTypes())
      small &= !isSizedTensor(type) || fits(type, {});
  return IntegerType::get(function.getContext(), small ? 32 : 64);
}

GpuEmitter::GpuEmitter(const Kernel &kernel, gpu::GPUModuleOp module)
    : ElementEmitter(kernel, chooseIndexType(kernel), /*isGpu=*/true) {
  SmallVector<Type> parameters(kernel.getNumPointers(),
                               LLVM::LLVMPointerType::get(getContext()));
  parameters.append(kernel.symbols.size(), getI64Type());
  setInsertionPointToEnd(module.getBody());
  function = gpu::GPUFuncOp::create(*this, kernel.function.getName(),
                                    getFunctionType(parameters, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), getUnitAttr());
  setInsertionPointToStart(&function.front());
  setInsertionPoint(gpu::ReturnOp::create(*this));
  setParameters(function.getArguments());
}

std::pair<IndexExpr, IndexExpr> GpuEmitter::launch(const IndexExpr &blocks,
                                                   unsigned threads) {
  launchShape = {blocks, threads};
  function.setKnownBlockSize(ArrayRef{static_cast<int32_t>(threads), 1, 1});
  auto bindId = [&](Value id, const IndexExpr &extent) {
    return bind(arith::IndexCastOp::create(*this, indexType, id), extent);
  };
  IndexExpr block =
      bindId(gpu::BlockIdOp::create(*this, gpu::Dimension::x), blocks);
  return {block,
          bindId(gpu::ThreadIdOp::create(*this, gpu::Dimension::x), threads)};
}

Shape GpuEmitter::getPoint(const IndexExpr &number, ArrayRef<IndexExpr> space) {
  Shape point = delinearize(number, space);
  for (auto [position, extent] : llvm::zip(point, space))
    position = bind(index(position), extent);
  return point;
}

Memory GpuEmitter::allocateShared(Type element, int64_t count) {
  constexpr unsigned kAlignment = 16, kSharedSpace = 3;
  OpBuilder outside(function);
  auto array = LLVM::GlobalOp::create(
      outside, getLoc(),
      LLVM::LLVMArrayType::get(getI8Type(), count * getElementBytes(element)),
      /*isConstant=*/false, LLVM::Linkage::Internal,
      (function.getName() + "_shared" + Twine(sharedArrays++)).str(),
      Attribute(), kAlignment, kSharedSpace);
  return {LLVM::AddressOfOp::create(*this, array), element};
}

void GpuEmitter::barrier() { gpu::BarrierOp::create(*this); }

Value GpuEmitter::exchange(Value value, unsigned bits) {
  Type type = value.getType();
  auto shuffle = [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, static_cast<int32_t>(bits),
                                  kWarpSize, gpu::ShuffleMode::XOR)
        .getShuffleResult();
  };
  if (isa<IntegerType>(type) && type.getIntOrFloatBitWidth() < 32)
    return resize(shuffle(resize(value, getI32Type())), type);
  return shuffle(value);
}

unsigned GpuEmitter::getVectorWidth(Type element, const IndexExpr &extent) {
  unsigned width = 16 / std::max(4u, getElementBytes(element));
  while (!extent.isMultipleOf(width))
    width /= 2;
  return width;
}
