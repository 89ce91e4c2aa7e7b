//===- Plan.cpp - The plan dialect ----------------------------------------===//

#include "graft/Dialect/Plan/Plan.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft::plan;

#include "graft/Dialect/Plan/PlanDialect.cpp.inc"
#include "graft/Dialect/Plan/PlanEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "graft/Dialect/Plan/PlanTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Plan/PlanAttrs.cpp.inc"

/// A list of buffer types, each without its prefix.
static ParseResult parseBufferTypes(OpAsmParser &parser,
                                    SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList([&] {
    BufferType type;
    ParseResult outcome = parser.parseCustomTypeWithFallback(type);
    types.push_back(type);
    return outcome;
  });
}

static void printBufferTypes(OpAsmPrinter &printer, Operation *,
                             TypeRange types) {
  llvm::interleaveComma(types, printer, [&](Type type) {
    printer.printStrippedAttrOrType(cast<BufferType>(type));
  });
}

#define GET_OP_CLASSES
#include "graft/Dialect/Plan/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<KernelAttr, LifetimeAttr>();
  addOperations<
#define GET_OP_LIST
#include "graft/Dialect/Plan/PlanOps.cpp.inc"
      >();
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 RankedTensorType tensor, SizesAttr strides) {
  if (!isSizedTensor(tensor))
    return emitError() << "a buffer needs #graft.sizes for each '?'";
  if (strides && strides.getValues().size() != tensor.getShape().size())
    return emitError() << "a buffer needs one stride for each dimension";
  return success();
}

graft::Shape graft::plan::getStrides(BufferType buffer) {
  return buffer.getStrides()
             ? buffer.getStrides().getValues()
             : getContiguousStrides(getShape(buffer.getTensor()));
}

static bool isOneInteger(Type type, unsigned width) {
  auto buffer = dyn_cast<BufferType>(type);
  return buffer && !buffer.getTensor().getRank() &&
         buffer.getTensor().getElementType().isInteger(width);
}

bool graft::plan::isCondition(Type type) { return isOneInteger(type, 1); }
bool graft::plan::isCount(Type type) { return isOneInteger(type, 64); }

LogicalResult LaunchOp::verify() {
  if (getOutputs().empty() ||
      (getOutputs().size() > 1 && isa<InitializerOp>((*this)->getParentOp())))
    return emitOpError("expects an output, and in an initializer only one");
  auto before = dyn_cast_if_present<LaunchOp>((*this)->getPrevNode());
  if (getJoined() && (!before || (getConfig().getThreads() &&
                                  before.getKernel() != getKernel())))
    return emitOpError("must follow a launch of its kernel, to join it");
  return success();
}
