#ifndef GRAFT_OPS_TD
#define GRAFT_OPS_TD

include "graft/Dialect/Graft/IR/GraftAttrs.td"
include "graft/Dialect/Graft/IR/GraftInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Graft_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graft_Dialect, mnemonic, traits>;

def Graft_Element : Type<CPred<"::graft::isElementType($_self)">,
                         "i1, i8, i16, i32, i64, f8E4M3FN, f8E5M2, f16, bf16, f32 or f64">;

class Graft_TensorOf<Pred element, string summary>
    : Type<And<[CPred<"::graft::isSizedTensor($_self)">,
                SubstLeaves<"$_self", "::mlir::getElementTypeOrSelf($_self)",
                            element>]>,
           "ranked tensor of " # summary # ", with #graft.sizes for each '?'",
           "::mlir::RankedTensorType">;

def Graft_Tensor : Graft_TensorOf<Graft_Element.predicate, "numbers">;
def Graft_CastTensor : Graft_TensorOf<CPred<"::graft::isCastType($_self)">,
                                      "real numbers">;
def Graft_BoolTensor : Graft_TensorOf<I1.predicate, "i1">;
def Graft_IndexTensor : Graft_TensorOf<I64.predicate, "i64">;
def Graft_FloatTensor : Graft_TensorOf<
    And<[Graft_Element.predicate, AnyFloat.predicate]>, "floats">;
def Graft_AnyTensor : Graft_TensorOf<CPred<"true">, "any kind of number">;
def Graft_Value : AnyTypeOf<[Graft_AnyTensor, I64, Graft_ObjectType]>;

// It has no effects, but may not run where it otherwise would not if it can fail
// the call, or has a size that an op before it finds.
class Graft_PureOp<string mnemonic, list<Trait> traits = []>
    : Graft_Op<mnemonic, [NoMemoryEffect,
        DeclareOpInterfaceMethods<ConditionallySpeculatable>] # traits> {
  let extraClassDefinition = [{
    ::mlir::Speculation::Speculatability $cppClass::getSpeculatability() {
      return ::graft::findSpeculatability(getOperation());
    }
  }];
}

// A typed op: pure, with one tensor result. Operands are never broadcast or
// promoted implicitly. Floats below 32 bits compute in f32 and round once.
class Graft_TensorOp<string mnemonic, list<Trait> traits = []>
    : Graft_PureOp<mnemonic, traits> {
  let results = (outs Graft_Tensor:$result);
  let hasVerifier = 1;
}

defvar Graft_Movement = [DeclareOpInterfaceMethods<Graft_MovementOpInterface>];
defvar Graft_View = Graft_Movement # [Graft_ViewOpInterface];
defvar Graft_InvertibleView =
    Graft_View # [DeclareOpInterfaceMethods<Graft_InvertibleViewOpInterface>];

//===----------------------------------------------------------------------===//
// PyTorch operators and Python values
//===----------------------------------------------------------------------===//

def Graft_AtenOp : Graft_Op<"aten",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "any PyTorch operator, by schema name";
  let description = [{
    Arguments go by their names in the schema. Each is a value, an attribute
    (`unit` is None, a type is a dtype) or a list of those. A result that is a
    list of tensors is flattened. `ordered` marks an effect, such as drawing
    random numbers: the op is neither removed, merged nor moved past another.
    So is an op whose result gives a symbol its value, as `nonzero` does.

    ```mlir
    %0 = graft.aten "aten.view.default"(self = %x, size = [%n, 4])
        : (tensor<8xf32>, i64) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$callee, StrArrayAttr:$names, ArrayAttr:$values,
                       UnitAttr:$ordered, Variadic<Graft_Value>:$inputs);
  let results = (outs Variadic<Graft_Value>:$outputs);
  let assemblyFormat = [{
    (`ordered` $ordered^)? $callee ``
    custom<AtenArguments>($names, $values, $inputs) attr-dict
    `:` functional-type($inputs, $outputs)
  }];
  let hasVerifier = 1;
}

def Graft_SizeOp : Graft_PureOp<"size"> {
  let summary = "the value of a size expression";
  let description = [{
    ```mlir
    %n = graft.size <2 * s0>
    ```
  }];
  let arguments = (ins Graft_SizeAttr:$value);
  let results = (outs I64:$result);
  let assemblyFormat = "$value attr-dict";
}

def Graft_ObjectOp : Graft_Op<"object", [Pure]> {
  let summary = "a Python constant";
  let description = [{
    ```mlir
    %none = graft.object unit
    ```
  }];
  let arguments = (ins AnyAttr:$value);
  let results = (outs Graft_ObjectType:$result);
  let assemblyFormat = "$value attr-dict";
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Graft_FullOp : Graft_TensorOp<"full"> {
  let summary = "a tensor with one value throughout";
  let description = [{
    The value is a number of the element type, or a `#graft.size`.

    ```mlir
    %0 = graft.full 0.5 : f32 -> tensor<4xf32>
    ```
  }];
  let arguments = (ins AnyAttr:$value);
  let assemblyFormat = "$value attr-dict `->` type($result)";
}

