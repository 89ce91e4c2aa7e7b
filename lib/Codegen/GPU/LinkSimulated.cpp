//===- LinkSimulated.cpp - Compile device code for the simulator ----------===//

#include "../CPU/Processor.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Simulator/Hooks.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Analysis/MemoryLocation.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/TargetParser/Host.h"

namespace graft {
#define GEN_PASS_DEF_LINKSIMULATED
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace llvm;
using graft::sim::Hooks;
using graft::sim::WarpOp;

static constexpr unsigned kSharedSpace = 3;

namespace {
/// Changes device LLVM IR so that it runs on the host, one thread per call.
class Retargeter {
public:
  explicit Retargeter(Module &module);
  Error run();

private:
  Value *callHook(size_t offset, Type *result, ArrayRef<Value *> arguments);
  Value *replaceIntrinsic(CallInst &call);
  Value *replaceLibraryCall(CallInst &call, StringRef name);
  Value *callWarpOp(WarpOp op, ArrayRef<Value *> operands, Type *result);
  Value *loadMatrices(WarpOp op, CallInst &call);
  Value *copyAsync(CallInst &call, unsigned bytes);
  Value *addDot(Value *inputs, Value *weights, Value *sum);
  Value *roundToTf32(Value *number);
  Value *roundToBFloat(Value *number);
  void checkAccess(Instruction &access);
  Error rewrite(Function &kernel);
  void addEntryPoint(Function &kernel);

