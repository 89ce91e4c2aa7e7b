//===- Descriptions.h - The JSON that a plan carries for Python -*- C++ -*-===//
//
// docs/artifact.md defines both forms.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H
#define GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Support/Json.h"

namespace graft {

/// Numbers the Python objects that pass between the caller and its regions.
class ObjectNumbers {
public:
  int64_t get(mlir::Value object) {
    return numbers.try_emplace(object, numbers.size()).first->second;
  }

private:
  llvm::DenseMap<mlir::Value, int64_t> numbers;
};

/// Whether an input is bound when an instance is created, and not on each call.
inline bool isBoundOnce(mlir::Value input) {
  return isFrozenArgument(input) || llvm::any_of(input.getUses(), isOwned);
}

/// A constant, or an argument of `graft.aten` whose operands are `operands`.
llvm::json::Value describeAttribute(mlir::Attribute attribute,
                                    llvm::ArrayRef<int64_t> operands = {});

/// Each size as a number, or as the text of its expression.
llvm::json::Array describeSizes(llvm::ArrayRef<IndexExpr> sizes);

/// The operators that PyTorch is to run for a call.
mlir::FailureOr<std::string> describeRegion(mlir::func::CallOp call,
                                            mlir::func::FuncOp region,
                                            ObjectNumbers &objects);

/// What a native delegate's library writes for a call, and the sizes that it
/// wants in each run.
mlir::FailureOr<std::string> serializeNative(mlir::func::CallOp call,
                                             mlir::func::FuncOp region,
                                             DelegateAttr delegate,
                                             Shape &sizes);

/// The launches that run once, numbered in their order.
struct Initializer {
  explicit Initializer(const mlir::SymbolTable &kernels) : kernels(kernels) {}

  const mlir::SymbolTable &kernels;
  llvm::DenseMap<mlir::Operation *, int64_t> steps;
};

/// Says whether only the initializer reads an input, and how to get it back.
void describePacking(mlir::Value input, const Initializer &initializer,
                     llvm::json::Object &description);

/// The calling convention and the steps. Sizes that the caller needs in order
/// to build its results are added to `reported`.
std::string describeProgram(mlir::func::FuncOp program,
                            const Initializer &initializer,
                            llvm::ArrayRef<mlir::Operation *> steps,
                            ObjectNumbers &objects, Shape &reported);

} // namespace graft

#endif // GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H