def Graft_IotaOp : Graft_TensorOp<"iota"> {
  let summary = "each element's position along one dimension";
  let description = [{
    ```mlir
    %0 = graft.iota 1 -> tensor<2x4xi64>
    ```
  }];
  let arguments = (ins I64Attr:$dim);
  let results = (outs Graft_IndexTensor:$result);
  let assemblyFormat = "$dim attr-dict `->` type($result)";
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

def Graft_UnaryOp : Graft_TensorOp<"unary",
    [Graft_Pointwise, SameOperandsAndResultType]> {
  let summary = "a function of each element";
  let description = [{
    `abs`, `neg` and `relu` take any number, `not` an integer, and the rest a
    float. `round` takes a half to the even neighbour.

    ```mlir
    %0 = graft.unary gelu %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins Graft_UnaryKindAttr:$kind, Graft_Tensor:$input);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
  let hasCanonicalizeMethod = 1;
}

def Graft_BinaryOp : Graft_TensorOp<"binary",
    [Graft_Pointwise, SameOperandsAndResultType]> {
  let summary = "a function of each pair of elements";
  let description = [{
    `atan2` and `copysign` take floats; `and`, `or`, `xor`, `shl` and `shr` take
    integers. NaN wins `max` and `min`, and `add` on i1 is `or`. Integers wrap;
    their `div` rounds towards zero, and gives zero for a divisor of zero. `rem`
    has the sign of the dividend. A shift by a negative count, or by the width
    or more, shifts every bit out. `philox` takes two i64, a key and a counter,
    and gives the first 64 bits of Philox4x32-10.

    ```mlir
    %0 = graft.binary add %x, %y : tensor<4xf32>
    ```
  }];
  let arguments = (ins Graft_BinaryKindAttr:$kind, Graft_Tensor:$lhs,
                       Graft_Tensor:$rhs);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($result)";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graft_CompareOp : Graft_TensorOp<"compare",
    [Graft_Pointwise, SameTypeOperands]> {
  let summary = "compares each pair of elements";
  let description = [{
    Only `ne` holds for NaN.

    ```mlir
    %0 = graft.compare lt %x, %y : tensor<4xf32> -> tensor<4xi1>
    ```
  }];
  let arguments = (ins Graft_PredicateAttr:$predicate, Graft_Tensor:$lhs,
                       Graft_Tensor:$rhs);
  let results = (outs Graft_BoolTensor:$result);
  let assemblyFormat = [{
    $predicate $lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)
  }];
  let hasCanonicalizeMethod = 1;
}

def Graft_SelectOp : Graft_TensorOp<"select",
    [Graft_Pointwise, AllTypesMatch<["onTrue", "onFalse", "result"]>]> {
  let summary = "picks each element from one of two tensors";
  let description = [{
    ```mlir
    %0 = graft.select %c, %x, %y : tensor<4xi1>, tensor<4xf32>
    ```
  }];
  let arguments = (ins Graft_BoolTensor:$condition, Graft_Tensor:$onTrue,
                       Graft_Tensor:$onFalse);
  let assemblyFormat = [{
    $condition `,` $onTrue `,` $onFalse attr-dict
    `:` type($condition) `,` type($result)
  }];
  let hasFolder = 1;
}

class Graft_OneInputOp<string mnemonic, list<Trait> traits, dag extra = (ins),
                       string syntax = "">
    : Graft_TensorOp<mnemonic, traits> {
  let arguments = !con((ins Graft_Tensor:$input), extra);
  let assemblyFormat =
      "$input " # syntax # " attr-dict `:` type($input) `->` type($result)";
}

def Graft_CastOp : Graft_OneInputOp<"cast", [Graft_Pointwise]> {
  let summary = "converts each element, as `Tensor.to` does";
  let arguments = (ins Graft_CastTensor:$input);
  let results = (outs Graft_CastTensor:$result);
  let description = [{
    Only this op takes unsigned integers. Others compute on wider signed ones.

    ```mlir
    %0 = graft.cast %x : tensor<4xi64> -> tensor<4xf32>
    ```
  }];
  let hasFolder = 1;
}

def Graft_BitcastOp : Graft_OneInputOp<"bitcast", [Graft_Pointwise]> {
  let summary = "takes the bits of each element as another type of that width";
  let description = [{
    One of the types is an integer. A NaN need not keep its payload.

    ```mlir
    %0 = graft.bitcast %x : tensor<4xf32> -> tensor<4xi32>
    ```
  }];
}

def Graft_ComplexOp : Graft_PureOp<"complex", [SameTypeOperands]> {
  let summary = "makes complex numbers of their parts";
  let description = [{
    Other typed ops compute on the parts, so only the complex tensors that enter
    or leave the compiled code are ever stored.

    ```mlir
    %0 = graft.complex %re, %im : tensor<4xf32> -> tensor<4xcomplex<f32>>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$real, Graft_FloatTensor:$imaginary);
  let results = (outs Graft_AnyTensor:$result);
  let assemblyFormat =
      "$real `,` $imaginary attr-dict `:` type($real) `->` type($result)";
  let hasVerifier = 1;
}

def Graft_ComplexPartOp : Graft_TensorOp<"complex_part"> {
  let summary = "the real or the imaginary part of each element";
  let description = [{
    ```mlir
    %0 = graft.complex_part imaginary %z : tensor<4xcomplex<f32>> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graft_AnyTensor:$input, UnitAttr:$imaginary);
  let assemblyFormat = [{
    (`imaginary` $imaginary^)? $input attr-dict
    `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

//===----------------------------------------------------------------------===//
// Views. They only move indices, so they outlive the lowering to linalg and are
// absorbed into the addressing of the kernels that read them.
//===----------------------------------------------------------------------===//

def Graft_ReshapeOp : Graft_OneInputOp<"reshape", Graft_InvertibleView> {
  let summary = "the same elements in row-major order, in another shape";
  let description = [{
    ```mlir
    %0 = graft.reshape %x : tensor<2x6xf32> -> tensor<3x4xf32>
    ```
  }];
  let hasFolder = 1;
}

def Graft_PermuteOp : Graft_OneInputOp<"permute", Graft_InvertibleView,
    (ins DenseI64ArrayAttr:$order), "$order"> {
  let summary = "reorders dimensions";
  let description = [{
    Dimension `i` of the result is dimension `order[i]` of the input.

    ```mlir
    %0 = graft.permute %x [1, 0] : tensor<2x6xf32> -> tensor<6x2xf32>
    ```
  }];
  let hasFolder = 1;
}

def Graft_BroadcastOp : Graft_OneInputOp<"broadcast", Graft_View> {
  let summary = "repeats along new leading dimensions and those of size one";
  let description = [{
    ```mlir
    %0 = graft.broadcast %x : tensor<1x6xf32> -> tensor<2x3x6xf32>
    ```
  }];
  let hasFolder = 1;
}

def Graft_SliceOp : Graft_OneInputOp<"slice", Graft_View,
    (ins I64Attr:$dim, Graft_SizeAttr:$start, I64Attr:$step),
    "`dim` $dim `from` $start `by` $step"> {
  let summary = "every `step`th position of a dimension, from `start`";
  let description = [{
    The result's type says how many. They must lie inside the input.

    ```mlir
    %0 = graft.slice %x dim 0 from <1> by 2 : tensor<8xf32> -> tensor<3xf32>
    ```
  }];
  let hasFolder = 1;
}

def Graft_ConcatOp : Graft_TensorOp<"concat", Graft_Movement> {
  let summary = "joins tensors along a dimension";
  let description = [{
    ```mlir
    %0 = graft.concat %x, %y dim 0
        : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
    ```
  }];
  let arguments = (ins Variadic<Graft_Tensor>:$inputs, I64Attr:$dim);
  let assemblyFormat = [{
    $inputs `dim` $dim attr-dict `:` functional-type($inputs, $result)
  }];
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

def Graft_GatherOp : Graft_TensorOp<"gather", [Graft_ChecksIndices]> {
  let summary = "reads elements at computed positions";
  let description = [{
    There is one index tensor of the result's shape for each dimension of the
    source. With `wrap`, a negative index counts from the end. An index out of
    range fails the call and touches no other memory.

    ```mlir
    %0 = graft.gather %table[%rows, %columns]
        : (tensor<9x4xf32>, tensor<2x4xi64>, tensor<2x4xi64>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Graft_Tensor:$source,
                       Variadic<Graft_IndexTensor>:$indices, UnitAttr:$wrap);
  let assemblyFormat = [{
    $source `[` $indices `]` (`wrap` $wrap^)? attr-dict
    `:` functional-type(operands, $result)
  }];
}

def Graft_ScatterOp : Graft_TensorOp<"scatter",
    [Graft_ChecksIndices, AllTypesMatch<["target", "result"]>]> {
  let summary = "replaces elements at computed positions";
  let description = [{
    Indices are as for `graft.gather`, with the shape of `updates`. Which of
    several updates to one position is kept is unspecified. With a `combiner`,
    which is a kind of `graft.reduce`, each is combined with what is there, in
    any order, and the elements must have 32 or 64 bits.

    ```mlir
    %0 = graft.scatter %new into %cache[%slots]
        : (tensor<2xf32>, tensor<8xf32>, tensor<2xi64>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins Graft_Tensor:$updates, Graft_Tensor:$target,
                       Variadic<Graft_IndexTensor>:$indices, UnitAttr:$wrap,
                       OptionalAttr<Graft_BinaryKindAttr>:$combiner);
  let assemblyFormat = [{
    $updates `into` $target `[` $indices `]` (`wrap` $wrap^)?
    (`with` $combiner^)? attr-dict
    `:` functional-type(operands, $result)
  }];
}

//===----------------------------------------------------------------------===//
// Reductions and composites
//===----------------------------------------------------------------------===//

def Graft_ReduceOp : Graft_TensorOp<"reduce"> {
  let summary = "combines the elements along dimensions, which it removes";
  let description = [{
    The kind is `add`, `mul`, `max` or `min`. Dimensions are in rising order.

    ```mlir
    %0 = graft.reduce add %x [1] : tensor<2x6xf32> -> tensor<2xf32>
    ```
  }];
  let arguments = (ins Graft_BinaryKindAttr:$kind, Graft_Tensor:$input,
                       DenseI64ArrayAttr:$dims);
  let assemblyFormat = [{
    $kind $input $dims attr-dict `:` type($input) `->` type($result)
  }];
}

def Graft_PoolOp : Graft_TensorOp<"pool"> {
  let summary = "combines the elements of each sliding window";
  let description = [{
    The kinds are those of `graft.reduce`. Each list has an entry for every
    dimension. Window `i` starts at `i * stride - padding`, and the result's
    type says how many there are. Positions outside the input do not count.

    ```mlir
    %0 = graft.pool max %x {window = array<i64: 1, 3>, stride = array<i64: 1, 2>,
                            padding = array<i64: 0, 1>, dilation = array<i64: 1, 1>}
        : tensor<2x8xf32> -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Graft_BinaryKindAttr:$kind, Graft_Tensor:$input,
                       DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$stride,
                       DenseI64ArrayAttr:$padding, DenseI64ArrayAttr:$dilation);
  let assemblyFormat =
      "$kind $input attr-dict `:` type($input) `->` type($result)";
}

def Graft_ScanOp : Graft_TensorOp<"scan", [SameOperandsAndResultType]> {
  let summary = "combines each element with all before it along a dimension";
  let description = [{
    The kinds are those of `graft.reduce`.

    ```mlir
    %0 = graft.scan add %x dim 1 : tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graft_BinaryKindAttr:$kind, Graft_Tensor:$input,
                       I64Attr:$dim);
  let assemblyFormat = "$kind $input `dim` $dim attr-dict `:` type($result)";
}

def Graft_ArgsortOp : Graft_TensorOp<"argsort"> {
  let summary = "the positions that would sort each row";
  let description = [{
    Equal elements keep their order, and NaN is the greatest. The result's last
    size may be less than the input's, which gives only the first positions.

    ```mlir
    %0 = graft.argsort descending %x : tensor<2x6xf32> -> tensor<2x3xi64>
    ```
  }];
  let arguments = (ins Graft_Tensor:$input, UnitAttr:$descending);
  let results = (outs Graft_IndexTensor:$result);
  let assemblyFormat = [{
    (`descending` $descending^)? $input attr-dict
    `:` type($input) `->` type($result)
  }];
}

class Graft_CompositeOp<string mnemonic, list<Trait> traits = []>
    : Graft_TensorOp<mnemonic, traits> {
  let results = (outs Graft_FloatTensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
}

def Graft_MatmulOp : Graft_CompositeOp<"matmul"> {
  let summary = "`[..., m, k]` times `[..., k, n]`, with equal leading sizes";
  let description = [{
    ```mlir
    %0 = graft.matmul %a, %b
        : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$lhs, Graft_FloatTensor:$rhs);
}

def Graft_GroupedMatmulOp : Graft_CompositeOp<"grouped_matmul"> {
  let summary = "multiplies each group of rows by a matrix of its own";
  let description = [{
    `lhs` is `[m, k]` and `rhs` is `[g, k, n]`, both f32 or f64. `ends` is `[g]`,
    and must not fall. Group `i` has the rows from the end of the one before up to
    `ends[i]`, but the last has all that remain. The matrix of a group with no rows
    is not read.

    ```mlir
    %0 = graft.grouped_matmul %tokens, %experts, %ends
        : (tensor<6x3xf32>, tensor<4x3x5xf32>, tensor<4xi64>) -> tensor<6x5xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$lhs, Graft_FloatTensor:$rhs,
                       Graft_IndexTensor:$ends);
}

def Graft_IntegerMatmulOp
    : Graft_TensorOp<"integer_matmul", [AttrSizedOperandSegments]> {
  let summary = "a matrix of int8 times one of 8 or 4 bits, group by group";
  let description = [{
    `lhs` is `[m, k]`. `rhs` is `[k / 4, n]` or `[k / 8, n]`, of i32 words that
    each hold unsigned numbers of 8 or 4 bits from one column. Byte `j` of a word
    has its step `j`; with 4 bits, that is in the low half of the byte and step
    `j + 4` in the high half.

    The depth is fixed, and is cut into `g` groups of whole words. The products of
    a group are added as i32 to its element of `offsets`, `[m, g]`, which is how a
    zero point is taken off. That sum is multiplied by its elements of the f32
    scales, `[m, g]` for `rows` and `[g, n]` for `columns`, and the result is the
    sum over the groups. It is f32 if there are scales, and otherwise i32.

    ```mlir
    %0 = graft.integer_matmul %a, %b, %offsets rows %scales
        : (tensor<2x64xi8>, tensor<16x5xi32>, tensor<2x2xi32>, tensor<2x2xf32>)
        -> tensor<2x5xf32>
    ```
  }];
  let arguments = (ins Graft_Tensor:$lhs, Graft_Tensor:$rhs,
                       Graft_Tensor:$offsets,
                       Optional<Graft_FloatTensor>:$rowScales,
                       Optional<Graft_FloatTensor>:$columnScales);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $offsets (`rows` $rowScales^)? (`columns` $columnScales^)?
    attr-dict `:` functional-type(operands, $result)
  }];
  let extraClassDeclaration = [{
    int64_t getDepth() { return getLhs().getType().getDimSize(1); }
    int64_t getNumGroups() { return getOffsets().getType().getDimSize(1); }
    int64_t getGroupDepth() { return getDepth() / getNumGroups(); }
    /// How many steps of the depth a word of `rhs` holds.
    int64_t getWordDepth() {
      return getDepth() / getRhs().getType().getDimSize(0);
    }
  }];
}

def Graft_LinearOp : Graft_CompositeOp<"linear"> {
  let summary = "`[..., k]` times the transpose of `[n, k]`, plus a bias `[n]`";
  let description = [{
    ```mlir
    %0 = graft.linear %x, %w, %b
        : (tensor<2x3xf32>, tensor<4x3xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input, Graft_FloatTensor:$weight,
                       Optional<Graft_FloatTensor>:$bias);
}

def Graft_ConvolutionOp : Graft_CompositeOp<"convolution"> {
  let summary = "PyTorch's convolution, over one or more dimensions";
  let description = [{
    The input is `[n, c, ...]`, the weight `[o, c / groups, ...]` and the bias
    `[o]`. Each list has an entry for each dimension that is convolved.

    ```mlir
    %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>,
                                   dilation = array<i64: 1>, groups = 1}
        : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input, Graft_FloatTensor:$weight,
                       Optional<Graft_FloatTensor>:$bias,
                       DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$padding,
                       DenseI64ArrayAttr:$dilation, I64Attr:$groups);
}

def Graft_SoftmaxOp : Graft_CompositeOp<"softmax",
    [SameOperandsAndResultType]> {
  let summary = "softmax along a dimension";
  let description = [{
    A row that is all minus infinity gives NaN, or zeros if `safe`.

    ```mlir
    %0 = graft.softmax %x dim 1 : tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input, I64Attr:$dim, UnitAttr:$safe);
  let assemblyFormat =
      "$input `dim` $dim (`safe` $safe^)? attr-dict `:` type($result)";
}

def Graft_LayerNormOp : Graft_CompositeOp<"layer_norm",
    [AllTypesMatch<["input", "result"]>]> {
  let summary = "normalizes the last dimension, then scales and shifts it";
  let description = [{
    ```mlir
    %0 = graft.layer_norm %x, %w, %b {epsilon = 1.0e-5}
        : (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>) -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input, Graft_FloatTensor:$weight,
                       Graft_FloatTensor:$bias, F64Attr:$epsilon);
}

def Graft_RmsNormOp : Graft_CompositeOp<"rms_norm",
    [AllTypesMatch<["input", "result"]>]> {
  let summary = "divides the last dimension by its root mean square, and scales it";
  let description = [{
    ```mlir
    %0 = graft.rms_norm %x, %w {epsilon = 1.0e-5}
        : (tensor<2x6xf32>, tensor<6xf32>) -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input,
                       Optional<Graft_FloatTensor>:$weight, F64Attr:$epsilon);
}

defvar Graft_Attends = [AttrSizedOperandSegments, Graft_AttentionOpInterface];

def Graft_AttentionOp : Graft_CompositeOp<"attention", Graft_Attends> {
  let summary = "`softmax(scale * query @ key^T + mask) @ value`";
  let description = [{
    The shapes are `[..., l, d]`, `[..., s, d]` and `[..., s, e]`, with equal
    leading sizes but for the last, the heads: each head of the keys and values
    may serve a group of consecutive heads of the queries. The mask is
    `[..., l, s]`: a float is added, and an i1 says which keys are visible. Beside
    queries of a half type, a float mask may be f32. With `causal`, query `i`
    sees no key after the `i`th. A query that sees no key gives zeros.

    A last operand of i32, `[..., l, 2]`, is each query's key range: the first
    key that it may see, and the one after the last. Kernels skip the keys and
    values outside it, so a NaN among those need not show in the result.

    `dropout`, `[..., l, s]`, multiplies the weights after the softmax. Like the
    log-sum-exp, it is f32 for a half type.

    A second result, if there is one, is each query's log-sum-exp: the logarithm
    of its softmax's denominator, as `[..., l]`, in f32 for a half type. With
    `logSum` that is instead one more element at the end of each row.

    ```mlir
    %0 = graft.attention %q, %k, %v {scale = 0.5}
        : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$query, Graft_FloatTensor:$key,
                       Graft_FloatTensor:$value, Variadic<Graft_Tensor>:$limits,
                       Optional<Graft_FloatTensor>:$dropout, F64Attr:$scale,
                       UnitAttr:$causal, UnitAttr:$logSum);
  let results = (outs Graft_FloatTensor:$result,
                      Optional<Graft_FloatTensor>:$logSumExp);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$result, "::mlir::Type":$logSumExp,
                   "::mlir::Value":$query, "::mlir::Value":$key,
                   "::mlir::Value":$value, "::mlir::Value":$mask,
                   "::llvm::APFloat":$scale, CArg<"bool", "false">:$causal,
                   CArg<"::mlir::Value", "{}">:$dropout), [{
      build($_builder, $_state, result, logSumExp, query, key, value,
            ::llvm::ArrayRef(&mask, mask ? 1 : 0), dropout, scale, causal);
    }]>];
  let assemblyFormat = [{
    $query `,` $key `,` $value (`,` $limits^)? (`dropout` $dropout^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getType() { return getResult().getType(); }
  }];
}

def Graft_AttentionGradientOp
    : Graft_PureOp<"attention_gradient", Graft_Attends> {
  let summary = "the gradient of attention's queries, or of its keys and values";
  let description = [{
    The queries, keys, values, limits and `dropout` are those of a
    `graft.attention` that has a head of keys for each head of queries. `gradient`
    is that of its result, `logSumExp` is its second result, and `offset` is each
    query's dot product of the result and its gradient. Then

    ```text
    weight = exp(score - logSumExp)
    ofScore = weight * (dropout * (gradient @ value^T) - offset)
    ```

    One result is the queries' gradient, `scale * ofScore @ key`. Two are the keys',
    `scale * ofScore^T @ query`, and the values', `(dropout * weight)^T @ gradient`.
    They have the element type of `logSumExp`.

    ```mlir
    %0 = graft.attention_gradient %q, %k, %v from %g, %lse, %offset {scale = 0.5}
        : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>, tensor<3x2xf32>,
           tensor<3xf32>, tensor<3xf32>) -> tensor<3x4xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$query, Graft_FloatTensor:$key,
                       Graft_FloatTensor:$value, Graft_FloatTensor:$gradient,
                       Graft_FloatTensor:$logSumExp, Graft_FloatTensor:$offset,
                       Variadic<Graft_Tensor>:$limits,
                       Optional<Graft_FloatTensor>:$dropout, F64Attr:$scale,
                       UnitAttr:$causal);
  let results = (outs Variadic<Graft_FloatTensor>:$outputs);
  let assemblyFormat = [{
    $query `,` $key `,` $value `from` $gradient `,` $logSumExp `,` $offset
    (`,` $limits^)? (`dropout` $dropout^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    bool isOfKeys() { return getNumResults() == 2; }
    /// The two tensors whose rows are those of the results: the queries and
    /// `gradient`, or the keys and the values.
    std::array<::mlir::Value, 2> getOwn() { return getSide(isOfKeys()); }
    /// The other two, whose rows the results are sums of.
    std::array<::mlir::Value, 2> getOthers() { return getSide(!isOfKeys()); }
    std::array<::mlir::Value, 2> getSide(bool keys) {
      return {keys ? getKey() : getQuery(), keys ? getValue() : getGradient()};
    }
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

def Graft_Condition : 0DTensorOf<[I1]>,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI1Type())">;

def Graft_Count : 0DTensorOf<[I64]>,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI64Type())">;

def Graft_IfOp : Graft_Op<"if",
    [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "runs one of two regions";
  let description = [{
    Both use outside values directly, and yield the types of the results.

    ```mlir
    %0 = graft.if %c -> tensor<4xf32> {
      %1 = graft.unary neg %x : tensor<4xf32>
      graft.yield %1 : tensor<4xf32>
    } else {
      graft.yield %x : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Graft_Condition:$condition);
  let results = (outs Variadic<Graft_AnyTensor>:$outputs);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition (`->` type($outputs)^)? attr-dict-with-keyword
    $thenRegion `else` $elseRegion
  }];
  let hasCanonicalizeMethod = 1;
  let hasRegionVerifier = 1;
}

def Graft_WhileOp : Graft_Op<"while",
    [RecursiveMemoryEffects, SingleBlock,
     DeclareOpInterfaceMethods<LoopLikeOpInterface, ["getRegionIterArgs"]>,
     RangedTypesMatchWith<"gives the types that it carries", "inits", "outputs",
                          "$_self">]> {
  let summary = "repeats a region for as long as another yields true";
  let description = [{
    Both regions take the carried tensors, whose types never change. The test
    yields a `tensor<i1>`, and the body the tensors for the next round.

    ```mlir
    %0 = graft.while (%x : tensor<f32>) {
    ^bb0(%a: tensor<f32>):
      %c = graft.compare lt %a, %limit : tensor<f32> -> tensor<i1>
      graft.yield %c : tensor<i1>
    } do {
    ^bb0(%a: tensor<f32>):
      %1 = graft.binary add %a, %a : tensor<f32>
      graft.yield %1 : tensor<f32>
    }
    ```
  }];
  let arguments = (ins Variadic<Graft_AnyTensor>:$inits);
  let results = (outs Variadic<Graft_AnyTensor>:$outputs);
  let regions = (region SizedRegion<1>:$testRegion, SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    ` ` `(` $inits `:` type($inits) `)` attr-dict-with-keyword
    $testRegion `do` $bodyRegion
  }];
  let hasCanonicalizeMethod = 1;
  let hasRegionVerifier = 1;
}

def Graft_ForOp : Graft_Op<"for",
    [RecursiveMemoryEffects, SingleBlock,
     DeclareOpInterfaceMethods<LoopLikeOpInterface, ["getRegionIterArgs"]>,
     RangedTypesMatchWith<"gives the types that it carries", "inits", "outputs",
                          "$_self">]> {
  let summary = "repeats a region for a number of rounds that is a size";
  let description = [{
    Inside the region, the symbol `counter` is the number of the round, from zero.
    The region takes the carried tensors, and yields those for the next round. The
    host reads nothing from the device to run it.

    ```mlir
    %0 = graft.for <s1> below <s0> (%zero : tensor<1xf32>) {
    ^bb0(%sum: tensor<1xf32>):
      %1 = graft.slice %x dim 0 from <s1> by 1
          : tensor<?xf32, #graft.sizes<s0>> -> tensor<1xf32>
      %2 = graft.binary add %sum, %1 : tensor<1xf32>
      graft.yield %2 : tensor<1xf32>
    }
    ```
  }];
  let arguments = (ins Graft_SizeAttr:$counter, Graft_SizeAttr:$count,
                       Variadic<Graft_AnyTensor>:$inits);
  let results = (outs Variadic<Graft_AnyTensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $counter `below` $count ` ` `(` $inits `:` type($inits) `)`
    attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    unsigned getSymbol() { return getCounter().getValue().getSymbol().value_or(0); }
  }];
  let hasRegionVerifier = 1;
}

def Graft_ReadSizeOp : Graft_Op<"read_size", [MemoryEffects<[MemWrite]>]> {
  let summary = "gives a symbol the value of a tensor";
  let description = [{
    The host waits for the tensor and reads it. The call fails if the value is
    outside the symbol's range. The ops after this one in its block may use the
    symbol.

    ```mlir
    graft.read_size %count as <s1>
    ```
  }];
  let arguments = (ins Graft_Count:$tensor, Graft_SizeAttr:$size);
  let assemblyFormat = "$tensor `as` $size attr-dict";
  let extraClassDeclaration = [{
    unsigned getSymbol() { return getSize().getValue().getSymbol().value_or(0); }
  }];
  let hasVerifier = 1;
}

def Graft_ExpectOp : Graft_Op<"expect", [MemoryEffects<[MemWrite]>]> {
  let summary = "fails the call if a size expression is negative";
  let description = [{
    It is a guard on sizes that are not known when the call starts. The host
    tests it without waiting for the device. Earlier writes may have been made.

    ```mlir
    graft.expect <s0 - s1> "the slice ends inside x"
    ```
  }];
  let arguments = (ins Graft_SizeAttr:$margin, StrAttr:$message);
  let assemblyFormat = "$margin $message attr-dict";
}

def Graft_CheckOp : Graft_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "fails the call unless a condition holds";
  let description = [{
    A call that fails here writes nothing. With `late`, which is only for the
    function's own block, it fails after all of its writes instead. `raises` is
    the qualified name of the exception that a Python caller gets.

    ```mlir
    graft.check %c "x is negative" raises "builtins.ValueError"
    ```
  }];
  let arguments = (ins Graft_Condition:$condition, StrAttr:$message,
                       OptionalAttr<StrAttr>:$raises, UnitAttr:$late);
  let assemblyFormat = [{
    (`late` $late^)? $condition $message (`raises` $raises^)? attr-dict
  }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def Graft_DecideOp : Graft_Op<"decide", [MemoryEffects<[MemWrite]>]> {
  let summary = "marks the way that a traced path went at a branch";
  let description = [{
    It stands in the block of a function with `graft.path_of`, after what the
    model computes ahead of the branch. `graft-merge-paths` removes it.

    ```mlir
    graft.decide %c is false
    ```
  }];
  let arguments = (ins Graft_Condition:$condition, BoolAttr:$taken);
  let assemblyFormat = "$condition `is` $taken attr-dict";
  let hasVerifier = 1;
}

def Graft_RaiseOp : Graft_Op<"raise", [MemoryEffects<[MemWrite]>]> {
  let summary = "ends a traced path in an exception";
  let description = [{
    It follows the path's last `graft.decide`, and the function gives only its
    writes. `graft-merge-paths` makes a `graft.check` of it.

    ```mlir
    graft.raise "x is negative" as "builtins.ValueError"
    ```
  }];
  let arguments = (ins StrAttr:$message, OptionalAttr<StrAttr>:$raises);
  let assemblyFormat = "$message (`as` $raises^)? attr-dict";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Delegates
//===----------------------------------------------------------------------===//

def Graft_DelegateOp : Graft_Op<"delegate",
    [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "a region that a delegate runs";
  let description = [{
    The body uses outside values directly. Regions do not nest.

    ```mlir
    %0 = graft.delegate "pytorch" -> tensor<4xf32> {
      %1 = graft.aten "aten.i0.default"(self = %x)
          : (tensor<4xf32>) -> tensor<4xf32>
      graft.yield %1 : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$delegate);
  let results = (outs Variadic<Graft_Value>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$delegate (`->` type($outputs)^)? attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Graft_YieldOp : Graft_Op<"yield",
    [Pure, Terminator, ParentOneOf<["DelegateOp", "ForOp", "IfOp", "WhileOp"]>]> {
  let summary = "gives the results of a region";
  let description = [{
    ```mlir
    graft.yield %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<Graft_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===----------------------------------------------------------------------===//
// Code generation. The importer never produces these.
//===----------------------------------------------------------------------===//

def Graft_MaterializeOp : Graft_TensorOp<"materialize",
    Graft_Movement # [SameOperandsAndResultType]> {
  let summary = "stores a tensor in row-major order, which ends fusion";
  let description = [{
    Between two views that undo each other, it chooses a layout in memory. Alone
    it is a copy, which works for every element type.

    ```mlir
    %0 = graft.materialize %x : tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graft_AnyTensor:$input);
  let results = (outs Graft_AnyTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Graft_ChannelsLastConvolutionOp
    : Graft_CompositeOp<"channels_last_convolution"> {
  let summary = "a convolution in the layout that kernels compute it in";
  let description = [{
    The input is `[n, ..., c]` and the result `[n, ..., o]`, both f32 or f64.
    The weight is a matrix with a column for each output channel. Its rows go
    over the positions of the window, and within each over the `c / groups`
    channels of a group. The lists are as for `graft.convolution`. With
    `padding_after`, `padding` is only that before each dimension.

    With `winograd = m`, where m is 2 or 4, the weight has been transformed for
    Winograd's F(m, 3), and its rows go over `m + 2` by `m + 2` points in place of
    the window. That needs one group, and a 3 by 3 window with no stride or
    dilation.

    ```mlir
    %0 = graft.channels_last_convolution %x, %w
        {window = array<i64: 3>, stride = array<i64: 1>, padding = array<i64: 1>,
         dilation = array<i64: 1>, groups = 1}
        : (tensor<1x8x2xf32>, tensor<6x4xf32>) -> tensor<1x8x4xf32>
    ```
  }];
  let arguments = (ins Graft_FloatTensor:$input, Graft_FloatTensor:$weight,
                       DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$stride,
                       DenseI64ArrayAttr:$padding, DenseI64ArrayAttr:$dilation,
                       I64Attr:$groups,
                       OptionalAttr<DenseI64ArrayAttr>:$padding_after,
                       OptionalAttr<I64Attr>:$winograd);
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<int64_t> getTrailingPadding() {
      return getPaddingAfter().value_or(getPadding());
    }
    /// The channels that one group reads, and those that it gives.
    int64_t getGroupInputs() {
      return getInput().getType().getShape().back() / getGroupsAttr().getInt();
    }
    int64_t getGroupOutputs() {
      return getType().getShape().back() / getGroupsAttr().getInt();
    }
    /// Whether its window and groups allow `winograd`.
    bool allowsWinograd();
  }];
}

def Graft_BindSizesOp : Graft_Op<"bind_sizes", [MemoryEffects<[MemWrite]>]> {
  let summary = "marks the result of a call that gives symbols their values";
  let description = [{
    Later ops may depend on those sizes without using the tensor. This use keeps
    upstream's passes from removing it as dead.

    ```mlir
    graft.bind_sizes %rows : tensor<?x1xi64, #graft.sizes<s0>>
    ```
  }];
  let arguments = (ins Graft_AnyTensor:$tensor);
  let assemblyFormat = "$tensor attr-dict `:` type($tensor)";
}

def Graft_AllocOp : Graft_Op<"alloc", [MemoryEffects<[MemAlloc]>]> {
  let summary = "memory that a launch, or either arm of a `graft.if`, fills";
  let description = [{
    ```mlir
    %0 = graft.alloc : tensor<4xf32>
    ```
  }];
  let results = (outs Graft_AnyTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Graft_CheckedIndexOp : Graft_PureOp<"checked_index", [Graft_ChecksIndices]> {
  let summary = "an index that is safe to read at";
  let description = [{
    Gives the index if it is below `size`. If not, it fails the call and gives
    zero.

    ```mlir
    %0 = graft.checked_index %i below <s0> wrap
    ```
  }];
  let arguments = (ins I64:$index, Graft_SizeAttr:$size, UnitAttr:$wrap);
  let results = (outs Index:$result);
  let assemblyFormat = "$index `below` $size (`wrap` $wrap^)? attr-dict";
}

def Graft_LaunchOp : Graft_Op<"launch",
    [AttrSizedOperandSegments,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a kernel";
  let description = [{
    Each result has memory of its own, so two launches are never one. With
    `targets`, one for each result, the results take over the memory of those
    tensors instead, and nothing may use a target afterwards.

    ```mlir
    %0 = graft.launch @add(%x) into %y : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Graft_AnyTensor>:$inputs,
                       Variadic<Graft_AnyTensor>:$targets);
  let results = (outs Variadic<Graft_AnyTensor>:$outputs);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` (`into` $targets^)? attr-dict `:`
    custom<LaunchType>(ref($targets), type($inputs), type($outputs), type($targets))
  }];
  let hasVerifier = 1;
}

#endif // GRAFT_OPS_TD
