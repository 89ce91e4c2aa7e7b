//===- GpuEmitter.cpp - What the emitters of CUDA kernels share -----------===//

#include "GpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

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
  bool small = true;
  for (auto [position, type] : llvm::enumerate(function.getResultTypes()))
    small &= fits(type, getResultStrides(function, position));
  for (BlockArgument argument : function.getArguments())
    small &= fits(argument.getType(),
                  getArgumentStrides(function, argument.getArgNumber()));
  for (Operation &op : function.front())
    for (Type type : op.getResultTypes())
      small &= !isSizedTensor(type) || fits(type, {});
  return IntegerType::get(function.getContext(), small ? 32 : 64);
}

GpuEmitter::GpuEmitter(const Kernel &kernel, const Gpu &hardware,
                       gpu::GPUModuleOp module, BitVector settled)
    : ElementEmitter(kernel, chooseIndexType(kernel), /*isGpu=*/true),
      hardware(hardware), settled(std::move(settled)) {
  // `ld.global.nc` may move ahead of the wait for the kernel before.
  if (hardware.overlapsLaunches())
    readOnly.reset();
  readOnly |= this->settled;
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

void GpuEmitter::finish() {
  if (!hardware.overlapsLaunches())
    return;
  Block &body = function.front();
  Operation *first = &body.back();
  for (BlockArgument pointer : body.getArguments()) {
    unsigned number = pointer.getArgNumber();
    if (!isa<LLVM::LLVMPointerType>(pointer.getType()) ||
        (number < settled.size() && settled[number]))
      continue;
    for (Operation *user : pointer.getUsers())
      if (Operation *outer = body.findAncestorOpInBlock(*user);
          outer->isBeforeInBlock(first))
        first = outer;
  }
  setInsertionPoint(first);
  NVVM::GriddepcontrolOp::create(*this, NVVM::GridDepActionKind::wait);
  // Any sooner, and a whole graph's kernels would crowd in to wait.
  NVVM::GriddepcontrolOp::create(*this,
                                 NVVM::GridDepActionKind::launch_dependents);
  launchShape.overlaps = true;
}

bool GpuEmitter::canReadEarly(Value tensor) const {
  auto argument = dyn_cast<BlockArgument>(
      findSource(tensor, getAnyIndex(getShape(tensor))).tensor);
  return hardware.overlapsLaunches() && argument &&
         settled[argument.getArgNumber()];
}

Value GpuEmitter::addPointer() {
  (void)function.insertArgument(function.getNumArguments(),
                                LLVM::LLVMPointerType::get(getContext()), {},
                                getLoc());
  return function.getArguments().back();
}

IndexExpr GpuEmitter::launch(const IndexExpr &blocks, unsigned threads) {
  launchShape = {blocks, threads};
  function.setKnownBlockSize(ArrayRef{static_cast<int32_t>(threads), 1, 1});
  auto bindId = [&](Value id, const IndexExpr &extent) {
    return bind(arith::IndexCastOp::create(*this, indexType, id), extent);
  };
  thread = bindId(gpu::ThreadIdOp::create(*this, gpu::Dimension::x), threads);
  return bindId(gpu::BlockIdOp::create(*this, gpu::Dimension::x), blocks);
}

Shape GpuEmitter::getPoint(const IndexExpr &number, ArrayRef<IndexExpr> space) {
  Shape point = delinearize(number, space);
  for (auto [position, extent] : llvm::zip(point, space))
    position = bind(index(position), extent);
  return point;
}

void GpuEmitter::forEachPoint(ArrayRef<IndexExpr> space,
                              function_ref<void(const Shape &)> body) {
  IndexExpr count = IndexExpr::product(space);
  forEach(count.ceilDiv(launchShape.threads), [&](const IndexExpr &round) {
    IndexExpr number = round * launchShape.threads + thread;
    when(isBelow(number, count),
         [&] { body(getPoint(bind(index(number), count), space)); });
  });
}

/// All of it is dynamic, so that a block may have more than 48 KiB and the
/// kernels of a batch need no more than the largest.
Memory GpuEmitter::allocateShared(Type element, int64_t count) {
  constexpr unsigned kSharedSpace = 3;
  // No kernel has a dollar in its name.
  constexpr StringLiteral kName = "shared$";
  auto module = function->getParentOfType<gpu::GPUModuleOp>();
  auto array = dyn_cast<LLVM::GlobalOp>(module.getBody()->front());
  if (!array) {
    OpBuilder outside = OpBuilder::atBlockBegin(module.getBody());
    array = LLVM::GlobalOp::create(
        outside, module.getLoc(), LLVM::LLVMArrayType::get(getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, kName, Attribute(),
        kVectorBytes, kSharedSpace);
  }
  Value start = getAddress(
      {LLVM::AddressOfOp::create(*this, array), getI8Type()}, sharedEnd);
  sharedEnd += static_cast<int64_t>(
      llvm::alignTo(count * getElementBytes(element), kVectorBytes));
  launchShape.sharedBytes =
      std::max<int64_t>(launchShape.sharedBytes, sharedEnd);
  return {start, element};
}

void GpuEmitter::releaseShared() {
  barrier();
  sharedEnd = 0;
}

void GpuEmitter::barrier() { gpu::BarrierOp::create(*this); }

Value GpuEmitter::exchange(Value value, unsigned bits) {
  Type type = value.getType();
  if (isa<VectorType>(type)) {
    Values lanes;
    for (unsigned lane : llvm::seq(getLaneCount(value)))
      lanes.push_back(
          exchange(vector::ExtractOp::create(*this, value, lane), bits));
    return vector::FromElementsOp::create(*this, type, lanes);
  }
  auto shuffle = [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, static_cast<int32_t>(bits),
                                  kWarpSize, gpu::ShuffleMode::XOR)
        .getShuffleResult();
  };
  if (isa<IntegerType>(type) && type.getIntOrFloatBitWidth() < 32)
    return resize(shuffle(resize(value, getI32Type())), type);
  return shuffle(value);
}

Value GpuEmitter::select(Value condition, Value value, Value otherwise) {
  return condition ? apply<arith::SelectOp>({condition, value, otherwise})
                   : value;
}

unsigned graft::fitWidth(int64_t width, const IndexExpr &extent) {
  while (!extent.isMultipleOf(width))
    width /= 2;
  return width;
}

unsigned graft::getVectorWidth(Type element, const IndexExpr &extent) {
  return fitWidth(kVectorBytes / std::max(2u, getElementBytes(element)),
                  extent);
}
