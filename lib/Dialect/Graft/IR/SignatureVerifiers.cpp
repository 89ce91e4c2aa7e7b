//===- SignatureVerifiers.cpp - Constraints of the graft.* attributes -----===//

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace graft;

template <typename... Elements>
static bool isArrayOf(Attribute attribute) {
  auto array = dyn_cast<ArrayAttr>(attribute);
  return array && llvm::all_of(array, llvm::IsaPred<Elements...>);
}

/// Reports at the op without printing it, since a function may be very long.
static InFlightDiagnostic emitAt(Operation *op) {
  return emitErrorInScope(op->getLoc());
}

static LogicalResult verifyModules(func::FuncOp function, ArrayAttr table) {
  DenseSet<Attribute> listed(table.begin(), table.end());
  DenseSet<std::pair<PathAttr, unsigned>> calls;
  for (auto module : table.getAsRange<ModuleAttr>()) {
    const Path &path = module.getPath().getValue();
    if (!calls.insert({module.getPath(), module.getCall()}).second)
      return emitAt(function)
             << "'graft.modules' lists call " << module.getCall() << " of '"
             << path.str() << "' twice";
    if (module.getParent() && !listed.contains(module.getParent()))
      return emitAt(function)
             << "'graft.modules' lacks the parent of '" << path.str() << "'";
  }
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    for (ModuleAttr scope : getScopes(op->getLoc()))
      if (!listed.contains(scope))
        return emitAt(op) << "this module is missing from 'graft.modules'";
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult graft::verifySymbols(func::FuncOp function) {
  auto symbols = function->getAttrOfType<ArrayAttr>(attr::kSymbols);
  SmallVector<unsigned> used;
  collectSymbols(function, used);
  if (!used.empty() && used.back() >= (symbols ? symbols.size() : 0))
    return emitAt(function) << "the symbol s" << used.back()
                            << " is not declared in 'graft.symbols'";
  return success();
}

static LogicalResult verifyFunctionAttribute(func::FuncOp function,
                                             StringRef name, Attribute value) {
  auto expect = [&](bool valid, StringRef what) -> LogicalResult {
    if (valid)
      return success();
    return emitAt(function) << "'" << name << "' must be " << what;
  };
  // MLIR verifies these attributes before the function's own.
  if (llvm::is_contained({attr::kConvention, attr::kKernel, attr::kRowRank},
                         name) &&
      failed(function->getName().verifyInvariants(function)))
    return failure();
  if (name == attr::kSymbols)
    return failure(failed(expect(isArrayOf<SymbolAttr>(value),
                                 "an array of #graft.symbol")) ||
                   failed(verifySymbols(function)));
  if (name == attr::kGuards)
    return expect(isArrayOf<GuardAttr, ArgumentGuardAttr>(value),
                  "an array of #graft.guard and #graft.argument_guard");
  if (name == attr::kModules)
    return failure(failed(expect(isArrayOf<ModuleAttr>(value),
                                 "an array of #graft.module")) ||
                   failed(verifyModules(function, cast<ArrayAttr>(value))));
  if (name == attr::kDelegates)
    return failure(failed(expect(isArrayOf<DelegateAttr>(value),
                                 "an array of #graft.delegate")) ||
                   failed(verifyDelegates(function, cast<ArrayAttr>(value))));
  if (name == attr::kConvention)
    return failure(
        failed(expect(isa<ConventionAttr>(value), "a #graft.convention")) ||
        failed(verifyConvention(function, cast<ConventionAttr>(value))));
  if (name == attr::kKernel)
    return expect(isa<EmitterAttr>(value) && function.getNumResults() > 0,
                  "a #graft.emitter, on a function with results");
  if (name == attr::kSchedule)
    return expect(value.getDialect().getNamespace() == "schedule" &&
                      function->hasAttr(attr::kKernel),
                  "an attribute of the schedule dialect, on a kernel");
  if (name == attr::kRowRank)
    return expect(isa<IntegerAttr>(value) && function.getNumResults() > 0 &&
                      isSizedTensor(function.getResultTypes()[0]) &&
                      cast<IntegerAttr>(value).getValue().ule(
                          getShape(function.getResultTypes()[0]).size()),
                  "an integer no greater than the rank of the first result");
  if (llvm::is_contained(
          {attr::kDeterministic, attr::kGuarded, attr::kInPlace, attr::kTf32},
          name))
    return expect(isa<UnitAttr>(value), "a unit attribute");
  if (name == attr::kFrontend)
    return expect(isa<DictionaryAttr, StringAttr>(value),
                  "a dictionary or a string");
  if (name == attr::kDelegate || name == attr::kPathOf || name == attr::kReport)
    return expect(isa<StringAttr>(value), "a string");
  return emitAt(function) << "'" << name << "' is no attribute of a function";
}

LogicalResult GraftDialect::verifyOperationAttribute(Operation *op,
                                                     NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (auto function = dyn_cast<func::FuncOp>(op))
    return verifyFunctionAttribute(function, name, attribute.getValue());
  Attribute value = attribute.getValue();
  auto expect = [&](bool valid, StringRef what) -> LogicalResult {
    if (valid)
      return success();
    return emitAt(op) << "'" << name << "' must be " << what;
  };
  if (isa<ModuleOp>(op) && name == attr::kStage)
    return expect(isa<StageAttr>(value), "a #graft.stage");
  if (isa<ModuleOp>(op) && (name == attr::kTarget || name == attr::kArch))
    return expect(isa<StringAttr>(value), "a string");
  if (name == attr::kRecompute)
    return expect(isa<UnitAttr>(value), "a unit attribute");
  if (name == attr::kOwns || name == attr::kUpdates)
    return failure(
        failed(expect(isArrayOf<PathAttr>(value) && isa<func::CallOp>(op),
                      "an array of #graft.path, on a call")) ||
        failed(verifyOwnership(cast<func::CallOp>(op))));
  if (name == attr::kId || name == attr::kRegion)
    return expect(isa<IntegerAttr>(value) &&
                      cast<IntegerAttr>(value).getType().isSignlessInteger(64),
                  "an i64");
  if (name == attr::kVerdicts)
    return expect(isa<DictionaryAttr>(value) &&
                      llvm::all_of(cast<DictionaryAttr>(value),
                                   [](NamedAttribute verdict) {
                                     return isa<UnitAttr, StringAttr>(
                                         verdict.getValue());
                                   }),
                  "a dictionary of units and strings");
  if (name != attr::kClaim && name != attr::kDeclined)
    return emitAt(op) << "'" << name << "' is no attribute of '"
                      << op->getName() << "'";
  return expect(isa<StringAttr>(value), "a string");
}

static bool areStridesOf(Attribute attribute, Type type) {
  auto strides = dyn_cast<SizesAttr>(attribute);
  return strides && isSizedTensor(type) &&
         strides.getValues().size() == getShape(type).size();
}

/// Says what is wrong with an argument's origin, or nothing.
static std::string checkOrigin(func::FuncOp function, unsigned argument,
                               Attribute origin) {
  if (getPaths(origin).empty())
    return "must be a #graft.parameter, buffer, constant or argument";
  Type type = function.getArgumentTypes()[argument];
  if (isa<TensorType>(type) ? !isSizedTensor(type)
                            : !type.isInteger(64) && !isa<ObjectType>(type))
    return "needs an i64, a !graft.object, or a ranked tensor with "
           "#graft.sizes for each '?'";
  if (!isa<ArgumentAttr>(origin) && !isa<TensorType, ObjectType>(type))
    return "names state, which must be a tensor or an object";
  return "";
}

static std::string checkValue(Attribute value, Type type) {
  if (type.isInteger(64))
    return isa<SizeAttr>(value) ? "" : "must be a #graft.size";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return "";
  auto bytes = dyn_cast<DenseIntElementsAttr>(value);
  Type element = tensor.getElementType();
  bool valid = bytes && bytes.getElementType().isInteger(8) &&
               tensor.hasStaticShape() &&
               (element.isIntOrFloat() || isa<ComplexType>(element)) &&
               bytes.getNumElements() ==
                   tensor.getNumElements() * getElementBytes(element);
  return valid ? "" : "must hold the tensor's bytes, as dense i8";
}

static std::string checkArgument(func::FuncOp function, unsigned argument,
                                 StringRef name, Attribute value) {
  Type type = function.getArgumentTypes()[argument];
  if (name == attr::kOrigin)
    return checkOrigin(function, argument, value);
  if (name == attr::kValue)
    return checkValue(value, type);
  if (name == attr::kKeys)
    return isArrayOf<StringAttr>(value) ? "" : "must be an array of strings";
  if (name == attr::kStrides)
    return areStridesOf(value, type)
               ? ""
               : "must be #graft.sizes with one stride for each dimension";
  if (name == attr::kSeed)
    return isa<UnitAttr>(value) &&
                   type == getTensorType({}, Builder(function).getI64Type())
               ? ""
               : "must be a unit attribute on a tensor<i64>";
  if (name != attr::kStatic && name != attr::kFrozen &&
      name != attr::kQuantized)
    return "is no attribute of an argument";
  if (!isa<UnitAttr>(value) || !isa<TensorType>(type))
    return "must be a unit attribute on a tensor";
  return "";
}

static std::string getName(func::FuncOp function, unsigned argument) {
  return getPaths(getOrigin(function, argument))[0].getValue().str();
}

static std::string checkWrite(func::FuncOp function, unsigned result,
                              unsigned argument) {
  Type type = function.getResultTypes()[result];
  if (!isa<TensorType>(type) || type != function.getArgumentTypes()[argument])
    return "needs a tensor of the type of the argument that it replaces";
  if (function.getArgAttr(argument, attr::kFrozen))
    return "writes '" + getName(function, argument) +
           "', which is tagged 'graft.frozen'";
  return "";
}

static std::string checkAlias(func::FuncOp function, unsigned result,
                              Attribute value) {
  auto alias = dyn_cast<AliasAttr>(value);
  if (!alias)
    return "must be a #graft.alias";
  bool ofInput = alias.getKind() == AliasKind::Input;
  ArrayRef<Type> owners =
      ofInput ? function.getArgumentTypes() : function.getResultTypes();
  Type type = function.getResultTypes()[result];
  unsigned owner = alias.getPosition();
  if (owner >= owners.size() || !isSizedTensor(owners[owner]) ||
      !isSizedTensor(type))
    return "needs a tensor that views a tensor of the signature";
  if (getElementTypeOrSelf(owners[owner]) != getElementTypeOrSelf(type))
    return "needs the element type of its owner";
  if (function.getResultAttr(result, attr::kWrites) ||
      (!ofInput && (function.getResultAttr(owner, attr::kAlias) ||
                    function.getResultAttr(owner, attr::kWrites))))
    return "cannot involve a write or name another alias";
  return "";
}

static std::string checkResult(func::FuncOp function, unsigned result,
                               StringRef name, Attribute value) {
  if (name == attr::kWrites)
    return "";
  if (name == attr::kStorage || name == attr::kAnyStrides)
    return isa<UnitAttr>(value) ? "" : "must be a unit attribute";
  if (name == attr::kAlias)
    return checkAlias(function, result, value);
  if (name != attr::kStrides)
    return "is no attribute of a result";
  return areStridesOf(value, function.getResultTypes()[result])
             ? ""
             : "must be #graft.sizes with one stride for each dimension";
}

using Check = std::string (*)(func::FuncOp, unsigned, StringRef, Attribute);

static LogicalResult report(Operation *op, StringRef role, unsigned position,
                            StringRef name, const Twine &problem) {
  if (problem.str().empty())
    return success();
  return emitAt(op) << role << " " << position << ": '" << name << "' "
                    << problem;
}

static LogicalResult verifyEntry(Operation *op, StringRef role,
                                 unsigned position, NamedAttribute attribute,
                                 Check check) {
  auto function = dyn_cast<func::FuncOp>(op);
  StringRef name = attribute.getName();
  return report(op, role, position, name,
                function ? check(function, position, name, attribute.getValue())
                         : "belongs on a 'func.func'");
}

static LogicalResult verifyPathsDiffer(func::FuncOp function) {
  DenseMap<PathAttr, unsigned> owners;
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (Attribute origin = function.getArgAttr(argument, attr::kOrigin))
      for (PathAttr path : getPaths(origin))
        if (owners.try_emplace(path, argument).first->second != argument)
          return report(function, "argument", argument, attr::kOrigin,
                        "repeats the path '" + path.getValue().str() + "'");
  return success();
}

static LogicalResult verifyWrites(func::FuncOp function) {
  BitVector written(function.getNumArguments());
  DenseMap<Attribute, unsigned> arguments;
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    for (PathAttr path : getPaths(getOrigin(function, argument)))
      arguments.try_emplace(path, argument);
  for (unsigned result : llvm::seq(function.getNumResults())) {
    Attribute path = function.getResultAttr(result, attr::kWrites);
    if (!path)
      continue;
    auto found = arguments.find(path);
    std::string problem = found == arguments.end()
                              ? "must be the #graft.path of an argument"
                              : checkWrite(function, result, found->second);
    if (problem.empty() && written[found->second])
      problem =
          "writes '" + getName(function, found->second) + "' a second time";
    if (!problem.empty())
      return report(function, "result", result, attr::kWrites, problem);
    written.set(found->second);
  }
  return success();
}

/// What concerns all arguments or results is checked once, at the last that has
/// the attribute, so that a long signature takes linear time.
static bool isLastWith(ArrayAttr all, unsigned position, StringRef name) {
  return llvm::none_of(all.getValue().drop_front(position + 1),
                       [&](Attribute each) {
                         auto later = dyn_cast<DictionaryAttr>(each);
                         return later && later.contains(name);
                       });
}

LogicalResult GraftDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                     unsigned argument,
                                                     NamedAttribute attribute) {
  if (failed(verifyEntry(op, "argument", argument, attribute, checkArgument)))
    return failure();
  auto function = cast<func::FuncOp>(op);
  bool isDue = attribute.getName() == attr::kOrigin &&
               isLastWith(function.getAllArgAttrs(), argument, attr::kOrigin);
  return isDue ? verifyPathsDiffer(function) : success();
}

LogicalResult GraftDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned result, NamedAttribute attribute) {
  if (failed(verifyEntry(op, "result", result, attribute, checkResult)))
    return failure();
  auto function = cast<func::FuncOp>(op);
  bool isDue = attribute.getName() == attr::kWrites &&
               isLastWith(function.getAllResultAttrs(), result, attr::kWrites);
  return isDue ? verifyWrites(function) : success();
}
