//===- Variants.cpp - Kernels compiled for a schedule ---------------------===//

#include "Variants.h"
#include "Loader.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Pipelines/CpuCodegen.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// A module that holds only copies of the kernels, with those schedules.
static OwningOpRef<ModuleOp> isolate(ArrayRef<Request> requests) {
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(requests.front().kernel->getLoc());
  for (auto [number, request] : llvm::enumerate(requests)) {
    auto copy = cast<func::FuncOp>(request.kernel->clone());
    copy.setName(("variant_" + Twine(number)).str());
    copy->setAttr(attr::kSchedule, request.schedule);
    module->push_back(copy);
  }
  return module;
}

bool tuning::isLegal(const Request &request) {
  MLIRContext *context = request.schedule.getContext();
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  auto passes = PassManager::on<ModuleOp>(context);
  passes.addPass(createChooseSchedules());
  return succeeded(passes.run(*isolate(request)));
}

FailureOr<SmallVector<Variant>>
tuning::compileVariants(ArrayRef<Request> requests) {
  OwningOpRef<ModuleOp> module = isolate(requests);
  auto passes = PassManager::on<ModuleOp>(module->getContext());
  // The winner is verified when the whole program is compiled.
  passes.enableVerifier(false);
  buildCpuCodegenPipeline(passes, "native");
  if (failed(passes.run(*module)))
    return failure();

  std::string problem;
  std::shared_ptr<runtime::SharedObject> code = loadCode(
      module->lookupSymbol<plan::BinaryOp>(kKernelModule).getObject(), problem);
  if (!code)
    return emitError(module->getLoc(), "tuning must run code, but ") << problem;
  SmallVector<Variant> variants;
  for (auto [request, kernel] : llvm::zip_equal(requests, getKernels(*module)))
    variants.push_back(
        {request.schedule,
         kernel->getAttrOfType<plan::KernelAttr>(plan::kKernelConfig),
         reinterpret_cast<runtime::CpuQueue::Kernel>(
             code->find(kernel.getName().str().c_str())),
         code});
  return variants;
}
