//===- Api.cpp - The runtime's C API --------------------------------------===//

#include "Api.h"
#include "Embedded.h"
#include "Instance.h"
#include "Interrupt.h"
#include "Weights.h"

using namespace graft::runtime;

struct GraftWeights : Weights {
  using Weights::Weights;
};

std::string &graft::runtime::getLastError() {
  thread_local std::string message;
  return message;
}

const char *graftGetLastError() { return getLastError().c_str(); }

void graftSetInterruptCheck(int (*check)(void *), void *user) {
  setInterruptCheck(check, user);
}

GraftStatus graftProgramLoad(const void *bytes, size_t size,
                             GraftProgram **program) {
  return report({bytes, static_cast<void *>(program)}, [&] {
    auto plan = readProgram(static_cast<const uint8_t *>(bytes), size);
    *program = new GraftProgram{plan, plan};
  });
}

size_t graftProgramGetNumEntries(const GraftProgram *program) {
  return 1 + program->first->others.size();
}

GraftStatus graftProgramGetEntry(const GraftProgram *program, size_t position,
                                 GraftProgram **entry) {
  return report({program, static_cast<void *>(entry)}, [&] {
    const auto &first = program->first;
    if (position > first->others.size())
      fail(GRAFT_ERROR_ARGUMENT, "the file has no entry point ", position);
    *entry = new GraftProgram{{first, first->getEntries()[position]}, first};
  });
}

const char *graftProgramGetName(const GraftProgram *program) {
  return program->plan->name.c_str();
}

void graftProgramDestroy(GraftProgram *program) { delete program; }

const char *graftProgramGetTarget(const GraftProgram *program) {
  return getTargetName(*program->plan);
}

const char *graftProgramGetSignature(const GraftProgram *program) {
  return program->plan->signature.c_str();
}

size_t graftProgramGetNumInputs(const GraftProgram *program) {
  return program->plan->inputs.size();
}

const void *graftProgramGetInitialValue(const GraftProgram *program,
                                        size_t input, size_t *size) {
  std::string_view bytes;
  if (input < program->plan->inputs.size())
    report({}, [&] {
      bytes = expandEmbedded(*program->first, *program->plan, input);
    });
  *size = bytes.size();
  return bytes.empty() ? nullptr : &bytes.front();
}

GraftStatus graftInstanceCreate(const GraftProgram *program, int32_t device,
                                const GraftCall *call,
                                const GraftDelegate *delegates,
                                size_t numDelegates, GraftInstance **instance) {
  return report({program, call, static_cast<void *>(instance)}, [&] {
    std::vector<GraftDelegate> list(delegates,
                                    delegates + (delegates ? numDelegates : 0));
    *instance =
        new GraftInstance(program->plan, device, *call, list, call->sibling);
  });
}

void graftInstanceDestroy(GraftInstance *instance) { delete instance; }

GraftStatus graftInstanceRun(GraftInstance *instance, const GraftCall *call) {
  return report({instance, call}, [&] { instance->run(*call); });
}

GraftStatus graftInstanceCheck(GraftInstance *instance) {
  return report({instance}, [&] { instance->check(); });
}

GraftStatus graftInstanceGetConstant(const GraftInstance *instance, size_t step,
                                     GraftTensor *constant) {
  return report({instance, constant},
                [&] { *constant = instance->getConstant(step); });
}

GraftStatus graftWeightsOpen(const GraftProgram *program, int32_t device,
                             const char *path, GraftWeights **weights) {
  return report({program, static_cast<void *>(weights)}, [&] {
    *weights = new GraftWeights(*program->plan, device, path ? path : "");
  });
}

GraftStatus graftWeightsBind(GraftWeights *weights, const GraftProgram *entry,
                             GraftTensor *inputs) {
  return report({weights, entry, inputs},
                [&] { weights->bind(*entry->first, *entry->plan, inputs); });
}

GraftStatus graftWeightsReset(GraftWeights *weights) {
  return report({weights}, [&] { weights->reset(); });
}

void graftWeightsDestroy(GraftWeights *weights) { delete weights; }
