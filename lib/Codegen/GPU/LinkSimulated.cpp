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
#include "llvm/IR/ReplaceConstant.h"

namespace graft {
#define GEN_PASS_DEF_LINKSIMULATED
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace llvm;
using graft::sim::Hooks;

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
  void checkAccess(Instruction &access);
  Error rewrite(Function &kernel);
  void addEntryPoint(Function &kernel);

  Module &module;
  IRBuilder<> builder;
  GlobalVariable *hooks;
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

Value *Retargeter::replaceIntrinsic(CallInst &call) {
  Type *word = builder.getInt32Ty();
  switch (call.getIntrinsicID()) {
  case Intrinsic::nvvm_read_ptx_sreg_tid_x:
    return callHook(offsetof(Hooks, getThread), word, {});
  case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
    return callHook(offsetof(Hooks, getBlock), word, {});
  case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
    return callHook(offsetof(Hooks, barrier), builder.getVoidTy(), {});
  case Intrinsic::nvvm_shfl_sync_bfly_f32:
  case Intrinsic::nvvm_shfl_sync_bfly_i32: {
    SmallVector<Value *> arguments(call.args());
    arguments[1] = builder.CreateBitCast(arguments[1], word);
    return builder.CreateBitCast(
        callHook(offsetof(Hooks, exchange), word, arguments), call.getType());
  }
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
  for (Instruction *instruction :
       to_vector(make_pointer_range(instructions(kernel)))) {
    builder.SetInsertPoint(instruction);
    if (isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction))
      checkAccess(*instruction);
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
/// `cuLaunchKernel` passes them.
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
  for (GlobalVariable &array : module.globals()) {
    if (array.getAddressSpace() != kSharedSpace)
      continue;
    convertUsersOfConstantsToInstructions(&array);
    if (any_of(array.users(), [&](User *user) {
          return cast<Instruction>(user)->getFunction() == &kernel;
        }))
      callHook(offsetof(Hooks, declareShared), builder.getVoidTy(),
               {&array,
                builder.getInt32(array.getValueType()->getArrayNumElements())});
  }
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
    if (!code ||
        failed(graft::replaceWithBinary(code, "cuda-sim", "native", retarget)))
      signalPassFailure();
  }
};
} // namespace
