//===- Delegation.h - The attributes that describe delegation ---*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_DELEGATION_H
#define GRAFT_DIALECT_GRAFT_IR_DELEGATION_H

#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {

/// The dialect's description says what each of these means.
namespace attr {
inline constexpr llvm::StringLiteral kDelegates = "graft.delegates";
inline constexpr llvm::StringLiteral kId = "graft.id";
inline constexpr llvm::StringLiteral kOwns = "graft.owns";
inline constexpr llvm::StringLiteral kRegion = "graft.region";
inline constexpr llvm::StringLiteral kReport = "graft.report";
inline constexpr llvm::StringLiteral kUpdates = "graft.updates";
inline constexpr llvm::StringLiteral kVerdicts = "graft.verdicts";
} // namespace attr

/// In order of priority.
llvm::SmallVector<DelegateAttr> getDelegates(mlir::func::FuncOp program);
/// Null if the program lists no such delegate.
DelegateAttr findDelegate(mlir::func::FuncOp program, llvm::StringRef name);

/// Whether the value is an argument of its program, tagged `graft.frozen`.
bool isFrozenArgument(mlir::Value value);
/// The first path of an argument of a function; null for any other value.
PathAttr getInputPath(mlir::Value value);
/// Whether the delegate that a call runs owns one of its operands.
bool isOwned(mlir::OpOperand &operand);
/// The owned operand whose memory a call's result takes over, or null.
mlir::OpOperand *getUpdatedOperand(mlir::OpResult result);

/// Says why the delegate of `call` may not take an operand as state that it
/// writes; or nothing if it may.
std::string checkUpdate(mlir::func::CallOp call, llvm::StringRef delegate,
                        mlir::Value operand);

mlir::LogicalResult verifyDelegates(mlir::func::FuncOp program,
                                    mlir::ArrayAttr delegates);
/// Checks `graft.owns` and `graft.updates`. They may name what is no operand
/// any more.
mlir::LogicalResult verifyOwnership(mlir::func::CallOp call);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_DELEGATION_H
