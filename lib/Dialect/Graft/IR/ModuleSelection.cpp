//===- ModuleSelection.cpp - Applies selectors to programs ----------------===//

#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Support/Selector.h"

#include "llvm/ADT/StringMap.h"

#include <set>

using namespace mlir;
using namespace graft;

namespace {
class ModuleTable {
public:
  explicit ModuleTable(ArrayRef<func::FuncOp> programs) {
    for (func::FuncOp program : programs)
      if (auto table = program->getAttrOfType<ArrayAttr>(attr::kModules))
        modules.insert_range(table.getAsRange<ModuleAttr>());
    for (ModuleAttr module : modules)
      classes[module.getPath().getValue().str()] = module.getClassName();
  }

  /// The steps in the longest prefix of a module's path that matches, or zero.
  /// A container that is never called has no entry, but can match as a prefix.
  size_t match(const Selector &selector, ModuleAttr module,
               bool withRoot) const {
    const Path &path = module.getPath().getValue();
    for (size_t length = path.getSteps().size(); length > 0; --length) {
      Path prefix = path.getPrefix(length);
      if (selector.matches(ArrayRef(prefix.getSteps()).drop_front(!withRoot),
                           classes.lookup(prefix.str())))
        return length;
    }
    return 0;
  }

  std::string suggest(StringRef text) const;

  SetVector<ModuleAttr> modules;

private:
  llvm::StringMap<StringRef> classes;
};
} // namespace

std::string ModuleTable::suggest(StringRef text) const {
  constexpr size_t kSuggestions = 3;
  auto [steps, className] = text.rsplit(':');
  bool hasClass = !className.empty() && !className.contains(']');
  std::set<std::pair<unsigned, std::string>> nearest;
  for (ModuleAttr module : modules) {
    std::string name = module.getPath().getValue().getRelative();
    if (hasClass)
      name = (steps + ":" + module.getClassName()).str();
    if (name != text)
      nearest.emplace(text.edit_distance(name), name);
  }
  std::string names;
  for (auto [rank, entry] : llvm::enumerate(nearest))
    if (rank < kSuggestions)
      names += (rank ? ", " : "; the nearest are ") + entry.second;
  return names;
}

FailureOr<ModuleSelection>
ModuleSelection::get(ArrayRef<func::FuncOp> programs,
                     ArrayRef<std::string> selectors) {
  ModuleTable table(programs);
  using Rank = std::tuple<std::array<unsigned, 4>, size_t, unsigned>;
  DenseMap<ModuleAttr, Rank> best;
  for (auto [number, text] : llvm::enumerate(selectors)) {
    llvm::Expected<Selector> selector = Selector::parse(text);
    if (!selector)
      return emitError(programs.front()->getLoc())
             << "invalid selector \"" << text
             << "\": " << llvm::toString(selector.takeError());
    auto matchesAny = [&](bool withRoot) {
      return llvm::any_of(table.modules, [&](ModuleAttr module) {
        return table.match(*selector, module, withRoot);
      });
    };
    bool withRoot = !matchesAny(false);
    if (withRoot && !matchesAny(true))
      return emitError(programs.front()->getLoc())
             << "the selector \"" << text << "\" matches no module"
             << table.suggest(text);
    std::array<unsigned, 4> specificity = selector->getSpecificity();
    // Naming the root says nothing more about which modules are meant.
    if (withRoot && specificity[0])
      --specificity[0];
    for (ModuleAttr module : table.modules)
      if (size_t depth = table.match(*selector, module, withRoot))
        best[module] = std::max(best[module], Rank(specificity, depth, number));
  }

  ModuleSelection selection;
  for (ModuleAttr module : table.modules) {
    auto [specificity, depth, number] = best.lookup(module);
    if (depth)
      selection.choices[module] = {
          number, depth < module.getPath().getValue().getSteps().size()};
  }
  return selection;
}
