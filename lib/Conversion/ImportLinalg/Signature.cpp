//===- Signature.cpp - Literals and origins as Graft's inputs -------------===//

#include "../SourceAttributes.h"
#include "Importer.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;

/// The elements as `graft.value` holds them, or null if they are not at hand.
static DenseElementsAttr getBytes(ElementsAttr elements) {
  Type element = getHeldType(elements.getType());
  if (!isCastType(element))
    return {};
  int64_t count = elements.getNumElements();
  auto size = static_cast<size_t>(count * getElementBytes(element));
  auto wrap = [&](ArrayRef<char> data) {
    Type byte = IntegerType::get(element.getContext(), 8);
    return DenseElementsAttr::getFromRawBuffer(
        RankedTensorType::get(static_cast<int64_t>(size), byte), data);
  };
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    return blob && blob->getData().size() == size ? wrap(blob->getData())
                                                  : nullptr;
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(elements);
  if (!dense)
    return {};
  if (element.isInteger(1))
    return wrap(llvm::to_vector_of<char>(dense.getValues<bool>()));
  if (!dense.isSplat())
    return wrap(dense.getRawData());
  SmallVector<char> repeated;
  while (repeated.size() < size)
    llvm::append_range(repeated, dense.getRawData());
  return wrap(repeated);
}

Value importing::importLiteral(Importer &b, ElementsAttr elements,
                               Literals &literals) {
  ArrayRef<int64_t> sizes = elements.getShapedType().getShape();
  Shape shape(sizes.begin(), sizes.end());
  Type element = getHeldType(elements.getType());
  if (isElementType(element) && elements.empty())
    return b.full(shape, element, 0.0);
  if (auto splat = dyn_cast<SplatElementsAttr>(elements);
      splat && isElementType(element))
    return b.full(shape, element, splat.getSplatValue<Attribute>());
  DenseElementsAttr bytes = getBytes(elements);
  if (!bytes)
    return b.refuse("its elements are neither dense nor in a resource that the "
                    "file holds in full");
  auto function = b.getInsertionPoint()->getParentOfType<func::FuncOp>();
  if (!function.isPublic())
    return b.refuse("a literal becomes an input, which needs an entry point");

  unsigned number =
      literals.try_emplace(elements, literals.size()).first->second;
  Path path = llvm::cantFail(
      Path::parse("linalg.literals[" + std::to_string(number) + "]"));
  Attribute origin =
      ConstantAttr::get(b.getContext(), PathAttr::get(b.getContext(), path));
  unsigned count = function.getNumArguments();
  for (unsigned argument : llvm::seq(count))
    if (function.getArgAttr(argument, attr::kOrigin) == origin &&
        function.getArgAttr(argument, attr::kValue) == bytes)
      return function.getArgument(argument);
  (void)function.insertArgument(
      count, getTensorType(shape, element),
      b.getDictionaryAttr({{attr::kOrigin, origin}, {attr::kValue, bytes}}),
      b.getLoc());
  return function.getArgument(count);
}

static PathAttr readPath(Attribute text) {
  auto string = dyn_cast<StringAttr>(text);
  std::optional<Path> path =
      string ? llvm::expectedToOptional(Path::parse(string)) : std::nullopt;
  return path ? PathAttr::get(text.getContext(), *path) : nullptr;
}

static Attribute parseOrigin(const NamedAttrList &given) {
  auto kind = dyn_cast_if_present<StringAttr>(given.get(source::kKind));
  auto texts = dyn_cast_if_present<ArrayAttr>(given.get(source::kPaths));
  if (!kind || !texts || texts.empty())
    return {};
  SmallVector<PathAttr> paths = llvm::map_to_vector(texts, readPath);
  if (llvm::is_contained(paths, PathAttr()))
    return {};
  MLIRContext *context = kind.getContext();
  if (kind == ParameterAttr::getMnemonic())
    return ParameterAttr::get(context, paths);
  if (kind == BufferAttr::getMnemonic())
    return BufferAttr::get(context, paths,
                           given.get(source::kNonPersistent) != nullptr);
  if (kind == ConstantAttr::getMnemonic())
    return ConstantAttr::get(context, paths);
  if (kind == ArgumentAttr::getMnemonic())
    return ArgumentAttr::get(context, paths);
  return {};
}

static LogicalResult importArgument(func::FuncOp function, unsigned argument) {
  NamedAttrList given(function.getArgAttrDict(argument));
  if (!given.get(source::kKind))
    return success();
  Attribute origin = parseOrigin(given);
  if (!origin)
    return emitError(function.getLoc())
           << "argument " << argument << ": expected '" << source::kKind
           << "' to be parameter, buffer, constant or argument, and '"
           << source::kPaths << "' to list paths";
  given.set(attr::kOrigin, origin);
  size_t own = getPaths(origin).size();
  if (auto keys = dyn_cast_if_present<ArrayAttr>(given.get(source::kKeys));
      keys && keys.size() > own)
    given.set(attr::kKeys, ArrayAttr::get(function.getContext(),
                                          keys.getValue().drop_front(own)));
  if (auto value = dyn_cast_if_present<ElementsAttr>(given.get(source::kValue)))
    if (DenseElementsAttr bytes = getBytes(value))
      given.set(attr::kValue, bytes);
  for (StringRef name : {source::kKeys, source::kKind, source::kNonPersistent,
                         source::kPaths, source::kSizes, source::kValue})
    given.erase(name);
  function.setArgAttrs(argument, given.getAttrs());
  return success();
}

LogicalResult importing::importOrigins(func::FuncOp function) {
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (failed(importArgument(function, argument)))
      return failure();
  auto name = StringAttr::get(function.getContext(), source::kWrites);
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (Attribute text = function.removeResultAttr(result, name)) {
      PathAttr path = readPath(text);
      if (!path)
        return emitError(function.getLoc())
               << "result " << result << ": expected '" << source::kWrites
               << "' to be a path";
      function.setResultAttr(result, attr::kWrites, path);
    }
  return success();
}
