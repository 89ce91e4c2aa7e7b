//===- Schedule.h - The schedule dialect ------------------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_SCHEDULE_SCHEDULE_H
#define GRAFT_DIALECT_SCHEDULE_SCHEDULE_H

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "graft/Dialect/Schedule/ScheduleDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Schedule/ScheduleAttrs.h.inc"

#endif // GRAFT_DIALECT_SCHEDULE_SCHEDULE_H
