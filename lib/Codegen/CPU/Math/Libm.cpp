//===- Libm.cpp - Calls of libm, lane by lane -----------------------------===//

#include "Functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using LLVM::LLVMFuncOp;

namespace graft::elementary {

/// Finds or adds a function whose operands and result all have one type.
static LLVMFuncOp declare(ImplicitLocOpBuilder &b, const Twine &name, Type type,
                          unsigned operands) {
  auto module = b.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (auto function = module.lookupSymbol<LLVMFuncOp>(name.str()))
    return function;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(module.getBody());
  return LLVMFuncOp::create(
      b, name.str(),
      LLVM::LLVMFunctionType::get(type, SmallVector<Type>(operands, type)));
}

/// The calls for a vector's lanes are a function of their own, since an
/// unrolled epilogue would repeat them for each register.
static LLVMFuncOp getFunction(ImplicitLocOpBuilder &b, StringRef name,
                              ArrayRef<Real> operands) {
  Type type = operands.front().value.getType();
  LLVMFuncOp scalar = declare(b, name + (operands[0].isSingle() ? "f" : ""),
                              getElementTypeOrSelf(type), operands.size());
  auto vectorType = dyn_cast<VectorType>(type);
  if (!vectorType)
    return scalar;
  int64_t width = vectorType.getNumElements();
  LLVMFuncOp function =
      declare(b, scalar.getName() + ".x" + Twine(width), type, operands.size());
  if (!function.isExternal())
    return function;
  function.setLinkage(LLVM::Linkage::Internal);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(function.addEntryBlock(b));
  SmallVector<Value> results;
  for (int64_t lane : llvm::seq(width)) {
    SmallVector<Value> arguments;
    for (Value lanes : function.getArguments())
      arguments.push_back(vector::ExtractOp::create(b, lanes, lane));
    results.push_back(LLVM::CallOp::create(b, scalar, arguments).getResult());
  }
  Value result = vector::FromElementsOp::create(b, vectorType, results);
  LLVM::ReturnOp::create(b, result);
  return function;
}

Real callLibm(StringRef name, ArrayRef<Real> operands) {
  ImplicitLocOpBuilder &b = *operands.front().builder;
  auto values =
      llvm::map_to_vector(operands, [](const Real &x) { return x.value; });
  auto call = LLVM::CallOp::create(b, getFunction(b, name, operands), values);
  return Real(Operand{&b, call.getResult()});
}

Real callLibmWhere(Mask rare, StringRef name, ArrayRef<Real> operands,
                   Real usual) {
  ImplicitLocOpBuilder &b = *rare.builder;
  // This keeps the spills that a call needs out of the usual path.
  getFunction(b, name, operands)
      .setPassthroughAttr(b.getStrArrayAttr({"cold"}));
  // A lane past the end of a tensor may be poison, which must not be tested.
  Value any = LLVM::FreezeOp::create(b, rare.value);
  if (isa<VectorType>(any.getType()))
    any = vector::ReductionOp::create(b, vector::CombiningKind::OR, any);
  auto branch =
      scf::IfOp::create(b, usual.value.getType(), any, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, select(rare, callLibm(name, operands), usual).value);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, usual.value);
  return Real(Operand{&b, branch.getResult(0)});
}

} // namespace graft::elementary
