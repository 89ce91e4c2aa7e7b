#ifndef GRAFT_ENUMS_TD
#define GRAFT_ENUMS_TD

include "graft/Dialect/Graft/IR/GraftDialect.td"
include "mlir/IR/EnumAttr.td"

// Each case is a pair: its C++ name and its keyword.
class Graft_Enum<string name, string summary, list<list<string>> cases>
    : I32Enum<name, summary,
              !foreach(i, !range(cases),
                       I32EnumCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::graft";
}

def Graft_UnaryKind : Graft_Enum<"UnaryKind", "function of one element", [
  ["Abs", "abs"], ["Ceil", "ceil"], ["Cos", "cos"], ["Erf", "erf"],
  ["Exp", "exp"], ["Floor", "floor"], ["Gelu", "gelu"],
  ["GeluTanh", "gelu_tanh"], ["Log", "log"], ["Neg", "neg"], ["Not", "not"],
  ["Relu", "relu"], ["Rsqrt", "rsqrt"], ["Sigmoid", "sigmoid"], ["Sin", "sin"],
  ["Sqrt", "sqrt"], ["Tanh", "tanh"]]>;

def Graft_BinaryKind : Graft_Enum<"BinaryKind", "function of two elements", [
  ["Add", "add"], ["And", "and"], ["Div", "div"], ["Max", "max"],
  ["Min", "min"], ["Mul", "mul"], ["Or", "or"], ["Pow", "pow"],
  ["Sub", "sub"], ["Xor", "xor"]]>;

def Graft_Predicate : Graft_Enum<"Predicate", "comparison", [
  ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"],
  ["Ge", "ge"]]>;

def Graft_Emitter : Graft_Enum<"Emitter", "kind of kernel", [
  ["Loop", "loop"], ["Row", "row"], ["Matmul", "matmul"],
  ["Attention", "attention"], ["Scatter", "scatter"]]>;

def Graft_Property : Graft_Enum<"Property", "property of an argument", [
  ["Rank", "rank"], ["Shape", "shape"], ["DType", "dtype"], ["Value", "value"]]>;

def Graft_AliasKind : Graft_Enum<"AliasKind", "owner of shared memory", [
  ["Input", "input"], ["Result", "result"]]>;

def Graft_ArgumentKind : Graft_Enum<"ArgumentKind", "fate of an argument", [
  ["Tensor", "tensor"], ["Scalar", "scalar"], ["Size", "size"],
  ["Guarded", "guarded"], ["Object", "object"], ["Dropped", "dropped"]]>;

def Graft_ResultKind : Graft_Enum<"ResultKind", "source of a result", [
  ["Computed", "computed"], ["Input", "input"], ["Repeat", "repeat"],
  ["Size", "size"], ["Constant", "constant"], ["None", "none"],
  ["Write", "write"]]>;

#endif // GRAFT_ENUMS_TD
