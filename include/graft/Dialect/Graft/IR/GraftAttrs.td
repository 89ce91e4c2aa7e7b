#ifndef GRAFT_ATTRS_TD
#define GRAFT_ATTRS_TD

include "graft/Dialect/Graft/IR/GraftEnums.td"
include "mlir/IR/TensorEncoding.td"

class Graft_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<Graft_Dialect, name, traits> {
  let mnemonic = keyword;
}

class Graft_Parameter<string type, string summary, string suffix>
    : AttrParameter<type, summary, "const " # type # " &"> {
  let parser = "::graft::parse" # suffix # "($_parser)";
  let printer = "::graft::print" # suffix # "($_printer, $_self)";
}

def Graft_ExprParameter
    : Graft_Parameter<"::graft::IndexExpr", "size expression", "IndexExpr">;
def Graft_PathParameter : Graft_Parameter<"::graft::Path", "path", "Path">;

class Graft_Flag<string summary>
    : DefaultValuedParameter<"bool", "false", summary>;

def Graft_UnaryKindAttr : EnumAttr<Graft_Dialect, Graft_UnaryKind, "unary">;
def Graft_BinaryKindAttr : EnumAttr<Graft_Dialect, Graft_BinaryKind, "binary">;
def Graft_PredicateAttr : EnumAttr<Graft_Dialect, Graft_Predicate, "predicate">;
def Graft_StageAttr : EnumAttr<Graft_Dialect, Graft_Stage, "stage"> {
  let assemblyFormat = "`<` $value `>`";
}
def Graft_EmitterAttr : EnumAttr<Graft_Dialect, Graft_Emitter, "emitter"> {
  let assemblyFormat = "`<` $value `>`";
}

//===----------------------------------------------------------------------===//
// Paths and origins
//===----------------------------------------------------------------------===//

def Graft_PathAttr : Graft_Attr<"Path", "path"> {
  let summary = "the identity of a tensor or a module";
  let description = [{
    A root followed by attributes, indices and keys. A name that is no
    identifier is quoted, and inside quotes a backslash escapes the next
    character. The whole stands in a string because MLIR has no `.` token.

    ```mlir
    #graft.path<"model.layers[0].cache['a b']">
    ```
  }];
  let parameters = (ins Graft_PathParameter:$value);
  let assemblyFormat = "`<` $value `>`";
}

class Graft_OriginAttr<string name, string keyword, dag extra = (ins)>
    : Graft_Attr<name, keyword> {
  let parameters = !con((ins ArrayRefParameter<"PathAttr">:$paths), extra);
  let assemblyFormat = "`<` custom<Paths>($paths) `>`";
}

def Graft_ParameterAttr : Graft_OriginAttr<"Parameter", "parameter"> {
  let summary = "an input that is an `nn.Parameter`";
  let description = [{
    Tied weights are one input with several paths.

    ```mlir
    #graft.parameter<"model.embed.weight" = "model.head.weight">
    ```
  }];
}

def Graft_BufferAttr : Graft_OriginAttr<"Buffer", "buffer",
    (ins Graft_Flag<"whether checkpoints leave it out">:$nonPersistent)> {
  let summary = "an input that is a registered buffer";
  let description = [{
    ```mlir
    #graft.buffer<"model.cache.keys", non_persistent>
    ```
  }];
  let assemblyFormat = "`<` custom<Paths>($paths) `` custom<Flag>($nonPersistent, \"\\\"non_persistent\\\"\") `>`";
}

def Graft_ConstantAttr : Graft_OriginAttr<"Constant", "constant"> {
  let summary = "an input that is any other tensor held by the model";
  let description = [{
    A plain attribute, a global, a tensor in a closure, or a literal.

    ```mlir
    #graft.constant<"model.scale">
    ```
  }];
}

def Graft_ArgumentAttr : Graft_OriginAttr<"Argument", "argument"> {
  let summary = "an input that the caller passes";
  let description = [{
    ```mlir
    #graft.argument<"batch['x']">
    ```
  }];
}

