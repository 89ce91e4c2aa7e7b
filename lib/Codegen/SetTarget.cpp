//===- SetTarget.cpp - Record what a module is compiled for ---------------===//

#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

namespace graft {
#define GEN_PASS_DEF_SETTARGET
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct SetTarget : graft::impl::SetTargetBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(setTarget(getOperation(), target, arch)))
      signalPassFailure();
  }
};
} // namespace
