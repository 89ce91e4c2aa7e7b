//===- Scopes.cpp - The module and source line of an op -------------------===//

#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace graft;

llvm::SetVector<ModuleAttr> graft::getScopes(Location location) {
  // An inlined op belongs to the module that made the call.
  if (auto call = dyn_cast<CallSiteLoc>(location))
    return getScopes(call.getCaller());
  llvm::SetVector<ModuleAttr> scopes;
  auto fused = dyn_cast<FusedLoc>(location);
  if (!fused)
    return scopes;
  if (auto scope = dyn_cast_if_present<ModuleAttr>(fused.getMetadata()))
    scopes.insert(scope);
  for (Location part : fused.getLocations())
    scopes.insert_range(getScopes(part));
  return scopes;
}

ModuleAttr graft::getScope(Location location) {
  llvm::SetVector<ModuleAttr> scopes = getScopes(location);
  return scopes.empty() ? ModuleAttr() : scopes.front();
}

std::string graft::describeLocation(Location location) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (auto line = location->findInstanceOf<FileLineColLoc>())
    os << llvm::sys::path::filename(line.getFilename()) << ':'
       << line.getLine();
  if (ModuleAttr scope = getScope(location))
    os << (text.empty() ? "in " : ": in ")
       << scope.getPath().getValue().getRelative();
  return text;
}

InFlightDiagnostic graft::emitErrorInScope(Location location) {
  InFlightDiagnostic diagnostic = emitError(location);
  if (ModuleAttr scope = getScope(location))
    diagnostic << "in " << scope.getPath().getValue().getRelative() << ": ";
  return diagnostic;
}
