//===- Bench.cpp - Where kernels are compiled and timed -------------------===//

#include "Bench.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

OwningOpRef<ModuleOp> tuning::createModuleLike(Operation *op) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(op->getLoc());
  for (StringRef name : {attr::kTarget, attr::kArch})
    if (Attribute value = op->getParentOfType<ModuleOp>()->getAttr(name))
      (*module)->setAttr(name, value);
  return module;
}

func::FuncOp tuning::addKernel(ModuleOp module, const Request &request) {
  auto copy = cast<func::FuncOp>(request.subject->kernel->clone());
  copy.setName(
      ("variant_" + Twine(module.getBody()->getOperations().size())).str());
  copy->setAttr(attr::kSchedule, request.schedule);
  module.push_back(copy);
  return copy;
}

bool tuning::isLegal(const Request &request) {
  MLIRContext *context = request.schedule.getContext();
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  OwningOpRef<ModuleOp> module = createModuleLike(request.subject->kernel);
  addKernel(*module, request);
  auto passes = PassManager::on<ModuleOp>(context);
  passes.addPass(createChooseSchedules());
  return succeeded(passes.run(*module));
}
