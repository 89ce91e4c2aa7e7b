//===- Subjects.h - Kernels, and how programs use them ----------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_SUBJECTS_H
#define GRAFT_LIB_TUNING_SUBJECTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace graft::tuning {

/// A kernel, and how the programs use it.
struct Subject {
  mlir::func::FuncOp kernel;
  /// How many launches it has outside the initializers.
  int64_t launches = 0;
  /// The arguments that are a model's state, or follow from that alone.
  llvm::BitVector weights;
  /// Those that are constant in every launch.
  llvm::BitVector frozen;
};

/// The kernels that the calls of a module's programs launch.
std::vector<Subject> findSubjects(mlir::ModuleOp module);
/// The bytes of all the weights that those calls read.
size_t countWeightBytes(mlir::ModuleOp module);
/// Whether the value is an argument of a program whose address stays put.
bool isState(mlir::Value value);

/// The bytes from a tensor's first element to its last, at typical sizes.
size_t getArgumentBytes(mlir::func::FuncOp function, unsigned argument);
size_t getResultBytes(mlir::func::FuncOp function, unsigned result);
/// Those of all its arguments and results.
size_t getOperandBytes(mlir::func::FuncOp function);
/// A guess at the operations of one launch, which needs no measuring.
double estimateWork(mlir::func::FuncOp kernel);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_SUBJECTS_H
