//===- Subjects.cpp - Kernels, and how programs use them ------------------===//

#include "Subjects.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Emit/Kernel.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

bool tuning::isState(Value value) {
  func::FuncOp program = getFunctionOfArgument(value);
  return program &&
         program.getArgAttr(cast<BlockArgument>(value).getArgNumber(),
                            attr::kStatic);
}

std::vector<Subject> tuning::findSubjects(ModuleOp module) {
  SymbolTable kernels(module);
  llvm::MapVector<func::FuncOp, Subject> subjects;
  for (func::FuncOp program : getPrograms(module)) {
    FrozenValues frozen(program, &kernels);
    program.walk([&](LaunchOp launch) {
      if (frozen.contains(launch.getResult(0)))
        return;
      auto kernel = kernels.lookup<func::FuncOp>(launch.getKernel());
      Subject &subject = subjects[kernel];
      subject.kernel = kernel;
      subject.weights.resize(kernel.getNumArguments());
      subject.frozen.resize(kernel.getNumArguments(), true);
      ++subject.launches;
      for (auto [number, input] : llvm::enumerate(launch.getInputs())) {
        if (!frozen.contains(input))
          subject.frozen.reset(number);
        if (frozen.contains(input) || isState(input))
          subject.weights.set(number);
      }
    });
  }
  auto all = llvm::make_second_range(subjects);
  return {all.begin(), all.end()};
}

static size_t getSpan(func::FuncOp function, Type type, const Shape &strides) {
  SymbolRanges ranges(function);
  int64_t last = 0;
  for (auto [size, stride] : llvm::zip_equal(getShape(type), strides)) {
    if (ranges.getHint(size) <= 0)
      return 0;
    last += ranges.getHint((size - 1) * stride);
  }
  return (last + 1) * getElementBytes(getElementTypeOrSelf(type));
}

size_t tuning::countWeightBytes(ModuleOp module) {
  SymbolTable kernels(module);
  size_t bytes = 0;
  for (func::FuncOp program : getPrograms(module)) {
    FrozenValues frozen(program, &kernels);
    DenseSet<Value> seen;
    program.walk([&](Operation *op) {
      if (!op->getNumResults() || frozen.contains(op->getResult(0)))
        return;
      for (Value input : op->getOperands())
        if (isSizedTensor(input.getType()) &&
            (frozen.contains(input) || isState(input)) &&
            seen.insert(input).second)
          bytes += getSpan(program, input.getType(),
                           getContiguousStrides(getShape(input)));
    });
  }
  return bytes;
}

size_t tuning::getArgumentBytes(func::FuncOp function, unsigned argument) {
  return getSpan(function, function.getArgumentTypes()[argument],
                 getArgumentStrides(function, argument));
}

size_t tuning::getResultBytes(func::FuncOp function, unsigned result) {
  return getSpan(function, function.getResultTypes()[result],
                 getResultStrides(function, result));
}

size_t tuning::getOperandBytes(func::FuncOp function) {
  size_t bytes = 0;
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    bytes = llvm::SaturatingAdd(bytes, getArgumentBytes(function, argument));
  for (unsigned result : llvm::seq(function.getNumResults()))
    bytes = llvm::SaturatingAdd(bytes, getResultBytes(function, result));
  return bytes;
}

double tuning::estimateWork(func::FuncOp kernel) {
  Kernel view(kernel);
  return static_cast<double>(view.ranges.getHint(view.estimateWork()));
}
