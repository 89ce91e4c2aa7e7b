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

class Graft_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::graft::trait";
}

def Graft_Pointwise : Graft_Trait<"Pointwise">;
def Graft_ChecksIndices : Graft_Trait<"ChecksIndices">;

#endif // GRAFT_INTERFACES_TD
