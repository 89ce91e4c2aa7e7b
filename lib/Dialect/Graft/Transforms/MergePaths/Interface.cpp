//===- Interface.cpp - What the callers of merged paths see ---------------===//

#include "Interface.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace graft;
using namespace graft::paths;

/// Starts an error at the branch where two paths part.
static InFlightDiagnostic emitAtFork(const TracedPath &first,
                                     const TracedPath &second) {
  Location location = func::FuncOp(second.function).getLoc();
  for (auto [lhs, rhs] : llvm::zip(first.decisions, second.decisions)) {
    DecideOp one = lhs.op, other = rhs.op;
    location = one.getLoc();
    if (one.getTaken() != other.getTaken())
      break;
  }
  return emitErrorInScope(location);
}

LogicalResult paths::verifyInterfaces(ArrayRef<TracedPath> paths) {
  func::FuncOp first = paths.front().function;
  for (const TracedPath &path : paths) {
    func::FuncOp function = path.function;
    if (path.raise && path.results.size() != path.writes.size())
      return emitErrorInScope(path.raise->getLoc())
             << "a path that raises can give only its writes";
    for (unsigned at : llvm::seq(first.getNumArguments()))
      if (function.getArgumentTypes()[at] != first.getArgumentTypes()[at] ||
          function.getArgAttr(at, attr::kStrides) !=
              first.getArgAttr(at, attr::kStrides) ||
          (first.getArgumentTypes()[at].isInteger() &&
           function.getArgAttr(at, attr::kValue) !=
               first.getArgAttr(at, attr::kValue)))
        return emitAtFork(paths.front(), path)
               << "the arms of this branch assume different things of the "
                  "sizes of "
               << getPaths(getOrigin(first, at))[0].getValue().str()
               << "; say in dynamic_shapes which sizes are equal or fixed";
  }
  if (llvm::all_of(paths, [](const TracedPath &path) { return path.raise; }))
    return emitAtFork(paths.front(), paths.back())
           << "every path through the model raises";
  return success();
}

/// The positions of the results that are no writes.
static SmallVector<unsigned> getGiven(func::FuncOp function, bool withStorage) {
  SmallVector<unsigned> given;
  for (unsigned at : llvm::seq(function.getNumResults()))
    if (!function.getResultAttr(at, attr::kWrites) &&
        (withStorage || !function.getResultAttr(at, attr::kStorage)))
      given.push_back(at);
  return given;
}

FailureOr<SmallVector<SharedResult>>
paths::findSharedResults(ArrayRef<TracedPath> paths, const Terms &terms) {
  SmallVector<const TracedPath *> returning;
  for (const TracedPath &path : paths)
    if (!path.raise)
      returning.push_back(&path);
  func::FuncOp first = returning.front()->function;
  SmallVector<unsigned> given = getGiven(first, /*withStorage=*/false);
  for (const TracedPath *path : returning)
    if (!llvm::equal(getGiven(path->function, /*withStorage=*/false),
                     llvm::seq<unsigned>(given.size())))
      return emitAtFork(*returning.front(), *path)
             << "each path must give the same number of results, ahead of its "
                "storage and its writes";

  auto holds = [&](auto predicate) {
    return llvm::all_of(returning, [&](const TracedPath *path) {
      return predicate(path->function);
    });
  };
  auto agree = [&](unsigned at, StringRef name) {
    SmallVector<unsigned> symbols;
    if (Attribute value = first.getResultAttr(at, name))
      collectSymbols(value, symbols);
    return llvm::none_of(symbols, [&](auto id) { return terms.isLate(id); }) &&
           holds([&](func::FuncOp function) {
             return function.getResultAttr(at, name) ==
                    first.getResultAttr(at, name);
           });
  };
  auto agreeOnMemory = [&](unsigned at) {
    return agree(at, attr::kAlias) && agree(at, attr::kStrides);
  };
  SmallVector<unsigned> all = getGiven(first, /*withStorage=*/true);
  bool keepsStorage = holds([&](func::FuncOp function) {
    return llvm::equal(getGiven(function, /*withStorage=*/true),
                       llvm::seq<unsigned>(all.size())) &&
           function.getResultTypes().take_front(all.size()) ==
               first.getResultTypes().take_front(all.size());
  });
  if (keepsStorage && llvm::all_of(all, agreeOnMemory))
    given = all;

  SmallVector<SharedResult> results;
  for (unsigned at : given) {
    NamedAttrList attributes(first.getResultAttrDict(at));
    attributes.erase(attr::kStorage);
    auto alias = first.getResultAttrOfType<AliasAttr>(at, attr::kAlias);
    bool losesOwner = alias && alias.getKind() == AliasKind::Result &&
                      (alias.getPosition() >= given.size() ||
                       !agreeOnMemory(alias.getPosition()));
    if (!agreeOnMemory(at) || losesOwner) {
      attributes.erase(attr::kAlias);
      // The strides of a view may not suit a tensor of its own.
      if (!agree(at, attr::kStrides) || holds([&](func::FuncOp function) {
            return function.getResultAttr(at, attr::kAlias);
          }))
        attributes.erase(attr::kStrides);
    }
    results.push_back({at, attributes.getDictionary(first.getContext())});
  }
  return results;
}

func::FuncOp paths::declareMerged(ArrayRef<TracedPath> paths) {
  func::FuncOp first = paths.front().function;
  OpBuilder builder(first);
  auto merged = builder.cloneWithoutRegions(first);
  merged.setSymNameAttr(cast<StringAttr>(merged->removeAttr(attr::kPathOf)));
  merged.setPublic();
  merged.removeResAttrsAttr();
  merged.setType(builder.getFunctionType(first.getArgumentTypes(), {}));
  merged.addEntryBlock();
  for (StringRef name : {attr::kGuards, attr::kModules}) {
    SetVector<Attribute> united;
    for (const TracedPath &path : paths)
      if (auto own = path.function->getAttrOfType<ArrayAttr>(name))
        united.insert_range(own);
    if (!united.empty())
      merged->setAttr(name, builder.getArrayAttr(united.getArrayRef()));
  }
  return merged;
}

SmallVector<Attribute> paths::getSharedSymbols(ArrayRef<TracedPath> paths,
                                               const Terms &terms) {
  SmallVector<Attribute> symbols;
  for (unsigned id : llvm::seq(terms.getFirstLateSymbol())) {
    SymbolAttr range = SymbolRanges(paths.front().function).getSymbol(id);
    for (const TracedPath &path : paths) {
      SymbolAttr other = SymbolRanges(path.function).getSymbol(id);
      int64_t min = std::max(range.getMin(), other.getMin());
      int64_t max = std::min(range.getMax(), other.getMax());
      if (!terms.isLate(id) && min <= max)
        range = SymbolAttr::get(range.getContext(), min, max, range.getHint());
    }
    symbols.push_back(range);
  }
  return symbols;
}
