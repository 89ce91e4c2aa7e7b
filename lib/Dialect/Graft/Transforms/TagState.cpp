//===- TagState.cpp - Puts a tag on the inputs that are state -------------===//

#include "TagState.h"

using namespace mlir;

void graft::tagState(func::FuncOp function, StringRef tag,
                     const BitVector &except) {
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (auto [argument, attributes] : llvm::enumerate(all)) {
    if (except[argument] ||
        !isa<TensorType>(function.getArgumentTypes()[argument]) ||
        !isa_and_present<ParameterAttr, BufferAttr, ConstantAttr>(
            attributes.get(attr::kOrigin)))
      continue;
    NamedAttrList tagged(attributes);
    tagged.set(tag, UnitAttr::get(function.getContext()));
    attributes = tagged.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}
