//===- Draws.h - The random bits of a function ------------------*- C++ -*-===//

#ifndef GRAFT_LIB_LEGALIZE_DRAWS_H
#define GRAFT_LIB_LEGALIZE_DRAWS_H

#include "AtenCall.h"

namespace graft {

/// Each draw is a range of Philox's counters, under a key that follows from the
/// call's seed and from the round of each loop around it.
class Draws {
public:
  explicit Draws(mlir::func::FuncOp function);

  /// An i64 of 64 new random bits for each element.
  Formula draw(TensorBuilder &b, llvm::ArrayRef<IndexExpr> shape);
  /// Removes the seed again if every draw has turned out to be dead.
  void finish();

private:
  mlir::Value getKey(TensorBuilder &b, mlir::Block *block);
  Formula mix(const Formula &key, mlir::Value numbers);

  mlir::func::FuncOp function;
  mlir::BlockArgument seed;
  bool hasAddedSeed = false;
  /// The ranges that are taken.
  int64_t streams = 0;
  /// The blocks of the `graft.while`s that carry their round, as the last
  /// value.
  llvm::DenseSet<mlir::Block *> counting;
};

/// Which elements a dropout keeps. They follow from `key`, an i64 of rank zero.
Formula getKept(TensorBuilder &b, mlir::Value key,
                llvm::ArrayRef<IndexExpr> shape, double rate);
/// What dropout multiplies by, given those.
Formula getDropoutFactors(const Formula &kept, mlir::Type real, double rate);

/// The result of dropout, and the mask of what it keeps. The call must have
/// `draws`.
std::pair<Formula, Formula> dropOut(AtenCall &call, const Formula &input,
                                    double rate);

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_DRAWS_H
