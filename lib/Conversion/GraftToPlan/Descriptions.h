//===- Descriptions.h - The JSON that a plan carries for Python -*- C++ -*-===//
//
// docs/artifact.md defines both forms.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H
#define GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H

#include "graft/Dialect/Graft/IR/Signature.h"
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

/// A constant, or an argument of `graft.aten` whose operands are `operands`.
llvm::json::Value describeAttribute(mlir::Attribute attribute,
                                    llvm::ArrayRef<int64_t> operands = {});

/// The operators that PyTorch is to run for a call.
mlir::FailureOr<std::string> describeRegion(mlir::func::CallOp call,
                                            mlir::func::FuncOp region,
                                            ObjectNumbers &objects);

/// The calling convention and the steps. Sizes that the caller needs in order
/// to build its results are added to `reported`.
std::string describeProgram(mlir::func::FuncOp program,
                            llvm::ArrayRef<mlir::Operation *> steps,
                            ObjectNumbers &objects, Shape &reported);

} // namespace graft

#endif // GRAFT_LIB_CONVERSION_GRAFTTOPLAN_DESCRIPTIONS_H
