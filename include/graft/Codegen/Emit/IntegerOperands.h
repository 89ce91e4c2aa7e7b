//===- IntegerOperands.h - Reads an integer matmul --------------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_INTEGEROPERANDS_H
#define GRAFT_CODEGEN_EMIT_INTEGEROPERANDS_H

#include "graft/Codegen/Emit/ElementEmitter.h"

namespace graft {

/// The operands of a kernel's `graft.integer_matmul`. A quad is four steps of
/// the depth, in the bytes of an i32.
class IntegerOperands {
public:
  using Value = mlir::Value;

  explicit IntegerOperands(ElementEmitter &b);

  /// Signed bytes of the left operand.
  Value readQuad(const IndexExpr &row, const IndexExpr &quad);
  /// Unsigned bytes: one of the quads of a word, or of a vector of words.
  Value unpack(Value word, int64_t quad);
  /// Scales the i32 sum of a group, and adds it to `total`. `columnScale` may
  /// be null.
  Value addGroup(Value total, Value sum, const IndexExpr &row,
                 const IndexExpr &group, Value columnScale);

  IntegerMatmulOp op;
  const int64_t wordQuads, groupWords;

private:
  ElementEmitter &b;
};

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_INTEGEROPERANDS_H
