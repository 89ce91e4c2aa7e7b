//===- JoinedKernels.cpp - One kernel that runs several -------------------===//

#include "JoinedKernels.h"
#include "GpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace graft;

/// Leaves the builder inside it.
static gpu::GPUFuncOp declare(ImplicitLocOpBuilder &b, StringRef prefix,
                              ArrayRef<gpu::GPUFuncOp> members) {
  SmallVector<Type> types;
  for (gpu::GPUFuncOp member : members) {
    llvm::append_range(types, member.getArgumentTypes());
    types.push_back(b.getI64Type());
  }
  gpu::GPUFuncOp first = members.front();
  auto joined = gpu::GPUFuncOp::create(b, (prefix + first.getName()).str(),
                                       b.getFunctionType(types, {}));
  joined->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  b.setInsertionPointToStart(&joined.front());
  return joined;
}

gpu::GPUFuncOp graft::buildBatch(ArrayRef<gpu::GPUFuncOp> members) {
  gpu::GPUFuncOp first = members.front();
  ImplicitLocOpBuilder b(first.getLoc(), first);
  gpu::GPUFuncOp batch = declare(b, "batch_", members);
  batch.setKnownBlockSizeAttr(first.getKnownBlockSizeAttr());

  // For each kernel: whether this block is its, the block's number there, and
  // the parameters.
  llvm::MapVector<gpu::GPUFuncOp, SmallVector<Value>> choices;
  Value block = arith::IndexCastOp::create(
      b, b.getI32Type(), gpu::BlockIdOp::create(b, gpu::Dimension::x));
  ValueRange rest = batch.getArguments();
  for (gpu::GPUFuncOp member : members) {
    unsigned count = member.getNumArguments();
    Value blocks = arith::TruncIOp::create(b, b.getI32Type(), rest[count]);
    Value isOwn =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, block, blocks);
    SmallVector<Value> own{isOwn, block};
    llvm::append_range(own, rest.take_front(count));
    auto [known, isNew] = choices.insert({member, own});
    if (!isNew)
      for (auto [chosen, value] : llvm::zip(known->second, own))
        chosen = arith::SelectOp::create(b, isOwn, value, chosen);
    block = arith::SubIOp::create(b, block, blocks);
    rest = rest.drop_front(count + 1);
  }

  for (auto &[member, choice] : choices) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(scf::IfOp::create(b, choice[0]).thenBlock());
    IRMapping mapping;
    mapping.map(member.getArguments(), ArrayRef(choice).drop_front(2));
    for (Operation &op : member.front().without_terminator()) {
      if (isa<gpu::BlockIdOp>(op))
        mapping.map(op.getResult(0), arith::IndexCastUIOp::create(
                                         b, b.getIndexType(), choice[1]));
      else
        b.clone(op, mapping);
    }
  }
  gpu::ReturnOp::create(b);
  return batch;
}

bool graft::hasBarrier(gpu::GPUFuncOp kernel) {
  return kernel.walk([](gpu::BarrierOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Copies a member's code for the thread of that number in its whole grid.
static void addThread(ImplicitLocOpBuilder &b, gpu::GPUFuncOp member,
                      ValueRange parameters, Value number, Value threads) {
  IRMapping mapping;
  mapping.map(member.getArguments(), parameters);
  for (Operation &op : member.front().without_terminator()) {
    if (isa<gpu::BlockIdOp, gpu::ThreadIdOp>(op)) {
      Value id = isa<gpu::BlockIdOp>(op)
                     ? Value(arith::DivUIOp::create(b, number, threads))
                     : arith::RemUIOp::create(b, number, threads);
      mapping.map(op.getResult(0),
                  arith::IndexCastUIOp::create(b, b.getIndexType(), id));
    } else if (!isa<NVVM::GriddepcontrolOp>(op)) {
      // What it reads may have been written in this very launch.
      b.clone(op, mapping)->walk([](LLVM::LoadOp load) {
        load.setInvariant(false);
      });
    }
  }
}

gpu::GPUFuncOp graft::buildChain(ArrayRef<gpu::GPUFuncOp> members,
                                 ArrayRef<bool> waits) {
  gpu::GPUFuncOp first = members.front();
  ImplicitLocOpBuilder b(first.getLoc(), first);
  gpu::GPUFuncOp chain = declare(b, "chain_", members);
  chain.setKnownBlockSize(ArrayRef{static_cast<int32_t>(kChainThreads), 1, 1});
  for (auto control : first.getOps<NVVM::GriddepcontrolOp>())
    b.clone(*control);
  auto integer = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 32);
  };
  Value own = arith::IndexCastOp::create(
      b, b.getI32Type(), gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  Value size = integer(kChainThreads), start = own;
  ValueRange rest = chain.getArguments();
  for (auto [each, waitsForOthers] : llvm::zip_equal(members, waits)) {
    gpu::GPUFuncOp member = each;
    unsigned count = member.getNumArguments();
    if (waitsForOthers)
      gpu::BarrierOp::create(b);
    Value threads = integer(member.getKnownBlockSizeAttr()[0]);
    Value total = arith::MulIOp::create(
        b, arith::TruncIOp::create(b, b.getI32Type(), rest[count]), threads);
    bool synchronizes = hasBarrier(member);
    auto loop = scf::ForOp::create(b, synchronizes ? own : start, total, size);
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(loop.getBody());
      // Whoever had the shared memory last is then done with it.
      if (synchronizes)
        gpu::BarrierOp::create(b);
      addThread(b, member, rest.take_front(count), loop.getInductionVar(),
                threads);
    }
    // The next member starts with the warps that this one has left idle.
    start =
        arith::RemUIOp::create(b, arith::SubIOp::create(b, start, total), size);
    rest = rest.drop_front(count + 1);
  }
  gpu::ReturnOp::create(b);
  return chain;
}
