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

SmallVector<func::FuncOp> graft::getPrograms(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), isProgram);
}

bool graft::isPrepared(func::FuncOp program) {
  return program->hasAttr(attr::kConvention) ||
         program->getParentOp()->hasAttr(attr::kStage);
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
  for (func::FuncOp function : getPrograms(module)) {
    if (!function.isPublic())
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

AttrTypeReplacer
graft::makeSymbolReplacer(const DenseMap<unsigned, IndexExpr> &symbols) {
  auto replace = [&symbols](const IndexExpr &size) {
    return size.replaceSymbols([&](unsigned id) {
      return symbols.lookup_or(id, IndexExpr::symbol(id));
    });
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([=](SizeAttr size) -> Attribute {
    return SizeAttr::get(size.getContext(), replace(size.getValue()));
  });
  replacer.addReplacement([=](SizesAttr sizes) -> Attribute {
    return SizesAttr::get(sizes.getContext(),
                          llvm::map_to_vector<4>(sizes.getValues(), replace));
  });
  return replacer;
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