  Module &module;
  IRBuilder<> builder;
  GlobalVariable *hooks, *shared = nullptr;
  /// Where the current kernel passes the operands of warp ops.
  AllocaInst *words = nullptr;
};
} // namespace

Retargeter::Retargeter(Module &module)
    : module(module), builder(module.getContext()) {
  Type *table = ArrayType::get(builder.getPtrTy(), graft::sim::kHookCapacity);
  hooks = cast<GlobalVariable>(
      module.getOrInsertGlobal(graft::sim::kHooksSymbol, table));
  hooks->setInitializer(Constant::getNullValue(table));
  hooks->setVisibility(GlobalValue::ProtectedVisibility);
}

Value *Retargeter::callHook(size_t offset, Type *result,
                            ArrayRef<Value *> arguments) {
  Value *hook =
      builder.CreateLoad(builder.getPtrTy(),
                         builder.CreatePtrAdd(hooks, builder.getInt64(offset)));
  SmallVector<Type *> types =
      map_to_vector(arguments, [](Value *value) { return value->getType(); });
  return builder.CreateCall(FunctionType::get(result, types, false), hook,
                            arguments);
}

Value *Retargeter::callWarpOp(WarpOp op, ArrayRef<Value *> operands,
                              Type *result) {
  Type *word = builder.getInt32Ty();
  for (auto [position, operand] : enumerate(operands))
    builder.CreateAlignedStore(
        operand, builder.CreateConstGEP1_32(word, words, position), Align(4));
  callHook(offsetof(Hooks, runWarpOp), builder.getVoidTy(),
           {builder.getInt32(static_cast<uint32_t>(op)), words});
  return builder.CreateLoad(result, words);
}

Value *Retargeter::loadMatrices(WarpOp op, CallInst &call) {
  LoadInst *row =
      builder.CreateAlignedLoad(FixedVectorType::get(builder.getInt32Ty(), 4),
                                call.getArgOperand(0), Align(16));
  builder.SetInsertPoint(row);
  checkAccess(*row);
  builder.SetInsertPoint(&call);
  return callWarpOp(op, row, call.getType());
}

Value *Retargeter::copyAsync(CallInst &call, unsigned bytes) {
  Value *size = builder.getInt32(bytes);
  return callHook(offsetof(Hooks, copyAsync), builder.getVoidTy(),
                  {call.getArgOperand(0), call.getArgOperand(1), size,
                   call.arg_size() > 2 ? call.getArgOperand(2) : size});
}

/// `dp4a` of signed and unsigned bytes.
Value *Retargeter::addDot(Value *inputs, Value *weights, Value *sum) {
  auto widen = [&](Value *word, bool isSigned) {
    return builder.CreateIntCast(
        builder.CreateBitCast(word,
                              FixedVectorType::get(builder.getInt8Ty(), 4)),
        FixedVectorType::get(builder.getInt32Ty(), 4), isSigned);
  };
  Value *left = widen(inputs, true), *right = widen(weights, false);
  return builder.CreateAdd(
      sum, builder.CreateAddReduce(builder.CreateMul(left, right)));
}

/// To the nearest, with ties away from zero.
Value *Retargeter::roundToTf32(Value *number) {
  Value *bits = builder.CreateBitCast(number, builder.getInt32Ty());
  bits = builder.CreateAnd(builder.CreateAdd(bits, builder.getInt32(0x1000)),
                           ~0x1fffU);
  return builder.CreateSelect(builder.CreateFCmpUNO(number, number),
                              builder.getInt32(0x7fffe000), bits);
}

/// For the host, LLVM would call a library that kernels are not linked with.
Value *Retargeter::roundToBFloat(Value *number) {
  Type *type = number->getType(),
       *whole = type->getWithNewType(builder.getInt32Ty());
  Value *bits = builder.CreateBitCast(number, whole);
  Value *odd = builder.CreateAnd(builder.CreateLShr(bits, 16), 1);
  bits = builder.CreateAdd(builder.CreateAdd(bits, odd),
                           ConstantInt::get(whole, 0x7fff));
  bits = builder.CreateSelect(builder.CreateFCmpUNO(number, number),
                              ConstantInt::get(whole, 0x7fff),
                              builder.CreateLShr(bits, 16));
  return builder.CreateBitCast(
      builder.CreateTrunc(bits, type->getWithNewType(builder.getInt16Ty())),
      type->getWithNewType(builder.getBFloatTy()));
}

Value *Retargeter::replaceIntrinsic(CallInst &call) {
  Type *word = builder.getInt32Ty();
  SmallVector<Value *> arguments(call.args());
  switch (call.getIntrinsicID()) {
  case Intrinsic::nvvm_read_ptx_sreg_tid_x:
    return callHook(offsetof(Hooks, getThread), word, {});
  case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
    return callHook(offsetof(Hooks, getBlock), word, {});
  case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
    return callHook(offsetof(Hooks, barrier), builder.getVoidTy(), {});
  case Intrinsic::nvvm_shfl_sync_bfly_f32:
  case Intrinsic::nvvm_shfl_sync_bfly_i32:
    arguments[1] = builder.CreateBitCast(arguments[1], word);
    return builder.CreateBitCast(
        callHook(offsetof(Hooks, exchange), word, arguments), call.getType());
  case Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16:
    return loadMatrices(WarpOp::LoadMatrices, call);
  case Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16:
    return loadMatrices(WarpOp::LoadTransposed, call);
  case Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32:
    return callWarpOp(WarpOp::MultiplyF16, arguments, call.getType());
  case Intrinsic::nvvm_mma_m16n8k16_row_col_bf16:
    return callWarpOp(WarpOp::MultiplyBF16, arguments, call.getType());
  case Intrinsic::nvvm_mma_m16n8k8_row_col_tf32:
    return callWarpOp(WarpOp::MultiplyTF32, arguments, call.getType());
  case Intrinsic::nvvm_mma_m16n8k32_row_col_s8_u8:
    return callWarpOp(WarpOp::MultiplyBytes, arguments, call.getType());
  case Intrinsic::nvvm_idp4a_s_u:
    return addDot(arguments[0], arguments[1], arguments[2]);
  case Intrinsic::nvvm_f2tf32_rna:
    return roundToTf32(arguments[0]);
  case Intrinsic::nvvm_cp_async_ca_shared_global_4:
  case Intrinsic::nvvm_cp_async_ca_shared_global_4_s:
    return copyAsync(call, 4);
  case Intrinsic::nvvm_cp_async_ca_shared_global_8:
  case Intrinsic::nvvm_cp_async_ca_shared_global_8_s:
    return copyAsync(call, 8);
  case Intrinsic::nvvm_cp_async_cg_shared_global_16:
  case Intrinsic::nvvm_cp_async_cg_shared_global_16_s:
    return copyAsync(call, 16);
  case Intrinsic::nvvm_cp_async_commit_group:
    return callHook(offsetof(Hooks, commitCopies), builder.getVoidTy(), {});
  case Intrinsic::nvvm_cp_async_wait_group:
    return callHook(offsetof(Hooks, waitForCopies), builder.getVoidTy(),
                    arguments);
  case Intrinsic::nvvm_griddepcontrol_wait:
    return callHook(offsetof(Hooks, waitForEarlier), builder.getVoidTy(), {});
  case Intrinsic::nvvm_griddepcontrol_launch_dependents:
    return callHook(offsetof(Hooks, startLater), builder.getVoidTy(), {});
  default:
    return nullptr;
  }
}

/// libdevice names its functions as libm does, but for a few.
Value *Retargeter::replaceLibraryCall(CallInst &call, StringRef name) {
  SmallVector<Value *> arguments(call.args());
  if (name.starts_with("rsqrt"))
    return builder.CreateFDiv(
        ConstantFP::get(call.getType(), 1),
        builder.CreateUnaryIntrinsic(Intrinsic::sqrt, arguments[0]));
  return builder.CreateCall(
      module.getOrInsertFunction(name, call.getFunctionType()), arguments);
}

void Retargeter::checkAccess(Instruction &access) {
  MemoryLocation place = MemoryLocation::get(&access);
  auto *address = const_cast<Value *>(place.Ptr);
  uint32_t flags = isa<LoadInst>(access) ? 0 : graft::sim::kAccessWrites;
  if (address->getType()->getPointerAddressSpace() == kSharedSpace)
    flags |= graft::sim::kAccessShared;
  flags |= access.isAtomic() || access.isVolatile() ? graft::sim::kAccessStrong
                                                    : graft::sim::kAccessWeak;
  if (access.hasMetadata(LLVMContext::MD_invariant_load))
    flags |= graft::sim::kAccessInvariant;
  uint64_t bytes = place.Size.getValue();
  uint64_t alignment =
      access.isAtomic() ? bytes : getLoadStoreAlignment(&access).value();
  callHook(offsetof(Hooks, access), builder.getVoidTy(),
           {address, builder.getInt32(bytes), builder.getInt32(alignment),
            builder.getInt32(flags)});
  if (access.isAtomic())
    setAtomicSyncScopeID(&access, SyncScope::System);
  // An invariant load could be moved ahead of its check.
  access.setMetadata(LLVMContext::MD_invariant_load, nullptr);
}

Error Retargeter::rewrite(Function &kernel) {
  builder.SetInsertPointPastAllocas(&kernel);
  words = builder.CreateAlloca(
      ArrayType::get(builder.getInt32Ty(), graft::sim::kWarpOpWords));
  for (Instruction *instruction :
       to_vector(make_pointer_range(instructions(kernel)))) {
    builder.SetInsertPoint(instruction);
    if (isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction))
      checkAccess(*instruction);
    if (isa<FenceInst>(instruction)) {
      callHook(offsetof(Hooks, fence), builder.getVoidTy(), {});
      instruction->eraseFromParent();
      continue;
    }
    if (isa<FPTruncInst>(instruction) &&
        instruction->getType()->getScalarType()->isBFloatTy())
      instruction->replaceAllUsesWith(
          roundToBFloat(instruction->getOperand(0)));
    auto *call = dyn_cast<CallInst>(instruction);
    StringRef name = call ? call->getCalledOperand()->getName() : "";
    bool isLibrary = name.consume_front("__nv_");
    if (!isLibrary && !name.starts_with("llvm.nvvm."))
      continue;
    Value *replacement =
        isLibrary ? replaceLibraryCall(*call, name) : replaceIntrinsic(*call);
    if (!replacement)
      return createStringError("the simulator lacks " + name);
    call->replaceAllUsesWith(replacement);
    call->eraseFromParent();
  }
  return Error::success();
}

