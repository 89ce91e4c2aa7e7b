//===- Findings.cpp - What tuning has learned -----------------------------===//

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

std::string tuning::describeFunction(func::FuncOp function) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  copy->setName("function");
  SmallVector<unsigned> symbols;
  collectSymbols(function, symbols);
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

std::string tuning::printTime(double seconds) {
  return llvm::formatv("{0:f2} us", 1e6 * seconds);
}

static CacheEntry findEntry(func::FuncOp function, const std::string &machine) {
  return {"schedules",
          {describeBuildOf(describeHostProcessor),
           describeBuildOf(llvm::sys::getHostCPUName), machine,
           describeFunction(function)}};
}

static std::optional<json::Value> readJson(const CacheEntry &entry) {
  return llvm::expectedToOptional(json::parse(entry.read().value_or("")));
}

FindingCache::FindingCache(func::FuncOp kernel, const std::string &machine)
    : context(kernel.getContext()), entry(findEntry(kernel, machine)) {}

std::optional<Finding> FindingCache::read() const {
  std::optional<json::Value> value = readJson(entry);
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
      !fields.map("dropped", finding.dropped) ||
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
                   {"dropped", finding.dropped},
                   {"final", finding.isFinal},
                   {"allowance", finding.allowance},
                   {"obstacle", finding.obstacle}};
  entry.write(llvm::formatv("{0}", value).str());
}

OutcomeCache::OutcomeCache(func::FuncOp function, const std::string &machine)
    : entry(findEntry(function, machine)) {}

std::optional<Outcome> OutcomeCache::read() const {
  std::optional<json::Value> value = readJson(entry);
  if (!value)
    return std::nullopt;
  json::Path::Root root;
  json::ObjectMapper fields(*value, root);
  Outcome outcome;
  if (!fields || !fields.map("holder", outcome.holderSeconds) ||
      !fields.map("challenger", outcome.challengerSeconds) ||
      !fields.map("won", outcome.isWon) ||
      !fields.map("final", outcome.isFinal) ||
      !fields.map("limit", outcome.limit))
    return std::nullopt;
  return outcome;
}

void OutcomeCache::write(const Outcome &outcome) const {
  json::Value value = json::Object{{"holder", outcome.holderSeconds},
                                   {"challenger", outcome.challengerSeconds},
                                   {"won", outcome.isWon},
                                   {"final", outcome.isFinal},
                                   {"limit", outcome.limit}};
  entry.write(llvm::formatv("{0}", value).str());
}
