//===- NativeDelegate.cpp - Talks to a delegate's shared library ----------===//

#include "graft/Delegates/NativeDelegate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace mlir;
using namespace graft;

std::string NativeDelegate::findFile(DelegateAttr delegate) {
  StringRef given = delegate.getLibrary();
  Dl_info self{};
  if (given.contains('/') || !dladdr(reinterpret_cast<void *>(findFile), &self))
    return given.str();
  std::string own =
      (llvm::sys::path::parent_path(self.dli_fname) + "/" + given).str();
  return llvm::sys::fs::is_regular_file(own) ? own : given.str();
}

static void *findExport(DelegateAttr delegate, const char *name,
                        std::string *problem = nullptr) {
  auto library = llvm::sys::DynamicLibrary::getLibrary(
      NativeDelegate::findFile(delegate).c_str(), problem);
  return library.isValid() ? library.getAddressOfSymbol(name) : nullptr;
}

const GraftDelegate *NativeDelegate::findRuntime(DelegateAttr delegate) {
  void *entry = findExport(delegate, "graftGetDelegate");
  const GraftDelegate *runtime =
      entry ? reinterpret_cast<decltype(&graftGetDelegate)>(entry)() : nullptr;
  return runtime && runtime->abiVersion == GRAFT_DELEGATE_ABI_VERSION ? runtime
                                                                      : nullptr;
}

FailureOr<const GraftDelegateCompiler *>
NativeDelegate::load(DelegateAttr delegate, Location location) {
  std::string problem = "it does not export graftGetDelegateCompiler";
  if (void *entry =
          findExport(delegate, "graftGetDelegateCompiler", &problem)) {
    const auto *compiler =
        reinterpret_cast<decltype(&graftGetDelegateCompiler)>(entry)();
    if (compiler && compiler->abiVersion == GRAFT_DELEGATE_ABI_VERSION)
      return compiler;
    problem = "it was not built for ABI version " +
              std::to_string(GRAFT_DELEGATE_ABI_VERSION);
  }
  return emitError(location, "cannot load the delegate '")
         << delegate.getName() << "': " << problem;
}

bool NativeDelegate::isTyped(Operation *op) {
  return isa_and_present<GraftDialect>(op->getDialect()) &&
         !isa<AtenOp, DelegateOp, LaunchOp, MaterializeOp, IfOp, WhileOp,
              ChannelsLastConvolutionOp, IntegerMatmulOp>(op) &&
         op->getNumResults() == 1 &&
         isSizedTensor(op->getResult(0).getType()) &&
         llvm::none_of(op->getAttrs(), [](NamedAttribute attribute) {
           auto size = dyn_cast<SizeAttr>(attribute.getValue());
           return size && !size.getValue().getConstant();
         });
}

/// Only the memory of arguments and results has other strides, and only a
/// scatter, a branch or a loop takes memory over.
static bool isRowMajor(func::FuncOp program, Value value) {
  auto hasStrides = [&](unsigned argument) {
    return program.getArgAttr(argument, attr::kStrides) != nullptr;
  };
  if (getFunctionOfArgument(value) == program)
    return !hasStrides(cast<BlockArgument>(value).getArgNumber());
  if (isa<BlockArgument>(value)
          ? !getFunctionOfArgument(value)
          : isa<ScatterOp, IfOp, WhileOp>(value.getDefiningOp()))
    return false;
  return llvm::none_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (user->getParentOp() != program || !isa<func::ReturnOp>(user))
      return isa<ScatterOp, WhileOp, YieldOp>(user);
    std::optional<unsigned> written =
        getWrittenArgument(program, use.getOperandNumber());
    return written ? hasStrides(*written)
                   : program.getResultAttr(use.getOperandNumber(),
                                           attr::kStrides) != nullptr;
  });
}

