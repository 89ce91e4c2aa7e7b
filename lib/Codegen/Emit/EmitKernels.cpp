//===- EmitKernels.cpp - Checks each kernel, and leaves its declaration ---===//

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

/// Whether the dominant op leads to the result through an epilogue alone.
static bool hasEpilogue(const Kernel &kernel) {
  SetVector<Operation *> reached;
  reached.insert(kernel.dominant);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (reached[next]->use_empty())
      return false;
    for (Operation *user : reached[next]->getUsers()) {
      if (isa<func::ReturnOp>(user))
        continue;
      if (!isPointwise(user) && !isa<ReshapeOp, PermuteOp>(user))
        return false;
      reached.insert(user);
    }
  }
  return true;
}

static bool isWellFormed(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !llvm::all_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                             function.getResultTypes()),
                    isSizedTensor))
    return false;
  SmallVector<Role> dominant;
  for (Operation &op : function.front().without_terminator()) {
    Role role = getRole(&op);
    if (role == Role::Unsupported || role == Role::Boundary)
      return false;
    if (getDemandedEmitter(role))
      dominant.push_back(role);
  }
  Kernel kernel(function);
  auto isOnly = [&](Role role) { return ArrayRef(dominant) == ArrayRef(role); };
  switch (kernel.emitter) {
  case Emitter::Loop:
    return dominant.empty();
  case Emitter::Row:
    return dominant.empty() && function->hasAttr(attr::kRowRank);
  case Emitter::Matmul:
    return isOnly(Role::Matmul) && hasEpilogue(kernel);
  case Emitter::Attention:
    return isOnly(Role::Attention) && hasEpilogue(kernel);
  case Emitter::Scatter:
    return isOnly(Role::Scatter) &&
           kernel.result.getDefiningOp() == kernel.dominant &&
           function->hasAttr(attr::kInPlace);
  case Emitter::Scan:
  case Emitter::Sort:
    return isOnly(kernel.emitter == Emitter::Scan ? Role::Scan : Role::Sort) &&
           kernel.result.getDefiningOp() == kernel.dominant;
  }
  return false;
}

/// The views that give a copy's input back. A concatenation keeps it first, so
/// a cut undoes that.
static ArrayAttr findInverse(const Kernel &kernel) {
  if (kernel.function.getNumArguments() != 1 || !kernel.symbols.empty())
    return {};
  Builder builder(kernel.function);
  SmallVector<Attribute> views;
  auto add = [&](StringRef name, ArrayRef<int64_t> values) {
    views.push_back(builder.getArrayAttr(
        {builder.getStringAttr(name), builder.getDenseI64ArrayAttr(values)}));
  };
  for (Operation *op = kernel.result.getDefiningOp(); op;
       op = op->getOperand(0).getDefiningOp()) {
    if (auto permute = dyn_cast<PermuteOp>(op))
      add("permute", invertPermutationVector(permute.getOrder()));
    else if (isa<ReshapeOp, ConcatOp>(op))
      add(isa<ConcatOp>(op) ? "cut" : "reshape",
          cast<ShapedType>(op->getOperand(0).getType()).getShape());
    else if (!isa<MaterializeOp>(op))
      return {};
  }
  return builder.getArrayAttr(views);
}

bool graft::isDelegated(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  return function && function->hasAttr(attr::kDelegate);
}

LogicalResult
graft::emitKernels(ModuleOp module,
                   function_ref<LaunchShape(const Kernel &)> emit) {
  Builder builder(module);
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function.getName() == kKernelModule)
      return emitError(function.getLoc())
             << "the name '" << kKernelModule << "' is reserved";
    if (!function->hasAttr(attr::kKernel))
      continue;
    sinkScalars(function);
    if (!isWellFormed(function))
      return emitErrorInScope(function.getLoc())
             << "expected a kernel as graft-fuse and graft-assign-destinations "
                "make them";
    Kernel kernel(function);
    LaunchShape launch = emit(kernel);
    MLIRContext *context = module.getContext();
    function->setAttr(plan::kKernelConfig,
                      plan::KernelAttr::get(
                          context, SizeAttr::get(context, launch.tasks),
                          SizeAttr::get(context, kernel.estimateWork()),
                          launch.threads, launch.sharedBytes,
                          kernel.checksIndices,
                          builder.getDenseI32ArrayAttr(
                              llvm::to_vector_of<int32_t>(kernel.symbols))));
    if (ArrayAttr inverse = findInverse(kernel))
      function->setAttr(plan::kInverse, inverse);
    function.eraseBody();
    function.setPrivate();
  }
  return success();
}
