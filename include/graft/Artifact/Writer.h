//===- Writer.h - Serializes a plan as a .graft file ------------*- C++ -*-===//

#ifndef GRAFT_ARTIFACT_WRITER_H
#define GRAFT_ARTIFACT_WRITER_H

#include "mlir/IR/BuiltinOps.h"

namespace graft {

/// The kernels of a compiled module.
struct DeviceCode {
  llvm::StringRef target, arch, object, ptx, features;
};
mlir::FailureOr<DeviceCode> getDeviceCode(mlir::ModuleOp module);

/// Writes the `plan.program` of a compiled module, with its kernels.
mlir::LogicalResult writeArtifact(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace graft

#endif // GRAFT_ARTIFACT_WRITER_H
