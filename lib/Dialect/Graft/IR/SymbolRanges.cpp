//===- SymbolRanges.cpp - What is known of sizes before a call ------------===//

#include "graft/Dialect/Graft/IR/Signature.h"

using namespace mlir;
using namespace graft;

IndexExpr graft::addSymbol(func::FuncOp function, int64_t min, int64_t max,
                           int64_t hint) {
  SmallVector<Attribute> symbols;
  if (auto declared = function->getAttrOfType<ArrayAttr>(attr::kSymbols))
    llvm::append_range(symbols, declared);
  symbols.push_back(SymbolAttr::get(function.getContext(), min, max, hint));
  function->setAttr(attr::kSymbols,
                    ArrayAttr::get(function.getContext(), symbols));
  return IndexExpr::symbol(symbols.size() - 1);
}

SymbolRanges::SymbolRanges(func::FuncOp function)
    : context(function->getContext()),
      symbols(function->getAttrOfType<ArrayAttr>(attr::kSymbols)) {}

SymbolAttr SymbolRanges::getSymbol(unsigned id) const {
  if (symbols && id < symbols.size())
    return cast<SymbolAttr>(symbols[id]);
  return SymbolAttr::get(context, 0, INT64_MAX, 1);
}

int64_t SymbolRanges::getHint(const IndexExpr &expr) const {
  return expr.evaluate([&](unsigned id) {
    SymbolAttr symbol = getSymbol(id);
    return std::clamp(symbol.getHint(), symbol.getMin(), symbol.getMax());
  });
}

std::pair<double, double>
SymbolRanges::getInterval(const IndexExpr &expr) const {
  using Interval = std::pair<double, double>;
  using Kind = IndexExpr::Kind;
  auto getAtomInterval = [&](const IndexExpr::Atom &atom) -> Interval {
    if (atom.kind == Kind::Symbol)
      return {static_cast<double>(getSymbol(atom.id).getMin()),
              static_cast<double>(getSymbol(atom.id).getMax())};
    auto [low, high] = getInterval(atom.lhs());
    auto [otherLow, otherHigh] = getInterval(atom.rhs());
    switch (atom.kind) {
    case Kind::Min:
      return {std::min(low, otherLow), std::min(high, otherHigh)};
    case Kind::Max:
      return {std::max(low, otherLow), std::max(high, otherHigh)};
    case Kind::FloorDiv:
      return {std::floor(low / std::max(1.0, low < 0 ? otherLow : otherHigh)),
              std::max(0.0, high) / std::max(1.0, otherLow)};
    default:
      return {0, (atom.kind == Kind::Mod ? otherHigh : high) - 1};
    }
  };
  Interval sum;
  for (const IndexExpr::Term &term : expr.getTerms()) {
    auto coefficient = static_cast<double>(term.coefficient);
    Interval product{coefficient, coefficient};
    for (const IndexExpr::Atom &atom : term.factors) {
      auto [low, high] = getAtomInterval(atom);
      product = std::minmax({product.first * low, product.first * high,
                             product.second * low, product.second * high});
    }
    sum = {sum.first + product.first, sum.second + product.second};
  }
  return sum;
}

std::optional<int64_t> SymbolRanges::getMaximum(const IndexExpr &expr) const {
  double high = getInterval(expr).second;
  if (high < 0x1p62)
    return static_cast<int64_t>(high);
  return std::nullopt;
}

bool SymbolRanges::isAtMost(const IndexExpr &lhs, const IndexExpr &rhs) const {
  if (std::optional<int64_t> left = lhs.getConstant())
    if (std::optional<int64_t> right = rhs.getConstant())
      return *left <= *right;
  return getInterval(rhs - lhs).first >= 0;
}
