//===- Join.cpp - Joins what the two arms of a branch compute -------------===//

#include "Join.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InterleavedRange.h"

#include <set>

using namespace mlir;
using namespace graft;
using namespace graft::paths;

bool Join::isWeight(Ref ref) {
  if (ref.term->argument)
    return weights.contains(ref.term);
  if (getShape(terms.getType(ref).type).size() < 2)
    return false;
  // Inputs have the lowest numbers.
  bool hasInput = false;
  for (unsigned number : ref.term->reach.set_bits()) {
    if (!terms[number]->argument)
      break;
    if (!weights.contains(terms[number]))
      return false;
    hasInput = true;
  }
  return hasInput;
}

bool Join::canChoose(Ref first, Ref second) {
  SizedType type = terms.getType(first);
  return type.type && isSizedTensor(type.type) && type == terms.getType(second);
}

bool Join::canPair(Ref first, Ref second) {
  if (first == second || !first || !second)
    return first == second;
  if (!canChoose(first, second))
    return canMerge(first, second);
  // Choosing between two weights would copy one, and keep both from being
  // packed.
  return !isWeight(first) || !isWeight(second);
}

bool Join::canMerge(Ref first, Ref second) {
  if (auto found = mergeable.find({first, second}); found != mergeable.end())
    return found->second;
  Term &lhs = *first.term, &rhs = *second.term;
  TermSet effects = terms.effects;
  effects.reset(common);
  auto isMovable = [&](const Term &term) {
    // Merging choices nests this branch in theirs, which could repeat an
    // effect.
    return !term.argument && !common.contains(&term) &&
           !(term.isChoice() ? term.reach.anyCommon(effects)
                             : effects.contains(&term));
  };
  // Ops from different lines are merged only if no branch can give their value.
  bool isNeeded = !first.isEffect() && !canChoose(first, second);
  bool result = first.index == second.index && lhs.kind == rhs.kind &&
                isMovable(lhs) && isMovable(rhs) &&
                lhs.signature == rhs.signature &&
                (lhs.site == rhs.site || isNeeded) &&
                llvm::equal(lhs.operands, rhs.operands,
                            [&](Ref a, Ref b) { return canPair(a, b); });
  return mergeable[{first, second}] = result;
}

Ref Join::choose(Ref first, Ref second) {
  return terms.addChoice(decision, condition, first, second, common);
}

Ref Join::merge(Ref first, Ref second) {
  Term &lhs = *first.term, &rhs = *second.term;
  SmallVector<Ref> operands;
  for (auto [a, b] : llvm::zip_equal(lhs.operands, rhs.operands))
    operands.push_back(a == b ? a : joined.at({a, b}));
  if (!lhs.isChoice())
    return {terms.addMerged(lhs, rhs, operands), first.index};
  TermSet early = lhs.needs & rhs.needs;
  for (auto [pair, ref] : joined)
    if (lhs.needs.contains(pair.first.term) &&
        rhs.needs.contains(pair.second.term))
      early.insert(ref.term);
  return terms.addChoice(lhs.model, operands[0], operands[1], operands[2],
                         early);
}

Ref Join::join(Ref first, Ref second) {
  if (first == second)
    return first;
  SmallVector<Pair> pending{{first, second}}, fresh;
  std::set<Pair> seen;
  for (size_t at = 0; at < pending.size(); ++at) {
    auto [a, b] = pending[at];
    if (a == b || joined.count({a, b}) || !seen.insert({a, b}).second)
      continue;
    fresh.emplace_back(a, b);
    if (canMerge(a, b))
      for (auto [x, y] : llvm::zip_equal(a.term->operands, b.term->operands))
        pending.emplace_back(x, y);
  }
  auto getOrder = [](const Pair &pair) {
    return std::tuple(pair.first.term->number, pair.second.term->number,
                      pair.first.index, pair.second.index);
  };
  llvm::sort(fresh, [&](const Pair &lhs, const Pair &rhs) {
    return getOrder(lhs) < getOrder(rhs);
  });
  for (auto [a, b] : fresh) {
    Ref both = canMerge(a, b) ? merge(a, b) : choose(a, b);
    joined[{a, b}] = both;
  }
  return joined.at({first, second});
}

static std::string describe(const SizedType &sized) {
  if (!isSizedTensor(sized.type))
    return sized.type.isInteger() ? "a number" : "a Python value";
  Type element = getElementTypeOrSelf(sized.type);
  if (!sized.sizes.empty())
    return llvm::formatv("a tensor of {0} whose size depends on data", element);
  return llvm::formatv("a tensor of {0} with shape {1}", element,
                       llvm::interleaved_array(getShape(sized.type)).str());
}

FailureOr<Ref> Join::joinValues(Ref first, Ref second) {
  if (first == second)
    return first;
  if (first && second) {
    if (canChoose(first, second) || canMerge(first, second))
      return join(first, second);
    return emitErrorInScope(decision->getLoc())
           << "the arms of this branch on a tensor's value give results of "
              "different structure, "
           << describe(terms.getType(first)) << " and "
           << describe(terms.getType(second))
           << "; make them give the same, or use torch.compile";
  }
  Ref only = first ? first : second;
  SizedType type = terms.getType(only);
  if (common.contains(only.term) || isa<ObjectOp, SizeOp>(only.term->model))
    return only;
  if (isSizedTensor(type.type) && llvm::all_of(type.sizes, [&](Ref size) {
        return common.contains(size.term);
      }))
    return choose(first, second);
  return emitErrorInScope(decision->getLoc())
         << "one arm of this branch on a tensor's value writes and then "
            "raises, so the other cannot give "
         << describe(type) << "; raise before writing, or use torch.compile";
}

SmallVector<Ref> Join::joinEffects(ArrayRef<Ref> first, ArrayRef<Ref> second) {
  SmallVector<Ref> kept, others;
  llvm::copy_if(second, std::back_inserter(others),
                [&](Ref each) { return !llvm::is_contained(first, each); });
  for (Ref effect : first) {
    auto *twin =
        llvm::find_if(others, [&](Ref each) { return canMerge(effect, each); });
    if (llvm::is_contained(second, effect)) {
      kept.push_back(effect);
    } else if (twin == others.end()) {
      kept.push_back(choose(effect, {}));
    } else {
      kept.push_back(join(effect, *twin));
      others.erase(twin);
    }
  }
  for (Ref effect : others)
    kept.push_back(choose({}, effect));
  return kept;
}