/// Gives the kernel's name to a function that takes its parameters as
/// `cuLaunchKernelEx` passes them.
void Retargeter::addEntryPoint(Function &kernel) {
  Type *pointer = builder.getPtrTy();
  Function *entry =
      Function::Create(FunctionType::get(builder.getVoidTy(), pointer, false),
                       GlobalValue::ExternalLinkage, "", module);
  entry->takeName(&kernel);
  kernel.setCallingConv(CallingConv::C);
  kernel.setLinkage(GlobalValue::PrivateLinkage);
  kernel.setAttributes({});

  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", entry));
  if (shared)
    callHook(offsetof(Hooks, declareShared), builder.getVoidTy(), shared);
  SmallVector<Value *> arguments;
  for (Argument &parameter : kernel.args()) {
    Value *slot = builder.CreateConstGEP1_32(pointer, entry->getArg(0),
                                             parameter.getArgNo());
    arguments.push_back(builder.CreateLoad(parameter.getType(),
                                           builder.CreateLoad(pointer, slot)));
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

Error Retargeter::run() {
  for (GlobalVariable *array :
       to_vector(make_pointer_range(module.globals()))) {
    if (array->getAddressSpace() != kSharedSpace)
      continue;
    if (shared || !array->isDeclaration())
      return createStringError("the simulator has only dynamic shared memory");
    Type *room =
        ArrayType::get(builder.getInt8Ty(), graft::sim::kMaxSharedBytes);
    shared = new GlobalVariable(module, room, /*isConstant=*/false,
                                GlobalValue::InternalLinkage,
                                Constant::getNullValue(room), "", nullptr,
                                GlobalValue::NotThreadLocal, kSharedSpace);
    shared->setAlignment(array->getAlign());
    array->replaceAllUsesWith(shared);
    array->eraseFromParent();
  }
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (function->getCallingConv() != CallingConv::PTX_Kernel)
      continue;
    if (Error error = rewrite(*function))
      return error;
    addEntryPoint(*function);
  }
  return Error::success();
}

namespace {
struct LinkSimulated : graft::impl::LinkSimulatedBase<LinkSimulated> {
  void runOnOperation() override {
    auto code = getOperation().lookupSymbol<mlir::gpu::GPUModuleOp>(
        graft::kKernelModule);
    if (!code)
      emitError(getOperation().getLoc(),
                "expected the output of graft-emit-gpu");
    auto retarget = [](Module &module) { return Retargeter(module).run(); };
    // Speed matters less here than that a saved program runs elsewhere.
    StringRef arch =
        sys::getHostCPUFeatures().lookup("avx2") ? "x86-64-v3" : "native";
    if (!code ||
        failed(graft::replaceWithBinary(code, "cuda-sim", arch, retarget)))
      signalPassFailure();
  }
};
} // namespace
