//===- MergeKernels.cpp - Keep one of each set of identical kernels -------===//

#include "graft/Codegen/Passes.h"

#include "mlir/IR/OperationSupport.h"

namespace graft {
#define GEN_PASS_DEF_MERGEKERNELS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// The kernel's type, emitter and strides: all its attributes but the name.
static Attribute getInterface(func::FuncOp kernel) {
  NamedAttrList attributes(kernel->getAttrDictionary());
  attributes.erase(kernel.getSymNameAttrName());
  // So entry points can share the kernels that use none of their symbols.
  SmallVector<unsigned> symbols;
  collectSymbols(kernel, symbols);
  if (symbols.empty())
    attributes.erase(attr::kSymbols);
  return attributes.getDictionary(kernel.getContext());
}

namespace {
struct MergeKernels : graft::impl::MergeKernelsBase<MergeKernels> {
  void runOnOperation() override {
    DenseMap<Attribute, SmallVector<func::FuncOp>> kept;
    DenseMap<StringAttr, StringAttr> replacements;
    for (func::FuncOp kernel :
         llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>())) {
      if (!kernel->hasAttr(attr::kKernel) || kernel.isExternal())
        continue;
      SmallVector<func::FuncOp> &alike = kept[getInterface(kernel)];
      auto *twin = llvm::find_if(alike, [&](func::FuncOp other) {
        return OperationEquivalence::isRegionEquivalentTo(
            &kernel.getBody(), &other.getBody(),
            OperationEquivalence::IgnoreLocations);
      });
      if (twin == alike.end()) {
        alike.push_back(kernel);
        continue;
      }
      replacements[kernel.getSymNameAttr()] = twin->getSymNameAttr();
      kernel.erase();
    }
    getOperation().walk([&](LaunchOp launch) {
      if (StringAttr twin =
              replacements.lookup(launch.getKernelAttr().getAttr()))
        launch.setKernel(twin);
    });
  }
};
} // namespace
