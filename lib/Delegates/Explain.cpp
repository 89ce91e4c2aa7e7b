//===- Explain.cpp - Report which ops went where, and why -----------------===//

#include "graft/Delegates/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/IR/SharedState.h"
#include "graft/Support/Json.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace graft {
#define GEN_PASS_DEF_EXPLAIN
#include "graft/Delegates/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
namespace json = llvm::json;

namespace {
/// Ops of one module that share a name, a place and their reasons.
struct OpGroup {
  std::string name, place;
  /// The number of the region, or -1.
  int64_t region = -1;
  std::map<std::string, std::string> declined;
  int64_t count = 0;
};

struct ModuleEntry {
  ModuleAttr scope;
  SmallVector<OpGroup> groups;
};

struct RegionEntry {
  std::string delegate;
  int64_t ops = 0, bytesOwned = 0, bytesIn = 0, bytesOut = 0;
  /// The path of each weight or buffer that the host keeps, and the reason.
  SmallVector<std::pair<std::string, std::string>> denied;
};

class Explanation {
public:
  Explanation(func::FuncOp program, const SymbolTable &symbols,
              const SharedState &state);

  json::Value toJson() const;
  std::string toText() const;

private:
  int64_t getBytes(Value value) const;
  void addOp(Operation *op, StringRef place, int64_t region);
  void addRegion(func::CallOp call, func::FuncOp body);

  SymbolRanges ranges;
  const SharedState &state;
  /// By path. Ops that lie in no module are under null.
  llvm::MapVector<Attribute, ModuleEntry> modules;
  SmallVector<RegionEntry> regions;
  std::map<std::string, DenseSet<Value>> owned;
};
} // namespace

int64_t Explanation::getBytes(Value value) const {
  if (!isSizedTensor(value.getType()))
    return 0;
  return ranges.getHint(IndexExpr::product(getShape(value)) *
                        getElementBytes(getElementTypeOrSelf(value)));
}

void Explanation::addOp(Operation *op, StringRef place, int64_t region) {
  if (!isa_and_present<GraftDialect>(op->getDialect()) ||
      isa<SizeOp, ObjectOp, YieldOp>(op))
    return;
  OpGroup group{op->getName().stripDialect().str(), place.str(), region, {}};
  if (auto aten = dyn_cast<AtenOp>(op))
    group.name = aten.getCallee();
  else if (auto unary = dyn_cast<UnaryOp>(op))
    group.name = stringifyEnum(unary.getKind());
  else if (auto binary = dyn_cast<BinaryOp>(op))
    group.name = stringifyEnum(binary.getKind());
  if (auto verdicts = op->getAttrOfType<DictionaryAttr>(attr::kVerdicts))
    for (NamedAttribute verdict : verdicts)
      if (auto reason = dyn_cast<StringAttr>(verdict.getValue()))
        group.declined[verdict.getName().str()] = reason.str();
  if (auto reason = op->getAttrOfType<StringAttr>(attr::kDeclined))
    group.declined["graft"] = reason.str();

  ModuleAttr scope = getScope(op->getLoc());
  SmallVector<OpGroup> &groups =
      modules[scope ? scope.getPath() : Attribute()].groups;
  OpGroup *alike = llvm::find_if(groups, [&](const OpGroup &other) {
    return std::tie(other.name, other.region, other.declined) ==
           std::tie(group.name, group.region, group.declined);
  });
  ++(alike == groups.end() ? groups.emplace_back(group) : *alike).count;
}

/// Says why a call's delegate does not own an operand; or nothing if that is no
/// tensor of the program's state.
static std::string explainDenial(OpOperand &operand, StringRef delegate,
                                 const SharedState &state) {
  func::FuncOp program = getFunctionOfArgument(operand.get());
  auto argument = dyn_cast<BlockArgument>(operand.get());
  if (!program || !isSizedTensor(argument.getType()) ||
      isa<ArgumentAttr>(getOrigin(program, argument.getArgNumber())))
    return "";
  if (getWrittenArguments(program)[argument.getArgNumber()]) {
    std::string reason =
        checkUpdate(cast<func::CallOp>(operand.getOwner()), delegate, argument);
    // Without freezing, no delegate is listed as one that mutates.
    DelegateAttr listed = findDelegate(program, delegate);
    if (listed && !listed.getMutates() &&
        llvm::none_of(program.getArguments(), isFrozenArgument))
      reason += ", or freeze is off";
    return reason;
  }
  if (state.isWritten(argument))
    return "another entry point writes that tensor";
  return cast<TensorType>(argument.getType()).hasStaticShape()
             ? "that tensor is not frozen"
             : "that tensor has no fixed shape";
}

void Explanation::addRegion(func::CallOp call, func::FuncOp body) {
  auto number = static_cast<int64_t>(regions.size());
  RegionEntry &region = regions.emplace_back();
  region.delegate = body->getAttrOfType<StringAttr>(attr::kDelegate).str();
  DenseSet<Value> &ownedByDelegate = owned[region.delegate];
  for (OpOperand &operand : call->getOpOperands()) {
    (isOwned(operand) ? region.bytesOwned : region.bytesIn) +=
        getBytes(operand.get());
    if (isOwned(operand))
      ownedByDelegate.insert(operand.get());
    else if (region.delegate != kPyTorchDelegate)
      if (std::string reason = explainDenial(operand, region.delegate, state);
          !reason.empty())
        region.denied.emplace_back(getInputPath(operand.get()).getValue().str(),
                                   reason);
  }
  for (OpResult result : call.getResults())
    region.bytesOut += getUpdatedOperand(result) ? 0 : getBytes(result);
  for (Operation &op : body.getOps()) {
    region.ops += !isa<func::ReturnOp>(op);
    addOp(&op, region.delegate, number);
  }
}

