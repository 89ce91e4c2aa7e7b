//===- CapRelu.cpp - A pass of your own, as a plug-in ---------------------===//
//
// It gives each ReLU in some of the model's modules an upper limit.
//
//===----------------------------------------------------------------------===//

#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;
using namespace graft;

namespace {
struct CapRelu : PassWrapper<CapRelu, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CapRelu)

  CapRelu() = default;
  CapRelu(const CapRelu &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "example-cap-relu"; }
  StringRef getDescription() const override {
    return "Give the ReLUs of some modules an upper limit";
  }

  void runOnOperation() override {
    FailureOr<ModuleSelection> selection = ModuleSelection::get(
        getPrograms(getOperation()), llvm::to_vector(modules));
    if (failed(selection))
      return signalPassFailure();
    getOperation().walk([&](UnaryOp op) {
      // An op's location says which call of which module it comes from.
      if (op.getKind() != UnaryKind::Relu ||
          !selection->getChoices().contains(getScope(op.getLoc())))
        return;
      TensorBuilder b(op);
      b.setInsertionPointAfter(op);
      Value capped = b.binary(BinaryKind::Min, op, cap);
      op.getResult().replaceAllUsesExcept(capped, capped.getDefiningOp());
    });
  }

  ListOption<std::string> modules{*this, "modules",
                                  llvm::cl::desc("Selectors of modules")};
  Option<double> cap{*this, "cap", llvm::cl::desc("The limit"),
                     llvm::cl::init(6)};
};
} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "CapRelu", "1",
          [] { PassRegistration<CapRelu>(); }};
}
