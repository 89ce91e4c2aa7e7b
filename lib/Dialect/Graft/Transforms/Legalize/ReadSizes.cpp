//===- ReadSizes.cpp - Keeps on the device what the host need not read ----===//

#include "ReadSizes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace graft;

static Formula evaluate(const IndexExpr &expr, unsigned symbol,
                        const Formula &value);

static Formula evaluate(const IndexExpr::Atom &atom, unsigned symbol,
                        const Formula &value) {
  using Kind = IndexExpr::Kind;
  if (atom.kind == Kind::Symbol)
    return atom.id == symbol ? value : value.like(IndexExpr::symbol(atom.id));
  Formula lhs = evaluate(atom.lhs(), symbol, value);
  Formula rhs = evaluate(atom.rhs(), symbol, value);
  if (atom.kind == Kind::Min || atom.kind == Kind::Max)
    return lhs.apply(atom.kind == Kind::Min ? BinaryKind::Min : BinaryKind::Max,
                     rhs);
  Formula rest = lhs % rhs;
  rest = rest.where(rest >= 0, rest + rhs);
  return atom.kind == Kind::Mod ? rest : (lhs - rest) / rhs;
}

static Formula evaluate(const IndexExpr &expr, unsigned symbol,
                        const Formula &value) {
  Formula sum = value.like(0);
  for (const IndexExpr::Term &term : expr.getTerms()) {
    Formula product = value.like(term.coefficient);
    for (const IndexExpr::Atom &atom : term.factors)
      product = product * evaluate(atom, symbol, value);
    sum = sum + product;
  }
  return sum;
}

void graft::removeNeedlessReads(func::FuncOp function) {
  SymbolRanges ranges(function);
  llvm::MapVector<unsigned, ReadSizeOp> reads;
  function.walk([&](ReadSizeOp read) {
    SymbolAttr range = ranges.getSymbol(read.getSymbol());
    if (range.getMin() == INT64_MIN && range.getMax() == INT64_MAX)
      reads[read.getSymbol()] = read;
  });
  if (reads.empty())
    return;
  function.walk([&](Operation *op) {
    SmallVector<unsigned> needed;
    if (!isa<FullOp, ReadSizeOp>(op))
      collectSymbols(op->getAttrDictionary(), needed);
    for (Type type : op->getResultTypes())
      collectSymbols(type, needed);
    for (unsigned symbol : needed)
      reads.erase(symbol);
  });
  for (auto &entry : reads) {
    ReadSizeOp read = entry.second;
    read->getBlock()->walk([&](FullOp full) {
      SmallVector<unsigned> used;
      collectSymbols(full.getValue(), used);
      if (!llvm::is_contained(used, read.getSymbol()))
        return;
      TensorBuilder b(full);
      Formula number = evaluate(cast<SizeAttr>(full.getValue()).getValue(),
                                read.getSymbol(), {b, read.getTensor()});
      full.replaceAllUsesWith(
          b.broadcast(number.to(full.getType().getElementType()),
                      getShape(full.getType())));
      full.erase();
    });
    read.erase();
  }
}
