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
  ["Abs", "abs"], ["Acos", "acos"], ["Acosh", "acosh"], ["Asin", "asin"],
  ["Asinh", "asinh"], ["Atan", "atan"], ["Atanh", "atanh"], ["Ceil", "ceil"],
  ["Cos", "cos"], ["Cosh", "cosh"], ["Erf", "erf"], ["Erfc", "erfc"],
  ["Exp", "exp"], ["Exp2", "exp2"], ["Expm1", "expm1"], ["Floor", "floor"],
  ["Gelu", "gelu"], ["GeluTanh", "gelu_tanh"], ["Log", "log"],
  ["Log10", "log10"], ["Log1p", "log1p"], ["Log2", "log2"], ["Neg", "neg"],
  ["Not", "not"], ["Relu", "relu"], ["Round", "round"], ["Rsqrt", "rsqrt"],
  ["Sigmoid", "sigmoid"], ["Silu", "silu"], ["Sin", "sin"], ["Sinh", "sinh"],
  ["Sqrt", "sqrt"], ["Tan", "tan"], ["Tanh", "tanh"], ["Trunc", "trunc"]]>;

def Graft_BinaryKind : Graft_Enum<"BinaryKind", "function of two elements", [
  ["Add", "add"], ["And", "and"], ["Atan2", "atan2"], ["Copysign", "copysign"],
  ["Div", "div"], ["Max", "max"], ["Min", "min"], ["Mul", "mul"], ["Or", "or"],
  ["Pow", "pow"], ["Rem", "rem"], ["Shl", "shl"], ["Shr", "shr"],
  ["Sub", "sub"], ["Xor", "xor"], ["Philox", "philox"]]>;

def Graft_Predicate : Graft_Enum<"Predicate", "comparison", [
  ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"],
  ["Ge", "ge"]]>;

def Graft_Emitter : Graft_Enum<"Emitter", "kind of kernel", [
  ["Loop", "loop"], ["Row", "row"], ["Matmul", "matmul"],
  ["Attention", "attention"], ["Scatter", "scatter"], ["Scan", "scan"],
  ["Sort", "sort"], ["Convolution", "convolution"]]>;

def Graft_Stage : Graft_Enum<"Stage", "stage of the back end", [
  ["Fused", "fused"], ["Placed", "placed"], ["Scheduled", "scheduled"],
  ["Emitted", "emitted"]]>;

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
