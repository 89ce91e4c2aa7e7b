//===- VectorRemarks.cpp - Why a kernel is not vectorized -----------------===//

#include "graft/Codegen/Emit/EmitKernels.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace graft;

void graft::remarkOnVectors(const Kernel &kernel, int64_t width,
                            StringRef reason) {
  if (!kernel.function.getContext()->getRemarkEngine())
    return;
  auto report = [&] {
    return remark::missed(kernel.getLoc(),
                          remark::RemarkOpts::name("NotVectorized")
                              .category("graft-choose-schedules")
                              .function(kernel.function.getName()));
  };
  if (width == 1) {
    report() << remark::reason("{0}", reason);
    return;
  }
  if (kernel.dominant)
    return;
  RowsAndColumns space(kernel);
  Shape index = space.getIndex(IndexExpr::variable(0, space.getRows()),
                               IndexExpr::variable(1, space.getColumns()));
  forEachSource(
      kernel.results.front(), index, [&](Value tensor, auto position) {
        auto argument = dyn_cast<BlockArgument>(tensor);
        if (!argument)
          return true;
        auto address =
            Source{tensor, Shape(position)}.getOffset().splitLinear(1);
        if (address && address->stride != 0 && address->stride != 1)
          report() << remark::reason("input {0} has a stride of {1} along the "
                                     "vectors, so its lanes are "
                                     "shuffled or loaded one by one",
                                     argument.getArgNumber(),
                                     address->stride.str());
        return true;
      });
}
