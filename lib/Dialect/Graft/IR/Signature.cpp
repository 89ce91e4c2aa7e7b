//===- Signature.cpp - The attributes that describe a program -------------===//

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;

bool graft::isProgram(func::FuncOp function) {
  return !function.isExternal() && !function->hasAttr(attr::kKernel) &&
         !function->hasAttr(attr::kDelegate);
}

LogicalResult graft::verifyProgramBody(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc(), "a program must have one block");
  if (!isa<func::ReturnOp>(function.front().back()))
    return emitError(function.getLoc(), "a program must end in 'func.return'");
  return success();
}

FailureOr<SmallVector<func::FuncOp>> graft::getEntryPoints(ModuleOp module) {
  SmallVector<func::FuncOp> entries;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (!isProgram(function) || !function.isPublic())
      continue;
    if (failed(verifyProgramBody(function)))
      return failure();
    entries.push_back(function);
  }
  if (entries.empty())
    return emitError(module.getLoc(), "expected a public function to compile");
  return entries;
}

ArrayRef<PathAttr> graft::getPaths(Attribute origin) {
  return TypeSwitch<Attribute, ArrayRef<PathAttr>>(origin)
      .Case<ParameterAttr, BufferAttr, ConstantAttr, ArgumentAttr>(
          [](auto known) { return known.getPaths(); })
      .Default(ArrayRef<PathAttr>());
}

Attribute graft::getOrigin(func::FuncOp function, unsigned argument) {
  if (Attribute origin = function.getArgAttr(argument, attr::kOrigin))
    return origin;
  MLIRContext *context = function.getContext();
  Path path = llvm::cantFail(Path::parse("arg" + std::to_string(argument)));
  return ArgumentAttr::get(context, PathAttr::get(context, path));
}

std::optional<unsigned> graft::getWrittenArgument(func::FuncOp function,
                                                  unsigned result) {
  auto path = function.getResultAttrOfType<PathAttr>(result, attr::kWrites);
  if (!path)
    return std::nullopt;
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (llvm::is_contained(getPaths(getOrigin(function, argument)), path))
      return argument;
  return std::nullopt;
}

BitVector graft::getWrittenArguments(func::FuncOp function) {
  BitVector written(function.getNumArguments());
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (std::optional<unsigned> argument = getWrittenArgument(function, result))
      written.set(*argument);
  return written;
}

func::FuncOp graft::getFunctionOfArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getOwner()->isEntryBlock()
             ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
             : func::FuncOp();
}

SmallVector<ArgumentGuardAttr> graft::getArgumentGuards(func::FuncOp function,
                                                        Attribute origin) {
  SmallVector<ArgumentGuardAttr> found;
  if (auto guards = function->getAttrOfType<ArrayAttr>(attr::kGuards))
    for (Attribute each : guards)
      if (auto guard = dyn_cast<ArgumentGuardAttr>(each))
        for (PathAttr path : getPaths(origin))
          if (path.getValue() == guard.getPath())
            found.push_back(guard);
  return found;
}

static Shape getStrides(Attribute strides, Type type) {
  return strides ? cast<SizesAttr>(strides).getValues()
                 : getContiguousStrides(getShape(type));
}

Shape graft::getArgumentStrides(func::FuncOp function, unsigned argument) {
  return getStrides(function.getArgAttr(argument, attr::kStrides),
                    function.getArgumentTypes()[argument]);
}

Shape graft::getResultStrides(func::FuncOp function, unsigned result) {
  return getStrides(function.getResultAttr(result, attr::kStrides),
                    function.getResultTypes()[result]);
}

static AttrTypeWalker makeSymbolWalker(SmallVectorImpl<unsigned> &ids) {
  AttrTypeWalker walker;
  walker.addWalk([&](Attribute attribute) {
    TypeSwitch<Attribute>(attribute)
        .Case([&](SizeAttr size) { size.getValue().collectSymbols(ids); })
        .Case([&](GuardAttr guard) { guard.getMargin().collectSymbols(ids); })
        .Case<AliasAttr, ViewAttr>(
            [&](auto view) { view.getOffset().collectSymbols(ids); })
        .Case([&](SizesAttr sizes) {
          for (const IndexExpr &size : sizes.getValues())
            size.collectSymbols(ids);
        });
  });
  return walker;
}

void graft::collectSymbols(Type type, SmallVectorImpl<unsigned> &ids) {
  makeSymbolWalker(ids).walk(type);
}

void graft::collectSymbols(Attribute attribute,
                           SmallVectorImpl<unsigned> &ids) {
  makeSymbolWalker(ids).walk(attribute);
}

void graft::collectSymbols(Operation *root, SmallVectorImpl<unsigned> &ids) {
  AttrTypeWalker walker = makeSymbolWalker(ids);
  root->walk([&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
  });
}

SmallVector<unsigned> graft::getInputSymbols(func::FuncOp function) {
  SmallVector<unsigned> ids;
  AttrTypeWalker walker = makeSymbolWalker(ids);
  for (Type type : function.getArgumentTypes())
    walker.walk(type);
  if (ArrayAttr attributes = function.getAllArgAttrs())
    walker.walk(attributes);
  return ids;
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
