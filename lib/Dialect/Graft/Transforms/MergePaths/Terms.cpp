//===- Terms.cpp - Numbers the values of several paths --------------------===//

#include "Terms.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/IR/Builders.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace graft;
using namespace graft::paths;

bool TermSet::contains(const Term *term) const {
  return term->number < size() && test(term->number);
}

void TermSet::insert(const Term *term) {
  if (term->number >= size())
    resize(term->number + 1);
  set(term->number);
}

void TermSet::erase(const Term *term) {
  if (contains(term))
    reset(term->number);
}

bool Term::hasValue() const {
  return !isChoice() || !(operands[1] ? operands[1] : operands[2]).isEffect();
}

Ref Term::getSize(unsigned at) {
  unsigned numGiven = symbols.size() - ranges.size();
  if (at < numGiven)
    return operands[numValues + at];
  return {this, model->getNumResults() + at - numGiven};
}

SmallVector<Value> paths::getReadValues(Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  SmallVector<Value> values(op->getOperands());
  llvm::append_range(values, captured);
  return values;
}

/// An attribute that two ops share if they do the same to `getReadValues`.
static Attribute describe(Operation *root) {
  Builder builder(root);
  SmallVector<Attribute> parts;
  DenseMap<Value, unsigned> numbers;
  auto addValue = [&](Value value) {
    parts.push_back(builder.getIndexAttr(
        numbers.try_emplace(value, numbers.size()).first->second));
  };
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    parts.append({op->getName().getIdentifier(), op->getAttrDictionary(),
                  builder.getTypeArrayAttr(op->getResultTypes())});
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), addValue);
    if (op != root) {
      llvm::for_each(op->getResults(), addValue);
      llvm::for_each(op->getOperands(), addValue);
    }
  });
  return builder.getArrayAttr(parts);
}

/// An arm may call a module too, so the count of its calls is left out.
static Attribute getSite(Location location) {
  SmallVector<Attribute> parts;
  if (auto line = location->findInstanceOf<FileLineColLoc>())
    parts.push_back(line);
  for (ModuleAttr scope = getScope(location); scope; scope = scope.getParent())
    parts.push_back(scope.getPath());
  return ArrayAttr::get(location.getContext(), parts);
}

static void widen(MutableArrayRef<SymbolAttr> ranges,
                  ArrayRef<SymbolAttr> others) {
  for (auto [range, other] : llvm::zip_equal(ranges, others))
    range = SymbolAttr::get(
        range.getContext(), std::min(range.getMin(), other.getMin()),
        std::max(range.getMax(), other.getMax()), range.getHint());
}

Terms::Terms(func::FuncOp first)
    : early(getInputSymbols(first)),
      firstLate(early.empty() ? 0 : early.back() + 1) {
  for (BlockArgument argument : first.getArguments()) {
    Term input;
    input.kind = Term::Kind::Input;
    input.argument = argument;
    input.signature = Builder(first).getIndexAttr(argument.getArgNumber());
    add(std::move(input));
  }
}

Term *Terms::add(Term term) {
  auto [entry, isNew] =
      known.try_emplace({term.signature.getAsOpaquePointer(),
                         term.site.getAsOpaquePointer(), term.operands});
  if (!isNew) {
    widen(entry->second->ranges, term.ranges);
    return entry->second;
  }
  term.number = all.size();
  for (Ref operand : term.operands) {
    if (operand)
      term.reach |= operand.term->reach;
    if (!term.isChoice())
      term.needs |= operand.term->needs;
  }
  term.reach.insert(&term);
  term.needs.insert(&term);
  return entry->second = &all.emplace_back(std::move(term));
}

Attribute Terms::renumber(Attribute attribute,
                          ArrayRef<unsigned> symbols) const {
  if (symbols.empty())
    return attribute;
  DenseMap<unsigned, IndexExpr> numbers;
  for (auto [at, symbol] : llvm::enumerate(symbols))
    numbers[symbol] = IndexExpr::symbol(firstLate + at);
  return makeSymbolReplacer(numbers).replace(attribute);
}

Term *Terms::addOp(Operation *op, ArrayRef<Ref> values,
                   DenseMap<unsigned, Ref> &sizes, Ref previous,
                   unsigned position) {
  Term term;
  term.model = op;
  term.position = position;
  term.operands.assign(values);
  term.numValues = values.size();
  collectSymbols(op, term.symbols);
  llvm::erase_if(term.symbols, [&](unsigned id) { return !isLate(id); });
  llvm::sort(term.symbols, [&](unsigned lhs, unsigned rhs) {
    return std::pair(!sizes.contains(lhs), lhs) <
           std::pair(!sizes.contains(rhs), rhs);
  });
  for (unsigned symbol : term.symbols) {
    if (sizes.contains(symbol))
      term.operands.push_back(sizes.at(symbol));
    else
      term.ranges.push_back(
          SymbolRanges(op->getParentOfType<func::FuncOp>()).getSymbol(symbol));
  }
  if (previous)
    term.operands.push_back(previous);
  Builder builder(op);
  term.signature = builder.getArrayAttr(
      {renumber(describe(op), term.symbols),
       builder.getIndexAttr(static_cast<int64_t>(term.ranges.size()))});
  term.site = getSite(op->getLoc());
  SmallVector<unsigned> symbols = term.symbols;
  Term *added = add(std::move(term));
  for (auto [at, symbol] : llvm::enumerate(symbols))
    sizes.try_emplace(symbol, added->getSize(at));
  return added;
}

Term *Terms::addMerged(const Term &first, const Term &second,
                       ArrayRef<Ref> operands) {
  Term term = first;
  term.operands.assign(operands);
  term.position = std::max(first.position, second.position);
  term.reach = term.needs = TermSet();
  widen(term.ranges, second.ranges);
  return add(std::move(term));
}

Ref Terms::addChoice(Operation *decision, Ref condition, Ref first, Ref second,
                     const TermSet &early) {
  Term term;
  term.kind = Term::Kind::Choice;
  term.model = decision;
  term.position = condition.term->position;
  term.site = condition.term->site;
  term.operands = {condition, first, second};
  TermSet before;
  for (Ref arm : {first, second})
    if (arm)
      before |= arm.term->reach & early;
  if (first && second)
    before |= first.term->needs & second.term->needs;
  term.needs = condition.term->needs;
  for (unsigned number : before.set_bits())
    term.needs |= all[number].needs;
  unsigned index = term.hasValue() ? 0 : Ref::kEffect;
  return {add(std::move(term)), index};
}

SizedType Terms::getType(Ref ref) {
  Term &term = *ref.term;
  if (term.argument)
    return {term.argument.getType(), {}};
  if (term.isChoice())
    return getType(term.operands[1] ? term.operands[1] : term.operands[2]);
  if (ref.index >= term.model->getNumResults())
    return {};
  Type type = term.model->getResult(ref.index).getType();
  SmallVector<unsigned> symbols;
  collectSymbols(type, symbols);
  llvm::erase_if(symbols, [&](unsigned id) { return !isLate(id); });
  SizedType sized{
      cast<TypeAttr>(renumber(TypeAttr::get(type), symbols)).getValue(), {}};
  for (unsigned symbol : symbols)
    sized.sizes.push_back(
        term.getSize(llvm::find(term.symbols, symbol) - term.symbols.begin()));
  return sized;
}
