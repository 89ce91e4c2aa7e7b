//===- TermEmitter.cpp - Turns terms into ops and branches ----------------===//

#include "TermEmitter.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace graft;
using namespace graft::paths;

void TermEmitter::emit(ArrayRef<Ref> wanted) {
  for (Ref ref : wanted)
    if (ref)
      pending |= ref.term->needs;
  pending.reset(visible);
  SmallVector<Term *> order;
  for (unsigned number : pending.set_bits())
    order.push_back(terms[number]);
  llvm::sort(order, [](const Term *lhs, const Term *rhs) {
    return std::tie(lhs->position, lhs->number) <
           std::tie(rhs->position, rhs->number);
  });
  for (Term *term : order)
    emitWithOperands(term);
}

void TermEmitter::emitOperands(ArrayRef<Term *> users) {
  TermSet operands;
  for (Term *user : users)
    operands |= user->reach & pending;
  for (Term *user : users) {
    operands.erase(user);
    started.insert(user);
  }
  for (unsigned number : operands.set_bits())
    emitWithOperands(terms[number]);
}

void TermEmitter::emitWithOperands(Term *term) {
  if (!pending.contains(term))
    return;
  emitOperands(term);
  SmallVector<Term *> group{term};
  if (term->isChoice()) {
    // Another choice joins the branch unless it has to wait for this one.
    TermSet alike;
    for (unsigned number : pending.set_bits())
      if (terms[number]->isChoice() &&
          terms[number]->operands[0] == term->operands[0])
        alike.insert(terms[number]);
    TermSet blocking = started & pending;
    blocking |= alike;
    for (unsigned number : alike.set_bits())
      if (!started.contains(terms[number]) &&
          (terms[number]->reach & blocking).count() == 1)
        group.push_back(terms[number]);
    emitOperands(group);
    emitBranch(group);
  } else {
    emitOp(term);
  }
  for (Term *each : group) {
    pending.erase(each);
    visible.insert(each);
  }
}

void TermEmitter::emitOp(Term *term) {
  IRMapping mapping;
  SmallVector<Value> values;
  for (Ref ref : ArrayRef(term->operands).take_front(term->numValues))
    values.push_back(emitted.values.at(ref));
  unsigned numOperands = term->model->getNumOperands();
  mapping.map(ArrayRef(getReadValues(term->model)).drop_front(numOperands),
              ArrayRef(values).drop_front(numOperands));
  Operation *op = term->model->clone(mapping);
  block.push_back(op);
  op->setOperands(ArrayRef(values).take_front(numOperands));
  for (OpResult result : op->getResults())
    emitted.values[{term, result.getResultNumber()}] = result;

  for (auto [at, range] : llvm::enumerate(term->ranges)) {
    emitted.sizes[{term, op->getNumResults() + static_cast<unsigned>(at)}] =
        emitted.symbols.size();
    emitted.symbols.push_back(range);
  }
  DenseMap<unsigned, IndexExpr> symbols;
  for (auto [at, symbol] : llvm::enumerate(term->symbols))
    symbols[symbol] = IndexExpr::symbol(emitted.sizes.at(term->getSize(at)));
  if (!symbols.empty())
    makeSymbolReplacer(symbols).recursivelyReplaceElementsIn(
        op, /*replaceAttrs=*/true, /*replaceLocs=*/false,
        /*replaceTypes=*/true);
}

/// What an arm gives where the call fails before anybody looks.
static Value buildFiller(Type type, Operation *yield) {
  TensorBuilder b(yield);
  Type element = getElementTypeOrSelf(type);
  if (isElementType(element))
    return b.full(getShape(type), element, 0.0);
  Value zeros = b.full(getShape(type), b.getI8Type(), 0.0);
  return AtenOp::create(b, type, "aten._to_copy.default",
                        b.getStrArrayAttr({"self", "dtype"}),
                        b.getArrayAttr({OperandAttr::get(b.getContext(), 0),
                                        TypeAttr::get(element)}),
                        /*ordered=*/false, zeros)
      .getResult(0);
}

void TermEmitter::emitBranch(ArrayRef<Term *> choices) {
  Location location = choices.front()->model->getLoc();
  Value condition = emitted.values.at(choices.front()->operands[0]);
  auto valued = llvm::filter_to_vector(
      choices, [](const Term *choice) { return choice->hasValue(); });
  SmallVector<Type> types(valued.size());
  std::array<Region, 2> arms;
  std::array<SmallVector<Value>, 2> yielded;
  for (auto [side, arm, values] : llvm::enumerate(arms, yielded)) {
    SmallVector<Ref> wanted;
    for (Term *choice : choices)
      wanted.push_back(choice->operands[1 + side]);
    TermEmitter(terms, emitted, visible, arm.emplaceBlock()).emit(wanted);
    for (auto [choice, type] : llvm::zip_equal(valued, types)) {
      Ref ref = choice->operands[1 + side];
      values.push_back(ref ? emitted.values.at(ref) : Value());
      type = ref ? values.back().getType() : type;
    }
  }
  OpBuilder builder(location.getContext());
  builder.setInsertionPointToEnd(&block);
  auto branch = IfOp::create(builder, location, types, condition);
  for (auto [region, arm, values] :
       llvm::zip_equal(branch->getRegions(), arms, yielded)) {
    region.takeBody(arm);
    builder.setInsertionPointToEnd(&region.front());
    Operation *yield = YieldOp::create(builder, location, ValueRange());
    for (auto [value, type] : llvm::zip_equal(values, types))
      value = value ? value : buildFiller(type, yield);
    yield->setOperands(values);
  }
  for (auto [choice, result] : llvm::zip_equal(valued, branch.getResults()))
    emitted.values[{choice, 0}] = result;
}
