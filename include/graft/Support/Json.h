//===- Json.h - Text for JSON -----------------------------------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_JSON_H
#define GRAFT_SUPPORT_JSON_H

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace graft {

/// JSON holds only valid UTF-8, but a name in IR may hold any bytes.
inline std::string toText(llvm::StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

inline std::string serializeJson(const llvm::json::Value &value) {
  return llvm::formatv("{0}", value).str();
}

} // namespace graft

#endif // GRAFT_SUPPORT_JSON_H
