//===- Verdicts.cpp - What delegates have said of an op -------------------===//

#include "graft/Delegates/Verdicts.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;

Attribute graft::getVerdict(Operation *op, StringRef delegate) {
  auto verdicts = op->getAttrOfType<DictionaryAttr>(attr::kVerdicts);
  return verdicts ? verdicts.get(delegate) : Attribute();
}

void graft::decideClaim(Operation *op, StringRef delegate, StringRef reason) {
  Builder builder(op);
  NamedAttrList verdicts(op->getAttrOfType<DictionaryAttr>(attr::kVerdicts));
  if (reason.empty()) {
    verdicts.set(delegate, builder.getUnitAttr());
    op->setAttr(attr::kClaim, builder.getStringAttr(delegate));
  } else {
    verdicts.set(delegate, builder.getStringAttr(reason));
    op->removeAttr(attr::kClaim);
  }
  op->setAttr(attr::kVerdicts, verdicts.getDictionary(op->getContext()));
}
