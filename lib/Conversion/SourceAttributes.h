//===- SourceAttributes.h - A signature's facts outside Graft ---*- C++ -*-===//
//
// They hold builtin attributes alone, so that any tool can parse them.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CONVERSION_SOURCEATTRIBUTES_H
#define GRAFT_LIB_CONVERSION_SOURCEATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace graft::source {

inline constexpr llvm::StringLiteral kGuards = "source.guards";
inline constexpr llvm::StringLiteral kKeys = "source.keys";
inline constexpr llvm::StringLiteral kKind = "source.kind";
inline constexpr llvm::StringLiteral kNonPersistent = "source.non_persistent";
inline constexpr llvm::StringLiteral kPaths = "source.paths";
inline constexpr llvm::StringLiteral kSizes = "source.sizes";
inline constexpr llvm::StringLiteral kValue = "source.value";
inline constexpr llvm::StringLiteral kWrites = "source.writes";

} // namespace graft::source

#endif // GRAFT_LIB_CONVERSION_SOURCEATTRIBUTES_H