GraftValue *NativeDelegate::describe(Value value) {
  GraftValue *&known = values[value];
  if (known)
    return known;
  SmallVector<int64_t> sizes, hints;
  for (const IndexExpr &size : getShape(value)) {
    sizes.push_back(size.getConstant().value_or(GRAFT_DYNAMIC));
    hints.push_back(ranges.getHint(size));
  }
  return known = new (memory)
             GraftValue{ArrayRef(sizes).copy(memory).data(),
                        ArrayRef(hints).copy(memory).data(),
                        static_cast<int32_t>(sizes.size()),
                        getDTypeCode(getElementTypeOrSelf(value)).value_or(-1),
                        isFrozenArgument(value),
                        static_cast<int32_t>(value.getNumUses()),
                        nullptr,
                        isRowMajor(program, value)};
}

ArrayRef<const GraftValue *> NativeDelegate::describe(ValueRange list) {
  SmallVector<const GraftValue *> described;
  for (Value value : list)
    described.push_back(describe(value));
  return ArrayRef(described).copy(memory);
}

const GraftOp *NativeDelegate::describe(Operation *op) {
  auto save = [&](const std::string &text) {
    return ArrayRef(text.c_str(), text.size() + 1).copy(memory).data();
  };
  std::string name = op->getName().stripDialect().str();
  SmallVector<GraftAttribute> attributes;
  for (NamedAttribute attribute : op->getAttrs()) {
    if (attribute.getNameDialect())
      continue;
    SmallVector<double> numbers;
    TypeSwitch<Attribute>(attribute.getValue())
        .Case<UnaryKindAttr, BinaryKindAttr, PredicateAttr>([&](auto kind) {
          name += ("." + stringifyEnum(kind.getValue())).str();
        })
        .Case([&](UnitAttr) { numbers.push_back(1); })
        .Case([&](BoolAttr truth) { numbers.push_back(truth.getValue()); })
        .Case([&](IntegerAttr integer) {
          numbers.push_back(integer.getValue().signedRoundToDouble());
        })
        .Case(
            [&](FloatAttr real) { numbers.push_back(real.getValueAsDouble()); })
        .Case([&](SizeAttr size) {
          numbers.push_back(ranges.getHint(size.getValue()));
        })
        .Case([&](DenseI64ArrayAttr list) {
          llvm::append_range(numbers, list.asArrayRef());
        });
    if (!numbers.empty())
      attributes.push_back({save(attribute.getName().str()),
                            ArrayRef(numbers).copy(memory).data(),
                            numbers.size()});
  }
  static constexpr double kSet = 1;
  if (program->hasAttr(attr::kTf32) &&
      isa<LinearOp, MatmulOp, ConvolutionOp>(op))
    attributes.push_back({"tf32", &kSet, 1});
  if (isMeasured)
    attributes.push_back({"measured", &kSet, 1});
  return new (memory) GraftOp{save(name),
                              describe(op->getOperands()).data(),
                              op->getNumOperands(),
                              describe(op->getResult(0)),
                              ArrayRef(attributes).copy(memory).data(),
                              attributes.size()};
}

std::optional<std::string> NativeDelegate::claim(Operation *op,
                                                 const std::string &target) {
  const GraftOp *described = describe(op);
  if (const char *reason = compiler.claim(described, target.c_str()))
    return reason;
  describe(op->getResult(0))->producer = described;
  return std::nullopt;
}

std::optional<std::string>
NativeDelegate::serialize(ArrayRef<Operation *> region, ValueRange constants,
                          ValueRange inputs, ValueRange outputs) {
  if (!llvm::all_of(region, isTyped))
    return std::nullopt;
  for (Value constant : constants)
    describe(constant)->isConstant = true;
  SmallVector<const GraftOp *> ops;
  for (Operation *op : region)
    describe(op->getResult(0))->producer = ops.emplace_back(describe(op));
  GraftRegion described{ops.data(),
                        ops.size(),
                        describe(constants).data(),
                        constants.size(),
                        describe(inputs).data(),
                        inputs.size(),
                        describe(outputs).data(),
                        outputs.size()};
  std::string payload;
  auto write = [](void *sink, const char *bytes, size_t size) {
    static_cast<std::string *>(sink)->append(bytes, size);
  };
  if (compiler.serialize(&described, write, &payload) != GRAFT_OK)
    return std::nullopt;
  return payload;
}
