//===- Signature.cpp - Arguments, results and state -----------------------===//

#include "../SourceAttributes.h"
#include "Export.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace graft;

static Type getSignless(Type element) {
  return element.isUnsignedInteger()
             ? IntegerType::get(element.getContext(),
                                element.getIntOrFloatBitWidth())
             : element;
}

/// The elements that `graft.value` holds as bytes, or null.
static DenseElementsAttr getContents(func::FuncOp function, unsigned argument) {
  auto bytes =
      function.getArgAttrOfType<DenseIntElementsAttr>(argument, attr::kValue);
  auto type = dyn_cast<RankedTensorType>(function.getArgumentTypes()[argument]);
  if (!bytes || !type)
    return {};
  type = type.clone(getSignless(type.getElementType()));
  SmallVector<char> data(bytes.getRawData());
  if (bytes.isSplat())
    data.resize(getElementBytes(type.getElementType()), data[0]);
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type,
                                  SmallVector<bool>(data.begin(), data.end()));
  return DenseElementsAttr::getFromRawBuffer(type, data);
}

static NamedAttrList describeArgument(func::FuncOp function,
                                      unsigned argument) {
  Builder b(function);
  Attribute origin = getOrigin(function, argument);
  NamedAttrList described;
  described.set(
      source::kKind,
      b.getStringAttr(origin.getAbstractAttribute().getName().drop_front(
          StringRef("graft.").size())));
  SmallVector<Attribute> paths, keys, sizes;
  for (PathAttr path : getPaths(origin)) {
    paths.push_back(b.getStringAttr(path.getValue().str()));
    keys.push_back(b.getStringAttr(path.getValue().getStateDictKey()));
  }
  described.set(source::kPaths, b.getArrayAttr(paths));
  if (auto others = function.getArgAttrOfType<ArrayAttr>(argument, attr::kKeys))
    llvm::append_range(keys, others);
  if (!isa<ArgumentAttr>(origin))
    described.set(source::kKeys, b.getArrayAttr(keys));
  if (auto buffer = dyn_cast<BufferAttr>(origin);
      buffer && buffer.getNonPersistent())
    described.set(source::kNonPersistent, b.getUnitAttr());
  if (DenseElementsAttr contents = getContents(function, argument))
    described.set(source::kValue, contents);
  Type type = function.getArgumentTypes()[argument];
  if (isSizedTensor(type) && !cast<ShapedType>(type).hasStaticShape())
    for (const IndexExpr &size : getShape(type))
      sizes.push_back(b.getStringAttr(size.str()));
  if (auto size = function.getArgAttrOfType<SizeAttr>(argument, attr::kValue))
    sizes.push_back(b.getStringAttr(size.getValue().str()));
  if (!sizes.empty())
    described.set(source::kSizes, b.getArrayAttr(sizes));
  return described;
}

static void describeGuards(func::FuncOp function) {
  Builder b(function);
  SmallVector<Attribute> texts;
  if (auto symbols = function->getAttrOfType<ArrayAttr>(attr::kSymbols))
    for (auto [id, symbol] :
         llvm::enumerate(symbols.getAsRange<SymbolAttr>())) {
      std::string text = llvm::formatv("{0} <= s{1}", symbol.getMin(), id);
      if (symbol.getMax() != INT64_MAX)
        text += " <= " + std::to_string(symbol.getMax());
      texts.push_back(b.getStringAttr(text));
    }
  if (auto guards = function->getAttrOfType<ArrayAttr>(attr::kGuards))
    for (Attribute each : guards)
      if (auto guard = dyn_cast<GuardAttr>(each))
        texts.push_back(b.getStringAttr("0 <= " + guard.getMargin().str()));
  if (!texts.empty())
    function->setAttr(source::kGuards, b.getArrayAttr(texts));
}

/// Entry points share the global of a path.
static FailureOr<ml_program::GlobalOp> getGlobal(func::FuncOp function,
                                                 unsigned argument) {
  std::string name =
      getPaths(getOrigin(function, argument))[0].getValue().str();
  auto type = cast<RankedTensorType>(function.getArgumentTypes()[argument]);
  Operation *taken = SymbolTable::lookupSymbolIn(function->getParentOp(), name);
  auto global = dyn_cast_if_present<ml_program::GlobalOp>(taken);
  if (!type.hasStaticShape() ||
      (taken && (!global || global.getType() != type)))
    return emitError(function.getLoc())
           << "cannot export '" << name << "' as a global: "
           << (taken ? "its name is taken" : "its sizes are dynamic");
  if (global)
    return global;
  ImplicitLocOpBuilder b(function.getLoc(), function);
  NamedAttrList described = describeArgument(function, argument);
  global = ml_program::GlobalOp::create(b, name, type, /*is_mutable=*/true,
                                        described.erase(source::kValue),
                                        b.getStringAttr("public"));
  for (NamedAttribute each : described)
    global->setAttr(each.getName(), each.getValue());
  return global;
}

LogicalResult exporting::lowerSignature(func::FuncOp function,
                                        const llvm::StringSet<> &written,
                                        bool useGlobals) {
  Operation *terminator = function.front().getTerminator();
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  BitVector droppedArguments(function.getNumArguments());
  DenseMap<unsigned, FlatSymbolRefAttr> globals;
  SmallVector<DictionaryAttr> arguments, results;
  for (BlockArgument argument : function.getArguments()) {
    unsigned at = argument.getArgNumber();
    Attribute origin = getOrigin(function, at);
    bool isState = !isa<ArgumentAttr>(origin);
    bool isWritten =
        isState && written.contains(getPaths(origin)[0].getValue().str());
    auto size = function.getArgAttrOfType<SizeAttr>(at, attr::kValue);
    DenseElementsAttr contents = getContents(function, at);
    if (isWritten && useGlobals) {
      FailureOr<ml_program::GlobalOp> global = getGlobal(function, at);
      if (failed(global))
        return failure();
      globals[at] = FlatSymbolRefAttr::get(global->getSymNameAttr());
      argument.replaceAllUsesWith(
          ml_program::GlobalLoadOp::create(b, argument.getType(), globals[at]));
    } else if (isState && !isWritten && contents) {
      argument.replaceAllUsesWith(arith::ConstantOp::create(b, contents));
    } else if (size && size.getValue().getConstant()) {
      argument.replaceAllUsesWith(arith::ConstantIntOp::create(
          b, size.getValue().getConstant().value_or(0), 64));
    } else if (!isa<ObjectType>(argument.getType())) {
      arguments.push_back(
          describeArgument(function, at).getDictionary(b.getContext()));
      continue;
    }
    droppedArguments.set(at);
  }

  b.setInsertionPoint(terminator);
  BitVector droppedResults(function.getNumResults());
  for (auto [at, value] : llvm::enumerate(terminator->getOperands())) {
    std::optional<unsigned> target = getWrittenArgument(function, at);
    bool isStored = target && globals.contains(*target);
    if (isStored)
      ml_program::GlobalStoreOp::create(b, globals[*target], value);
    if (isStored || isa<ObjectType>(value.getType())) {
      droppedResults.set(at);
      continue;
    }
    NamedAttrList described;
    if (auto path = function.getResultAttrOfType<PathAttr>(at, attr::kWrites))
      described.set(source::kWrites, b.getStringAttr(path.getValue().str()));
    results.push_back(described.getDictionary(b.getContext()));
  }
  terminator->eraseOperands(droppedResults);
  (void)function.eraseResults(droppedResults);
  (void)function.eraseArguments(droppedArguments);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
  describeGuards(function);
  return success();
}
