//===- Sizes.cpp - Size expressions as arithmetic on the inputs' sizes ----===//

#include "Export.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace graft;

OpFoldResult exporting::buildSize(TensorBuilder &b, const IndexExpr &size) {
  if (std::optional<int64_t> fixed = size.getConstant())
    return b.getIndexAttr(*fixed);
  Value number = SizeOp::create(b, SizeAttr::get(b.getContext(), size));
  return arith::IndexCastOp::create(b, b.getIndexType(), number).getResult();
}

SmallVector<OpFoldResult> exporting::buildSizes(TensorBuilder &b,
                                                ArrayRef<IndexExpr> all) {
  return llvm::map_to_vector(
      all, [&](const IndexExpr &size) { return buildSize(b, size); });
}

Value exporting::buildEmpty(TensorBuilder &b, Type type) {
  SmallVector<Value> dynamic;
  for (OpFoldResult size : buildSizes(b, getShape(type)))
    if (auto value = dyn_cast<Value>(size))
      dynamic.push_back(value);
  return tensor::EmptyOp::create(b, type, dynamic);
}

namespace {
/// Computes sizes, by default at the start of a function.
class SizeBuilder : public ImplicitLocOpBuilder {
public:
  explicit SizeBuilder(func::FuncOp function);

  void add(const exporting::LateSymbols &late) { symbols.insert_range(late); }
  bool knows(const IndexExpr &expr) const;
  Value build(const IndexExpr &expr);

private:
  Value build(const IndexExpr::Atom &atom);
  Value number(int64_t value) {
    return arith::ConstantIndexOp::create(*this, value);
  }
  void solve(const IndexExpr &expr, Value value);

  DenseMap<unsigned, Value> symbols;
};
} // namespace

SizeBuilder::SizeBuilder(func::FuncOp function)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()) {
  setInsertionPointToStart(&function.front());
  SmallVector<std::pair<IndexExpr, Value>> given;
  for (BlockArgument argument : function.getArguments())
    if (isSizedTensor(argument.getType()))
      for (auto [dim, size] : llvm::enumerate(getShape(argument)))
        if (!size.getConstant())
          given.emplace_back(size, tensor::DimOp::create(*this, argument, dim));
  for (BlockArgument argument : function.getArguments())
    if (auto size = function.getArgAttrOfType<SizeAttr>(argument.getArgNumber(),
                                                        attr::kValue))
      given.emplace_back(size.getValue(), arith::IndexCastOp::create(
                                              *this, getIndexType(), argument));
  for (size_t known = SIZE_MAX;
       std::exchange(known, symbols.size()) != symbols.size();)
    for (auto &[expr, value] : given)
      solve(expr, value);
}

bool SizeBuilder::knows(const IndexExpr &expr) const {
  return !expr.contains([&](const IndexExpr::Atom &atom) {
    return atom.kind == IndexExpr::Kind::Symbol && !symbols.contains(atom.id);
  });
}

/// Binds the symbol, if `expr` is a multiple of one plus what is known.
void SizeBuilder::solve(const IndexExpr &expr, Value value) {
  IndexExpr known =
      expr.filterTerms([&](const IndexExpr &term) { return knows(term); });
  IndexExpr rest = expr - known;
  if (rest.getTerms().size() != 1)
    return;
  const IndexExpr::Term &term = rest.getTerms()[0];
  if (term.factors.size() != 1 ||
      term.factors[0].kind != IndexExpr::Kind::Symbol)
    return;
  value = createOrFold<arith::SubIOp>(value, build(known));
  symbols[term.factors[0].id] =
      createOrFold<arith::DivSIOp>(value, number(term.coefficient));
}

Value SizeBuilder::build(const IndexExpr::Atom &atom) {
  using Kind = IndexExpr::Kind;
  if (atom.kind == Kind::Symbol)
    return symbols.at(atom.id);
  Value lhs = build(atom.lhs()), rhs = build(atom.rhs());
  if (atom.kind == Kind::Min)
    return arith::MinSIOp::create(*this, lhs, rhs);
  if (atom.kind == Kind::Max)
    return arith::MaxSIOp::create(*this, lhs, rhs);
  Value quotient = arith::FloorDivSIOp::create(*this, lhs, rhs);
  if (atom.kind == Kind::FloorDiv)
    return quotient;
  return arith::SubIOp::create(*this, lhs,
                               arith::MulIOp::create(*this, quotient, rhs));
}

Value SizeBuilder::build(const IndexExpr &expr) {
  Value sum = number(0);
  for (const IndexExpr::Term &term : expr.getTerms()) {
    Value product = number(term.coefficient);
    for (const IndexExpr::Atom &factor : term.factors)
      product = createOrFold<arith::MulIOp>(build(factor), product);
    sum = createOrFold<arith::AddIOp>(product, sum);
  }
  return sum;
}

LogicalResult exporting::lowerSizes(func::FuncOp function,
                                    const LateSymbols &late) {
  SmallVector<SizeOp> all;
  function.walk([&](SizeOp op) { all.push_back(op); });
  // The builder inserts before the first op, so that must stay.
  SizeBuilder b(function);
  SizeBuilder withLate = b;
  withLate.add(late);
  DenseMap<Attribute, Value> built;
  for (SizeOp op : all) {
    const IndexExpr &expr = op.getValue().getValue();
    if (!b.knows(expr) && withLate.knows(expr)) {
      withLate.setInsertionPoint(op);
      op.replaceAllUsesWith(withLate.createOrFold<arith::IndexCastOp>(
          b.getI64Type(), withLate.build(expr)));
      continue;
    }
    if (!b.knows(expr))
      return emitErrorInScope(op.getLoc())
             << "cannot export the size " << expr.str()
             << ": it does not follow from the sizes of the inputs";
    Value &size = built[op.getValue()];
    if (!size)
      size = b.build(expr);
    for (Operation *user : op->getUsers())
      if (isa<arith::IndexCastOp>(user))
        user->getResult(0).replaceAllUsesWith(size);
    op.replaceAllUsesWith(
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), size));
  }
  for (SizeOp op : all)
    op.erase();
  return success();
}
