#ifndef GRAFT_INTERFACES_TD
#define GRAFT_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Graft_OpInterface<string name, list<Interface> bases = []>
    : OpInterface<name, bases> {
  let cppNamespace = "::graft";
}

def Graft_MovementOpInterface : Graft_OpInterface<"MovementOpInterface"> {
  let description = [{
    Each element of the result is an element of an operand, at a position that
    the indices alone decide.
  }];
  let methods = [InterfaceMethod<[{
      Where the element at `index` lies in the operand `input`. That is out of
      range if another operand holds the element.
    }], "::graft::Shape", "getInputIndex",
    (ins "::llvm::ArrayRef<::graft::IndexExpr>":$index, "unsigned":$input)>];
}

def Graft_ViewOpInterface
    : Graft_OpInterface<"ViewOpInterface", [Graft_MovementOpInterface]> {
  let description = [{
    A movement of one operand that never asks for memory of its own.
  }];
}

def Graft_InvertibleViewOpInterface
    : Graft_OpInterface<"InvertibleViewOpInterface", [Graft_ViewOpInterface]> {
  let description = [{
    A view that has each element of its operand exactly once, so that a store
    can go through it.
  }];
  let methods = [InterfaceMethod<"Where the operand's element at `index` lands.",
    "::graft::Shape", "getResultIndex",
    (ins "::llvm::ArrayRef<::graft::IndexExpr>":$index)>];
}

def Graft_AttentionOpInterface : Graft_OpInterface<"AttentionOpInterface"> {
  let description = [{
    Computes the scores of queries and keys, and limits them as
    `graft.attention` describes.
  }];
  defvar tensor = "::mlir::TypedValue<::mlir::RankedTensorType>";
  let methods = [
    InterfaceMethod<"The queries.", tensor, "getQuery">,
    InterfaceMethod<"The keys.", tensor, "getKey">,
    InterfaceMethod<"The values.", tensor, "getValue">,
    InterfaceMethod<"The factor of each weight, or null.", tensor, "getDropout">,
    InterfaceMethod<"At most a mask, and then a key range.",
                    "::mlir::OperandRange", "getLimits">,
    InterfaceMethod<"The same.", "::mlir::MutableOperandRange",
                    "getLimitsMutable">,
    InterfaceMethod<"The factor of the scores.", "::llvm::APFloat", "getScale">,
    InterfaceMethod<"Whether later keys are hidden.", "bool", "getCausal">
  ];
  let extraSharedClassDeclaration = [{
    /// Either may be null.
    ::mlir::Value getMask() { return ::graft::findLimit($_op.getLimits(), false); }
    ::mlir::Value getKeyRange() { return ::graft::findLimit($_op.getLimits(), true); }
    void setLimits(::mlir::Value mask, ::mlir::Value keyRange) {
      ::llvm::SmallVector<::mlir::Value> limits{mask, keyRange};
      ::llvm::erase(limits, ::mlir::Value());
      $_op.getLimitsMutable().assign(limits);
    }
    /// How many heads of the queries share each head of the keys.
    int64_t getGroupSize() {
      return ::graft::countSharingHeads($_op.getQuery(), $_op.getKey());
    }
    ::mlir::RankedTensorType inferLogSumExpType() {
      return ::graft::getTensorType(
          ::llvm::ArrayRef(::graft::getShape($_op.getQuery())).drop_back(),
          ::graft::getComputeType($_op.getQuery().getType().getElementType()));
    }
  }];
}

class Graft_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::graft::trait";
}

def Graft_Pointwise : Graft_Trait<"Pointwise">;
def Graft_ChecksIndices : Graft_Trait<"ChecksIndices">;

#endif // GRAFT_INTERFACES_TD
