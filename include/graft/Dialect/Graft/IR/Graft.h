//===- Graft.h - The graft dialect ------------------------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_GRAFT_H
#define GRAFT_DIALECT_GRAFT_IR_GRAFT_H

#include "graft/Support/IndexExpr.h"
#include "graft/Support/Path.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace graft {

/// Whether typed ops can compute on elements of this type.
bool isElementType(mlir::Type type);
/// Whether `graft.cast` takes it: those, and the unsigned integers.
bool isCastType(mlir::Type type);
/// Whether this is a ranked tensor of numbers, at most 2^56 of them, with an
/// expression for every size.
bool isSizedTensor(mlir::Type type);
/// The sizes of a type for which `isSizedTensor` holds.
Shape getShape(mlir::Type type);
inline Shape getShape(mlir::Value value) { return getShape(value.getType()); }
mlir::RankedTensorType getTensorType(llvm::ArrayRef<IndexExpr> shape,
                                     mlir::Type element);
/// The type that elements are computed in: f32 for narrower floats.
mlir::Type getComputeType(mlir::Type element);
/// The bytes that one element takes in memory.
unsigned getElementBytes(mlir::Type element);

/// The value whose memory `value` has taken over, or null. For the result of a
/// branch or a loop, that holds once destinations are assigned.
mlir::Value getMemoryDonor(mlir::Value value);
/// Whether the user takes the operand's memory over.
bool donatesMemory(mlir::OpOperand &use);
/// The first of the donors that have handed their memory on to `value`.
mlir::Value getMemoryOwner(mlir::Value value);

/// The key range among the limits of an attention, or else its mask, or null.
mlir::Value findLimit(mlir::ValueRange limits, bool isKeyRange);
int64_t countSharingHeads(mlir::Value query, mlir::Value key);

/// The number that `GraftDType` and the artifact give an element type.
std::optional<int32_t> getDTypeCode(mlir::Type element);

mlir::FailureOr<IndexExpr> parseIndexExpr(mlir::AsmParser &parser);
void printIndexExpr(mlir::AsmPrinter &printer, const IndexExpr &expr);
mlir::FailureOr<Path> parsePath(mlir::AsmParser &parser);
void printPath(mlir::AsmPrinter &printer, const Path &path);

namespace trait {
/// Each element of the result follows from the operands' at the same index.
template <typename Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {};
/// An index that is out of range fails the call.
template <typename Op>
struct ChecksIndices : mlir::OpTrait::TraitBase<Op, ChecksIndices> {};
} // namespace trait

/// Whether the op, or one inside it, has the trait `ChecksIndices`.
bool checksIndices(mlir::Operation *root);
/// That of an op without effects.
mlir::Speculation::Speculatability findSpeculatability(mlir::Operation *op);

} // namespace graft

#include "graft/Dialect/Graft/IR/GraftDialect.h.inc"
#include "graft/Dialect/Graft/IR/GraftEnums.h.inc"
#include "graft/Dialect/Graft/IR/GraftInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "graft/Dialect/Graft/IR/GraftTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Graft/IR/GraftAttrs.h.inc"

#define GET_OP_CLASSES
#include "graft/Dialect/Graft/IR/GraftOps.h.inc"

namespace graft {
/// Its operands are what it carries, and its last region is its body.
inline bool isLoop(mlir::Operation *op) {
  return llvm::isa<ForOp, WhileOp>(op);
}

inline Shape getInputIndex(mlir::Operation *movement,
                           llvm::ArrayRef<IndexExpr> index,
                           unsigned input = 0) {
  return mlir::cast<MovementOpInterface>(movement).getInputIndex(index, input);
}
} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_GRAFT_H
