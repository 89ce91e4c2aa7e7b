//===- GraftDialect.cpp - Registration and tensor types -------------------===//

#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace graft;

#include "graft/Dialect/Graft/IR/GraftDialect.cpp.inc"
#include "graft/Dialect/Graft/IR/GraftEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "graft/Dialect/Graft/IR/GraftTypes.cpp.inc"

namespace {
struct GraftAsmInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<ModuleAttr>(attribute))
      return AliasResult::NoAlias;
    os << "module";
    return AliasResult::FinalAlias;
  }
};

struct GraftInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  /// A delegate's region stays a call, and a late check in the outermost block.
  bool isLegalToInline(Operation *op, Region *destination, bool,
                       IRMapping &) const override {
    auto function = op->getParentOfType<func::FuncOp>();
    auto check = dyn_cast<CheckOp>(op);
    return !(function && function->hasAttr(attr::kDelegate)) &&
           !(check && check.getLate() &&
             !isa<func::FuncOp>(destination->getParentOp()));
  }
  bool isLegalToInline(Region *destination, Region *, bool,
                       IRMapping &) const override {
    return !isa<DelegateOp>(destination->getParentOp());
  }
};

/// Attributes and types are stored as their text. When that or an op changes,
/// the version rises and `upgradeFromVersion` migrates older IR.
struct GraftBytecodeInterface : BytecodeDialectInterface {
  explicit GraftBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  static constexpr uint64_t kVersion = 1;

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError() << "the bytecode has version " << version
                       << " of the graft dialect, but this build reads up to "
                       << "version " << kVersion;
    return nullptr;
  }
};
} // namespace

void GraftDialect::initialize() {
  registerAttributes();
  addTypes<ObjectType>();
  addOperations<
#define GET_OP_LIST
#include "graft/Dialect/Graft/IR/GraftOps.cpp.inc"
      >();
  addInterfaces<GraftAsmInterface, GraftBytecodeInterface,
                GraftInlinerInterface>();
}

bool graft::isElementType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1u, 8u, 16u, 32u, 64u},
                              type.getIntOrFloatBitWidth());
  return isa<Float8E4M3FNType, Float8E5M2Type, Float16Type, BFloat16Type,
             Float32Type, Float64Type>(type);
}

bool graft::isCastType(Type type) {
  return isElementType(type) ||
         (type.isUnsignedInteger() && getDTypeCode(type));
}

bool graft::isSizedTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return false;
  Type element = tensor.getElementType();
  if (auto complex = dyn_cast<ComplexType>(element))
    element = complex.getElementType();
  // Below this, no offset in bytes overflows.
  constexpr double kMaxElements = 0x1p56;
  double elements = 1;
  for (int64_t size : tensor.getShape())
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  if (!element.isIntOrFloat() || elements > kMaxElements)
    return false;
  if (!tensor.getEncoding())
    return tensor.hasStaticShape();
  auto sizes = dyn_cast<SizesAttr>(tensor.getEncoding());
  return sizes && sizes.getValues().size() == tensor.getNumDynamicDims();
}

Shape graft::getShape(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  Shape shape;
  unsigned next = 0;
  for (int64_t size : tensor.getShape())
    shape.push_back(
        ShapedType::isStatic(size)
            ? IndexExpr(size)
            : cast<SizesAttr>(tensor.getEncoding()).getValues()[next++]);
  return shape;
}

RankedTensorType graft::getTensorType(ArrayRef<IndexExpr> shape, Type element) {
  SmallVector<int64_t> sizes;
  Shape dynamic;
  for (const IndexExpr &size : shape) {
    sizes.push_back(size.getConstant().value_or(ShapedType::kDynamic));
    if (ShapedType::isDynamic(sizes.back()))
      dynamic.push_back(size);
  }
  return RankedTensorType::get(
      sizes, element,
      dynamic.empty() ? nullptr
                      : SizesAttr::get(element.getContext(), dynamic));
}

Type graft::getComputeType(Type element) {
  return isa<Float8E4M3FNType, Float8E5M2Type, Float16Type, BFloat16Type>(
             element)
             ? Float32Type::get(element.getContext())
             : element;
}

unsigned graft::getElementBytes(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * getElementBytes(complex.getElementType());
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

std::optional<int32_t> graft::getDTypeCode(Type element) {
  static const StringRef names[] = {
      "i1",       "i8",     "i16",        "i32",          "i64",
      "ui8",      "ui16",   "ui32",       "ui64",         "f16",
      "bf16",     "f32",    "f64",        "complex<f32>", "complex<f64>",
      "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ",   "f8E8M0FNU"};
  const StringRef *found =
      llvm::find(names, llvm::formatv("{0}", element).str());
  if (found == std::end(names))
    return std::nullopt;
  return static_cast<int32_t>(found - names);
}
