//===- Findings.cpp - What tuning has learned of a kernel -----------------===//

#include "Findings.h"
#include "Neighbours.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

using namespace mlir;
using namespace graft;
using namespace graft::tuning;
namespace json = llvm::json;

/// Only the file that holds the function counts, and not the tool that has
/// loaded it, so that the tools share their findings.
template <typename Function>
static std::string describeBuildOf(Function *function) {
  Dl_info library{};
  return dladdr(reinterpret_cast<void *>(function), &library)
             ? describeFile(library.dli_fname)
             : "";
}

static std::string describeKernel(func::FuncOp kernel) {
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  copy->setName("kernel");
  SmallVector<unsigned> symbols;
  collectSymbols(kernel, symbols);
  if (symbols.empty())
    (*copy)->removeAttr(attr::kSymbols);
  std::string text;
  llvm::raw_string_ostream os(text);
  (*copy)->print(os, OpPrintingFlags()
                         .enableDebugInfo(false)
                         .printGenericOpForm()
                         .useLocalScope());
  return text;
}

FindingCache::FindingCache(func::FuncOp kernel, unsigned threads)
    : context(kernel.getContext()),
      entry("schedules", {describeBuildOf(describeHostProcessor),
                          describeBuildOf(llvm::sys::getHostCPUName),
                          describeHostProcessor(), std::to_string(threads),
                          describeKernel(kernel)}) {}

std::optional<Finding> FindingCache::read() const {
  std::optional<json::Value> value =
      llvm::expectedToOptional(json::parse(entry.read().value_or("")));
  if (!value)
    return std::nullopt;
  json::Path::Root root;
  json::ObjectMapper fields(*value, root);
  Finding finding;
  std::string schedule;
  if (!fields || !fields.map("schedule", schedule) ||
      !fields.map("default", finding.defaultSeconds) ||
      !fields.map("best", finding.bestSeconds) ||
      !fields.map("candidates", finding.candidates) ||
      !fields.map("final", finding.isFinal) ||
      !fields.map("allowance", finding.allowance) ||
      !fields.map("obstacle", finding.obstacle))
    return std::nullopt;
  finding.schedule = parseSchedule(schedule, context);
  return finding.schedule ? std::optional(finding) : std::nullopt;
}

void FindingCache::write(const Finding &finding) const {
  json::Value value =
      json::Object{{"schedule", printSchedule(finding.schedule)},
                   {"default", finding.defaultSeconds},
                   {"best", finding.bestSeconds},
                   {"candidates", finding.candidates},
                   {"final", finding.isFinal},
                   {"allowance", finding.allowance},
                   {"obstacle", finding.obstacle}};
  entry.write(llvm::formatv("{0}", value).str());
}
