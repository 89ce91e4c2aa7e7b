//===- KernelDialects.h - The dialects of emitted kernels -------*- C++ -*-===//
//-*-===//

#ifndef GRAFT_LIB_CODEGEN_KERNELDIALECTS_H
#define GRAFT_LIB_CODEGEN_KERNELDIALECTS_H

#include "graft/Dialect/Plan/Plan.h"
#include "graft/Dialect/Schedule/Schedule.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#endif // GRAFT_LIB_CODEGEN_KERNELDIALECTS_H