Explanation::Explanation(func::FuncOp program, const SymbolTable &symbols,
                         const SharedState &state)
    : ranges(program), state(state) {
  if (auto table = program->getAttrOfType<ArrayAttr>(attr::kModules))
    for (auto scope : table.getAsRange<ModuleAttr>())
      modules.try_emplace(scope.getPath(), ModuleEntry{scope, {}});
  program.walk([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    auto body =
        call ? symbols.lookup<func::FuncOp>(call.getCallee()) : func::FuncOp();
    if (body && body->hasAttr(attr::kDelegate))
      addRegion(call, body);
    else
      addOp(op, "graft", -1);
  });
}

static json::Value getPath(ModuleAttr scope) {
  return scope ? json::Value(graft::toText(scope.getPath().getValue().str()))
               : nullptr;
}

json::Value Explanation::toJson() const {
  json::Array moduleList, regionList, deniedList;
  for (const auto &[path, module] : modules) {
    json::Array ops;
    for (const OpGroup &group : module.groups) {
      json::Object declined;
      for (const auto &[who, reason] : group.declined)
        declined[graft::toText(who)] = graft::toText(reason);
      ops.push_back(json::Object{
          {"name", graft::toText(group.name)},
          {"count", group.count},
          {"place", graft::toText(group.place)},
          {"region", group.region < 0 ? json::Value(nullptr) : group.region},
          {"declined", std::move(declined)}});
    }
    ModuleAttr scope = module.scope;
    moduleList.push_back(json::Object{
        {"path", getPath(scope)},
        {"class", graft::toText(scope ? scope.getClassName() : "")},
        {"parent", getPath(scope ? scope.getParent() : scope)},
        {"ops", std::move(ops)}});
  }
  for (const RegionEntry &region : regions)
    regionList.push_back(
        json::Object{{"delegate", graft::toText(region.delegate)},
                     {"ops", region.ops},
                     {"bytes_owned", region.bytesOwned},
                     {"bytes_in", region.bytesIn},
                     {"bytes_out", region.bytesOut}});
  for (auto [number, region] : llvm::enumerate(regions))
    for (const auto &[path, reason] : region.denied)
      deniedList.push_back(
          json::Object{{"region", static_cast<int64_t>(number)},
                       {"path", graft::toText(path)},
                       {"reason", reason}});
  json::Object totals;
  for (const auto &[delegate, values] : owned) {
    int64_t bytes = 0;
    for (Value value : values)
      bytes += getBytes(value);
    totals[graft::toText(delegate)] = bytes;
  }
  return json::Object{{"modules", std::move(moduleList)},
                      {"regions", std::move(regionList)},
                      {"denied", std::move(deniedList)},
                      {"bytes_owned", std::move(totals)}};
}

std::string Explanation::toText() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (auto [number, region] : llvm::enumerate(regions)) {
    os << llvm::formatv(
        "region {0}: {1}, {2} ops, owns {3} bytes, takes {4}, gives {5}\n",
        number, region.delegate, region.ops, region.bytesOwned, region.bytesIn,
        region.bytesOut);
    for (const auto &[path, reason] : region.denied)
      os << "  " << region.delegate << " cannot own " << path << ": " << reason
         << '\n';
  }
  for (const auto &[path, module] : modules) {
    if (module.groups.empty())
      continue;
    if (ModuleAttr scope = module.scope)
      os << scope.getPath().getValue().str() << " (" << scope.getClassName()
         << ")\n";
    else
      os << "outside any module\n";
    for (const OpGroup &group : module.groups) {
      os << "  " << group.name;
      if (group.count > 1)
        os << " x" << group.count;
      os << " -> " << group.place;
      if (group.region >= 0)
        os << ", region " << group.region;
      for (const auto &[who, reason] : group.declined)
        os << "; not " << who << ": " << reason;
      os << '\n';
    }
  }
  return text;
}

namespace {
struct Explain : graft::impl::ExplainBase<Explain> {
  using Base::Base;

  LogicalResult explain(func::FuncOp program, const SharedState &state,
                        bool hasSiblings) {
    Explanation explanation(program, SymbolTable(getOperation()), state);
    if (format == "text") {
      if (hasSiblings)
        llvm::outs() << "entry point " << program.getName() << '\n';
      llvm::outs() << explanation.toText();
    } else if (format == "json") {
      llvm::outs() << llvm::formatv("{0:2}\n", explanation.toJson());
    } else if (format == "attach") {
      json::Value both = explanation.toJson();
      (*both.getAsObject())["text"] = graft::toText(explanation.toText());
      program->setAttr(attr::kReport,
                       StringAttr::get(&getContext(), serializeJson(both)));
    } else {
      return emitError(program.getLoc(),
                       "the format must be text, json or attach");
    }
    return success();
  }

  void runOnOperation() override {
    auto programs = getEntryPoints(getOperation());
    if (failed(programs))
      return signalPassFailure();
    SharedState state(getOperation());
    for (func::FuncOp program : *programs)
      if (failed(explain(program, state, programs->size() > 1)))
        return signalPassFailure();
  }
};
} // namespace
