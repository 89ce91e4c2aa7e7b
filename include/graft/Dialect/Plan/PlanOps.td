#ifndef GRAFT_PLAN_OPS_TD
#define GRAFT_PLAN_OPS_TD

include "graft/Dialect/Plan/PlanEnums.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::graft::plan";
  let summary = "what the runtime does: steps, in order, over buffers";
  let description = [{
    The last form of a program. It maps one to one onto the artifact's schema.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Plan_BufferType : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "memory that holds a tensor, row-major unless it has strides";
  let description = [{
    ```mlir
    !plan.buffer<tensor<2x3xf32>, strides <1, 2>>
    ```
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tensor,
                        OptionalParameter<"::graft::SizesAttr">:$strides);
  let assemblyFormat = "`<` $tensor (`,` `strides` $strides^)? `>`";
  let genVerifyDecl = 1;
}

def Plan_LifetimeAttr : EnumAttr<Plan_Dialect, Plan_Lifetime, "lifetime">;

def Plan_KernelAttr : AttrDef<Plan_Dialect, "Kernel"> {
  let mnemonic = "kernel";
  let summary = "how to launch a kernel";
  let description = [{
    A kernel takes its inputs, its results, a status word if it `checks`
    indices, and the values of `symbols`. On CUDA a task is a block of `threads` with
    `shared` bytes. On the CPU, threads share the tasks out if `work`, a rough
    count of operations, repays waking them.

    Blocks that share a sum meet at `counters`, and leave their parts in
    `workspace` bytes. A kernel that `overlaps` may start before the one ahead
    of it ends.

    ```mlir
    #plan.kernel<tasks = <s0>, work = <4 * s0>, threads = 128, checks = true,
                 symbols = [0]>
    ```
  }];
  let parameters = (ins "::graft::SizeAttr":$tasks, "::graft::SizeAttr":$work,
                        "unsigned":$threads,
                        DefaultValuedParameter<"unsigned", "0">:$shared,
                        "bool":$checks,
                        "::mlir::DenseI32ArrayAttr":$symbols,
                        DefaultValuedParameter<"unsigned", "0">:$counters,
                        DefaultValuedParameter<"unsigned", "0">:$workspace,
                        DefaultValuedParameter<"bool", "false">:$overlaps);
  let assemblyFormat = "`<` struct(params) `>`";
}

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

class Plan_GraftAttr<string name>
    : Attr<CPred<"::llvm::isa<::graft::" # name # "Attr>($_self)">, name> {
  let storageType = "::graft::" # name # "Attr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

def Plan_ProgramOp : Plan_Op<"program",
    [IsolatedFromAbove, NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "the buffers and steps of one entry point";
  let description = [{
    `reported` lists the sizes that a call hands back. `signature` is JSON for
    the caller, which the runtime passes on unread. `entry` is its name.

    ```mlir
    plan.program {
    } {guards = [], reported = #graft.sizes<>, signature = "{}", symbols = []}
    ```
  }];
  let arguments = (ins
    TypedArrayAttrBase<Plan_GraftAttr<"Symbol">, "symbols">:$symbols,
    TypedArrayAttrBase<Plan_GraftAttr<"Guard">, "guards">:$guards,
    Plan_GraftAttr<"Sizes">:$reported, StrAttr:$signature,
    DefaultValuedStrAttr<StrAttr, "forward">:$entry);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
}

class Plan_BufferOp<string mnemonic>
    : Plan_Op<mnemonic, [HasParent<"ProgramOp">]> {
  let results = (outs Plan_BufferType:$buffer);
}

def Plan_InputOp : Plan_BufferOp<"input"> {
  let summary = "the caller's next input, a tensor";
  let description = [{
    The address of a `static` one is expected to stay put.

    ```mlir
    %w = plan.input "model.weight" frozen : <tensor<4xf32>>
    ```
  }];
  let arguments = (ins StrAttr:$label, UnitAttr:$frozen, UnitAttr:$written,
                       UnitAttr:$isStatic,
                       OptionalAttr<SignlessIntElementsAttr<8>>:$initial);
  let assemblyFormat = [{
    $label (`frozen` $frozen^)? (`written` $written^)? (`static` $isStatic^)?
    attr-dict `:` type($buffer)
  }];
}

def Plan_ScalarOp : Plan_Op<"scalar", [HasParent<"ProgramOp">]> {
  let summary = "the caller's next input, an integer that binds a symbol";
  let description = [{
    ```mlir
    plan.scalar "count" = <s0>
    ```
  }];
  let arguments = (ins StrAttr:$label, Plan_GraftAttr<"Size">:$value);
  let assemblyFormat = "$label `=` $value attr-dict";
}

def Plan_OutputOp : Plan_BufferOp<"output"> {
  let summary = "the next result, which the caller allocates and then owns";
  let description = [{
    ```mlir
    %0 = plan.output : <tensor<4xf32>>
    ```
  }];
  let assemblyFormat = "attr-dict `:` type($buffer)";
}

def Plan_AllocOp : Plan_BufferOp<"alloc"> {
  let summary = "memory that the runtime provides";
  let description = [{
    A `scratch` buffer lies in the arena, where all those of one `slot` share an
    address. A `persistent` one keeps what the initializer wrote. A `deferred`
    one has a size that is not known when the call starts.

    ```mlir
    %0 = plan.alloc scratch slot 1 : <tensor<4xf32>>
    ```
  }];
  let arguments = (ins Plan_LifetimeAttr:$lifetime, OptionalAttr<I32Attr>:$slot);
  let assemblyFormat = "$lifetime (`slot` $slot^)? attr-dict `:` type($buffer)";
}

def Plan_InitializerOp : Plan_Op<"initializer",
    [HasParent<"ProgramOp">, NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "steps that run once for each set of frozen inputs";
  let description = [{
    ```mlir
    plan.initializer {
      plan.launch "pack"(%w) -> %packed ...
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
}

class Plan_StepOp<string mnemonic, list<Trait> traits = []>
    : Plan_Op<mnemonic, [ParentOneOf<["ProgramOp", "InitializerOp", "ForOp",
                                      "IfOp", "WhileOp"]>] # traits>;

class Plan_ControlOp<string mnemonic, list<Trait> traits = []>
    : Plan_Op<mnemonic, [ParentOneOf<["ProgramOp", "ForOp", "IfOp",
                                      "WhileOp"]>] # traits>;

def Plan_Condition : Type<CPred<"::graft::plan::isCondition($_self)">,
                          "buffer of one i1", "::graft::plan::BufferType">,
    BuildableType<[{::graft::plan::BufferType::get($_builder.getContext(),
        ::mlir::RankedTensorType::get({}, $_builder.getI1Type()), nullptr)}]>;

def Plan_IfOp : Plan_ControlOp<"if",
    [NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "waits for a condition, and runs one of two lists of steps";
  let description = [{
    ```mlir
    plan.if %condition {
      plan.launch ...
    } else {
    }
    ```
  }];
  let arguments = (ins Plan_Condition:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = "$condition $thenRegion `else` $elseRegion attr-dict";
}

def Plan_WhileOp : Plan_ControlOp<"while",
    [NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "runs the test, then the body if that left the condition true";
  let description = [{
    ```mlir
    plan.while %more {
      plan.launch "test"(%count) -> %more ...
    } do {
      plan.launch "step"(%count) -> %count ...
    }
    ```
  }];
  let arguments = (ins Plan_Condition:$condition);
  let regions = (region SizedRegion<1>:$testRegion, SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$condition $testRegion `do` $bodyRegion attr-dict";
}

def Plan_ForOp : Plan_ControlOp<"for",
    [NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "runs a list of steps for each value of a symbol below a size";
  let description = [{
    ```mlir
    plan.for 1 below <s0> {
      plan.launch "step"(%state) -> %state ...
    }
    ```
  }];
  let arguments = (ins I32Attr:$symbol, Plan_GraftAttr<"Size">:$count);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$symbol `below` $count $region attr-dict";
}

def Plan_Count : Type<CPred<"::graft::plan::isCount($_self)">,
                      "buffer of one i64", "::graft::plan::BufferType">,
    BuildableType<[{::graft::plan::BufferType::get($_builder.getContext(),
        ::mlir::RankedTensorType::get({}, $_builder.getI64Type()), nullptr)}]>;

def Plan_ReadSizeOp : Plan_ControlOp<"read_size"> {
  let summary = "waits for a number, and gives it to a symbol";
  let description = [{
    ```mlir
    plan.read_size %count as 1
    ```
  }];
  let arguments = (ins Plan_Count:$buffer, I32Attr:$symbol);
  let assemblyFormat = "$buffer `as` $symbol attr-dict";
}

def Plan_ExpectOp : Plan_ControlOp<"expect"> {
  let summary = "ends the call if a size is negative";
  let description = [{
    ```mlir
    plan.expect <s0 - s1> "the slice ends inside x"
    ```
  }];
  let arguments = (ins Plan_GraftAttr<"Size">:$margin, StrAttr:$message);
  let assemblyFormat = "$margin $message attr-dict";
}

def Plan_CheckOp : Plan_ControlOp<"check"> {
  let summary = "waits for a condition, and ends the call if it is false";
  let description = [{
    ```mlir
    plan.check %condition "x must be positive"
    ```
  }];
  let arguments = (ins Plan_Condition:$condition, StrAttr:$message);
  let assemblyFormat = "$condition $message attr-dict";
}

def Plan_LaunchOp : Plan_StepOp<"launch", [AttrSizedOperandSegments]> {
  let summary = "runs a kernel of the binary";
  let description = [{
    A `joined` launch runs at the same time as the one before it. On a GPU they
    have one kernel, which takes for each of them in turn its parameters and its
    number of tasks. If they are `chained`, one block of that many threads runs
    them in order instead.

    ```mlir
    plan.launch "double"(%x) -> %y
        <tasks = <1>, work = <4>, threads = 128, checks = false, symbols = []>
        : (!plan.buffer<tensor<4xf32>>) -> <tensor<4xf32>>
    ```
  }];
  let arguments = (ins StrAttr:$kernel, Variadic<Plan_BufferType>:$inputs,
                       Variadic<Plan_BufferType>:$outputs,
                       Plan_KernelAttr:$config, UnitAttr:$joined,
                       OptionalAttr<I32Attr>:$chained);
  let hasVerifier = 1;
  let assemblyFormat = [{
    (`joined` $joined^)? (`chained` $chained^)? $kernel `(` $inputs `)` `->`
    $outputs $config attr-dict
    `:` (`(` type($inputs)^ `)`)? `->` custom<BufferTypes>(type($outputs))
  }];
}

def Plan_CallOp : Plan_StepOp<"call", [AttrSizedOperandSegments]> {
  let summary = "runs a region in a delegate";
  let description = [{
    `payload` describes the region in a form that the delegate knows. What it
    owns is given to it once, when an instance is created.

    ```mlir
    plan.call "pytorch"(%x) <s0> -> (%y) {payload = "{}"}
        : (!plan.buffer<tensor<4xf32>>) -> (!plan.buffer<tensor<4xf32>>)
    ```
  }];
  let arguments = (ins StrAttr:$delegate, Variadic<Plan_BufferType>:$constants,
                       Variadic<Plan_BufferType>:$inputs,
                       Plan_GraftAttr<"Sizes">:$sizes,
                       Variadic<Plan_BufferType>:$outputs, StrAttr:$payload);
  let assemblyFormat = [{
    $delegate (`owns` `(` $constants^ `:` type($constants) `)`)?
    `` `(` $inputs `)` $sizes `->` `(` $outputs `)` attr-dict
    `:` (`(` type($inputs)^ `)`)? (`->` `(` type($outputs)^ `)`)?
  }];
}

def Plan_BinaryOp : Plan_Op<"binary", [Symbol]> {
  let summary = "a shared object that holds the kernels";
  let description = [{
    `target` is `cpu` or `cuda-sim`. Code for a real GPU is a `gpu.binary`.
    `features` lists the extensions of the processor that the code may use.

    ```mlir
    plan.binary @kernels "cpu" "x86-64-v3" {object = "\7FELF..."}
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$target, StrAttr:$arch,
                       StrAttr:$object,
                       DefaultValuedStrAttr<StrAttr, "">:$features);
  let assemblyFormat = "$sym_name $target $arch attr-dict";
}

#endif // GRAFT_PLAN_OPS_TD