def Graft_ModuleAttr : Graft_Attr<"Module", "module"> {
  let summary = "one call of one module";
  let description = [{
    An op's location refers to the innermost call, and `parent` leads through
    the rest of the stack. `call` counts earlier calls of the same module.

    ```mlir
    #root = #graft.module<"model", "Net">
    #proj = #graft.module<"model.proj", "Linear", call = 1, parent = #root>
    ... loc(fused<#proj>["m.py":9:4])
    ```
  }];
  let parameters = (ins "PathAttr":$path, StringRefParameter<>:$className,
                        DefaultValuedParameter<"unsigned", "0">:$call,
                        OptionalParameter<"ModuleAttr">:$parent);
  let hasCustomAssemblyFormat = 1;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

def Graft_SymbolAttr : Graft_Attr<"Symbol", "symbol"> {
  let summary = "the range of a size that is known only at run time";
  let description = [{
    The bounds are inclusive. `hint` is a typical value, which guides tuning
    and never changes a result.

    ```mlir
    #graft.symbol<min = 1, max = 512, hint = 128>
    ```
  }];
  let parameters = (ins DefaultValuedParameter<"int64_t", "0">:$min,
                        DefaultValuedParameter<"int64_t", "INT64_MAX">:$max,
                        DefaultValuedParameter<"int64_t", "64">:$hint);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Graft_SizeAttr : Graft_Attr<"Size", "size"> {
  let summary = "an expression over the function's symbols";
  let description = [{
    Built from integers, symbols, `+`, `-`, `*`, parentheses, and the functions
    `floordiv`, `mod`, `min` and `max`. Divisors are positive.

    ```mlir
    #graft.size<2 * s0 + floordiv(s1, 4)>
    ```
  }];
  let parameters = (ins Graft_ExprParameter:$value);
  let assemblyFormat = "`<` $value `>`";
}

def Graft_SizesAttr : Graft_Attr<"Sizes", "sizes",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let summary = "a list of size expressions";
  let description = [{
    As a tensor's encoding it gives the value of each `?`, so two types are
    equal exactly when their sizes are.

    ```mlir
    tensor<?x12x?xf32, #graft.sizes<s0, s1 + 1>>
    ```
  }];
  let parameters = (ins AttrParameter<"::graft::Shape", "size expressions",
                                      "const ::graft::Shape &">:$values);
  let hasCustomAssemblyFormat = 1;
}

def Graft_GuardAttr : Graft_Attr<"Guard", "guard"> {
  let summary = "a condition on sizes that tracing relied on";
  let description = [{
    It holds when the expression is not negative. The text is for the error.

    ```mlir
    #graft.guard<s0 - 2, "x.size(0) > 1 (m.py:12)">
    ```
  }];
  let parameters = (ins Graft_ExprParameter:$margin,
                        StringRefParameter<>:$text);
  let assemblyFormat = "`<` $margin `,` $text `>`";
}

def Graft_ArgumentGuardAttr : Graft_Attr<"ArgumentGuard", "argument_guard"> {
  let summary = "a fixed property of an argument that tracing relied on";
  let description = [{
    Every call must repeat it, as the argument's type or `graft.value` has it,
    even if no op uses the argument. The text is the branch that it decided.

    ```mlir
    #graft.argument_guard<rank of "x", "x.dim() == 2 (m.py:12)">
    ```
  }];
  let parameters = (ins EnumParameter<Graft_Property>:$property,
                        Graft_PathParameter:$path, StringRefParameter<>:$text);
  let assemblyFormat = "`<` $property `of` $path `,` $text `>`";
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

def Graft_AliasAttr : Graft_Attr<"Alias", "alias"> {
  let summary = "a result that is a view of an input or of another result";
  let description = [{
    The view starts `offset` elements after its owner, and has the result's own
    sizes and strides.

    ```mlir
    #graft.alias<input 0, offset = 3>
    ```
  }];
  let parameters = (ins EnumParameter<Graft_AliasKind>:$kind,
                        "unsigned":$position, Graft_ExprParameter:$offset);
  let assemblyFormat = "`<` $kind $position `,` `offset` `=` $offset `>`";
}

def Graft_ViewAttr : Graft_Attr<"View", "view"> {
  let summary = "the layout of a result that the caller builds as a view";
  let description = [{
    ```mlir
    #graft.view<<2, s0>, <1, 2>, 0>
    ```
  }];
  let parameters = (ins "SizesAttr":$sizes, "SizesAttr":$strides,
                        Graft_ExprParameter:$offset);
  let assemblyFormat = "`<` $sizes `,` $strides `,` $offset `>`";
}

def Graft_ArgumentRuleAttr : Graft_Attr<"ArgumentRule", "take"> {
  let summary = "what became of one original argument";
  let description = [{
    | Kind | Meaning | `position` | `value` |
    |---|---|---|---|
    | `tensor`, `scalar` | passed at run time | in the filtered function | |
    | `object` | handed to PyTorch regions | in the filtered function | |
    | `size` | follows from the other arguments | | its `#graft.size` |
    | `guarded` | must equal its traced value | | that value |
    | `dropped` | ignored | | |

    ```mlir
    #graft.take<guarded #graft.argument<"mode"> = "sum">
    ```
  }];
  let parameters = (ins EnumParameter<Graft_ArgumentKind>:$kind,
                        "::mlir::Attribute":$origin,
                        OptionalParameter<"std::optional<unsigned>">:$position,
                        OptionalParameter<"::mlir::Attribute">:$value);
  let assemblyFormat = "`<` $kind $origin (`at` $position^)? (`=` $value^)? `>`";
}

def Graft_ResultRuleAttr : Graft_Attr<"ResultRule", "give"> {
  let summary = "where one original result comes from";
  let description = [{
    | Kind | `position` | `value` |
    |---|---|---|
    | `computed` | a result of the filtered function | |
    | `input` | an original argument | a `#graft.view` of it, if not the whole |
    | `repeat` | an original result that is computed | likewise |
    | `size` | | its `#graft.size` |
    | `constant` | | the value |
    | `none` | | |
    | `write` | the original argument that is written | |

    ```mlir
    #graft.give<write at 2>
    ```
  }];
  let parameters = (ins EnumParameter<Graft_ResultKind>:$kind,
                        OptionalParameter<"std::optional<unsigned>">:$position,
                        OptionalParameter<"::mlir::Attribute">:$value);
  let assemblyFormat = "`<` $kind (`at` $position^)? (`=` $value^)? `>`";
}

def Graft_ConventionAttr : Graft_Attr<"Convention", "convention"> {
  let summary = "how the traced call maps onto the filtered function";
  let description = [{
    One rule for each original argument and each original result.

    ```mlir
    #graft.convention<[<dropped #graft.argument<"mode">>,
                       <tensor #graft.argument<"x"> at 0>]
                      -> [<none>, <computed at 0>]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"ArgumentRuleAttr">:$arguments,
                        ArrayRefParameter<"ResultRuleAttr">:$results);
  let assemblyFormat = "`<` custom<List>($arguments) `->` custom<List>($results) `>`";
}

def Graft_DelegateAttr : Graft_Attr<"Delegate", "delegate"> {
  let summary = "a delegate that may claim ops";
  let description = [{
    One with a `library` is native, and must come after those without, which are
    Python's. `modules` are selectors that limit it. `mutates` lets it take a
    written buffer that it alone uses; `graft-claim` withdraws that from a native
    one that lacks `GRAFT_TAKES_STATE`. `released` lists the `graft.id`s of the
    ops that it may not have.

    ```mlir
    #graft.delegate<name = "npu", modules = ["layers.*.mlp"], minSize = 2>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$name,
                        OptionalParameter<"::mlir::StringAttr">:$library,
                        OptionalParameter<"::mlir::ArrayAttr">:$modules,
                        DefaultValuedParameter<"unsigned", "1">:$minSize,
                        Graft_Flag<"whether it handles mutation">:$mutates,
                        OptionalParameter<"::mlir::DenseI64ArrayAttr">:$released);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Graft_OperandAttr : Graft_Attr<"Operand", "operand"> {
  let summary = "stands for an operand among the arguments of `graft.aten`";
  let description = [{
    ```mlir
    #graft.operand<0>
    ```
  }];
  let parameters = (ins "unsigned":$position);
  let assemblyFormat = "`<` $position `>`";
}

def Graft_LiteralAttr : Graft_Attr<"Literal", "literal"> {
  let summary = "a PyTorch value that has no MLIR counterpart";
  let description = [{
    A device, layout or memory format, say. The device `"target"` is the one
    that the program is compiled for.

    ```mlir
    #graft.literal<"memory_format", "channels_last">
    ```
  }];
  let parameters = (ins StringRefParameter<>:$type, StringRefParameter<>:$text);
  let assemblyFormat = "`<` $type `,` $text `>`";
}

#endif // GRAFT_ATTRS_TD
