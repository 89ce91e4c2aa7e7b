//===- Queries.h - What a native delegate may ask ---------------*- C++ -*-===//

#ifndef GRAFT_LIB_DELEGATES_QUERIES_H
#define GRAFT_LIB_DELEGATES_QUERIES_H

#include "graft/Delegates/NativeDelegate.h"

namespace graft {

struct NativeDelegate::Queries {
  static const GraftQueries kTable;

  static const GraftSize *getSize(const GraftValue *value, int32_t dim);
  static const char *getPath(const GraftValue *value);
  static const GraftArgument *findArgument(const GraftOp *op, const char *name);
  static const GraftArgument *getArgument(const GraftOp *op, size_t position);
  static const GraftValue *getResult(const GraftOp *op, size_t position);
  static const GraftValue *getUpdated(const GraftRegion *region, size_t output);
  static int64_t requestSize(const GraftRegion *region, const GraftSize *size);

  static const GraftSize *describe(NativeDelegate &owner,
                                   const IndexExpr &expr);
  static GraftArgument describe(const ShownOp &op, mlir::Attribute attribute);
  static llvm::ArrayRef<GraftArgument> getArguments(const GraftOp *op);
};

} // namespace graft

#endif // GRAFT_LIB_DELEGATES_QUERIES_H
