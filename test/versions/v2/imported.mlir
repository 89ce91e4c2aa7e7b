#module0 = #graft.module<"model", "Sample">
#module1 = #graft.module<"model.embed", "Embedding", parent = #module0>
#module2 = #graft.module<"model.layers['a b']", "Linear", parent = #module0>
#module3 = #graft.module<"model.head", "Linear", parent = #module0>
func.func @forward(
    %arg0: tensor<7x4xf32> {graft.origin = #graft.parameter<"model.embed.weight" = "model.head.weight">} loc(unknown),
    %arg1: tensor<4x4xf32> {graft.origin = #graft.parameter<"model.layers['a b'].weight">} loc(unknown),
    %arg2: tensor<4xf32> {graft.origin = #graft.parameter<"model.layers['a b'].bias">} loc(unknown),
    %arg3: tensor<4xf32> {graft.origin = #graft.buffer<"model.total">} loc(unknown),
    %arg4: tensor<4xf32> {graft.origin = #graft.buffer<"model.scale", non_persistent>, graft.value = dense<"0x0000803f000000400000404000008040"> : tensor<16xi8>} loc(unknown),
    %arg5: tensor<i64> {graft.origin = #graft.constant<"graph.lifted_tensor_0">, graft.value = dense<0> : tensor<8xi8>} loc(unknown),
    %arg6: tensor<?xi64, #graft.sizes<s0>> {graft.origin = #graft.argument<"batch['ids']">} loc(unknown),
    %arg7: !graft.object {graft.origin = #graft.argument<"mode">, graft.value = "plain"} loc(unknown))
  -> (tensor<?x7xf32, #graft.sizes<s0>>,
    tensor<?xi64, #graft.sizes<-1 + s0>> {graft.alias = #graft.alias<input 6, offset = 1>},
    !graft.object,
    tensor<4xf32> {graft.writes = #graft.path<"model.total">})
  attributes {graft.guards = [#graft.argument_guard<shape of "batch['ids']", "">],
    graft.modules = [#module0, #module1, #module2, #module3],
    graft.symbols = [#graft.symbol<min = 3, max = 64, hint = 3>],
    graft.frontend = "{\22positional\22: [\22batch\22, \22mode\22], \22arguments\22: {\22batch\22: \22[1, {\5C\22type\5C\22: \5C\22builtins.dict\5C\22, \5C\22context\5C\22: \5C\22[\5C\5C\5C\22ids\5C\5C\5C\22]\5C\22, \5C\22children_spec\5C\22: [{\5C\22type\5C\22: null, \5C\22context\5C\22: null, \5C\22children_spec\5C\22: []}]}]\22, \22mode\22: \22[1, {\5C\22type\5C\22: null, \5C\22context\5C\22: null, \5C\22children_spec\5C\22: []}]\22}, \22results\22: \22[1, {\5C\22type\5C\22: \5C\22builtins.dict\5C\22, \5C\22context\5C\22: \5C\22[\5C\5C\5C\22logits\5C\5C\5C\22, \5C\5C\5C\22view\5C\5C\5C\22, \5C\5C\5C\22mode\5C\5C\5C\22]\5C\22, \5C\22children_spec\5C\22: [{\5C\22type\5C\22: null, \5C\22context\5C\22: null, \5C\22children_spec\5C\22: []}, {\5C\22type\5C\22: null, \5C\22context\5C\22: null, \5C\22children_spec\5C\22: []}, {\5C\22type\5C\22: null, \5C\22context\5C\22: null, \5C\22children_spec\5C\22: []}]}]\22, \22sources\22: [null, null, null, null, null, null, [0, \22\22], [1, \22\22]], \22choices\22: []}"} {
  %0 = graft.aten "aten.embedding.default"(weight = %arg0, indices = %arg6, padding_idx = -1, scale_grad_by_freq = false, sparse = false) : (tensor<7x4xf32>, tensor<?xi64, #graft.sizes<s0>>) -> (tensor<?x4xf32, #graft.sizes<s0>>) loc(fused<#module1>["sample.py":30:0])
  %1 = graft.aten "aten.linear.default"(input = %0, weight = %arg1, bias = %arg2) : (tensor<?x4xf32, #graft.sizes<s0>>, tensor<4x4xf32>, tensor<4xf32>) -> (tensor<?x4xf32, #graft.sizes<s0>>) loc(fused<#module2>["sample.py":30:0])
  %2 = graft.aten "aten.mul.Tensor"(self = %1, other = %arg4) : (tensor<?x4xf32, #graft.sizes<s0>>, tensor<4xf32>) -> (tensor<?x4xf32, #graft.sizes<s0>>) loc(fused<#module0>["sample.py":30:0])
  %3 = graft.aten "aten.ne.Scalar"(self = %arg6, other = 6) : (tensor<?xi64, #graft.sizes<s0>>) -> (tensor<?xi1, #graft.sizes<s0>>) loc(fused<#module0>["sample.py":31:0])
  %4 = graft.aten "aten.all.default"(self = %3) : (tensor<?xi1, #graft.sizes<s0>>) -> (tensor<i1>) loc(fused<#module0>["sample.py":31:0])
  %5 = graft.aten "aten.detach.default"(self = %4) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":31:0])
  %6 = graft.aten "aten.view.default"(self = %5, size = []) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":31:0])
  %7 = graft.aten "aten.clone.default"(self = %6) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":31:0])
  graft.check %7 "six is reserved" raises "builtins.AssertionError" loc(fused<#module0>["sample.py":31:0])
  %8 = graft.aten "aten.sum.default"(self = %arg6) : (tensor<?xi64, #graft.sizes<s0>>) -> (tensor<i64>) loc(fused<#module0>["sample.py":32:0])
  %9 = graft.aten "aten.gt.Scalar"(self = %8, other = 5) : (tensor<i64>) -> (tensor<i1>) loc(fused<#module0>["sample.py":32:0])
  %10 = graft.aten "aten.detach.default"(self = %9) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":32:0])
  %11 = graft.aten "aten.view.default"(self = %10, size = []) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":32:0])
  %12 = graft.aten "aten.clone.default"(self = %11) : (tensor<i1>) -> (tensor<i1>) loc(fused<#module0>["sample.py":32:0])
  %13 = graft.if %12 -> tensor<?x4xf32, #graft.sizes<s0>> {
    %14 = graft.aten "aten.gelu.default"(self = %2, approximate = "none") : (tensor<?x4xf32, #graft.sizes<s0>>) -> (tensor<?x4xf32, #graft.sizes<s0>>) loc(fused<#module0>["sample.py":33:0])
    graft.yield %14 : tensor<?x4xf32, #graft.sizes<s0>> loc(unknown)
  } else {
    graft.yield %2 : tensor<?x4xf32, #graft.sizes<s0>> loc(unknown)
  } loc(fused<#module0>["sample.py":32:0])
  %15 = graft.aten "aten.sum.dim_IntList"(self = %13, dim = [0], keepdim = false) : (tensor<?x4xf32, #graft.sizes<s0>>) -> (tensor<4xf32>) loc(fused<#module0>["sample.py":34:0])
  %16 = graft.aten "aten.add.Tensor"(self = %arg3, other = %15, alpha = 1) : (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>) loc(fused<#module0>["sample.py":34:0])
  %17 = graft.aten "aten.clone.default"(self = %arg5) : (tensor<i64>) -> (tensor<i64>) loc(fused<#module0>["sample.py":36:0])
  %18, %19 = graft.while (%17, %13 : tensor<i64>, tensor<?x4xf32, #graft.sizes<s0>>) {
  ^bb0(%20: tensor<i64> loc(unknown), %21: tensor<?x4xf32, #graft.sizes<s0>> loc(unknown)):
    %22 = graft.aten "aten.lt.Scalar"(self = %20, other = 2) : (tensor<i64>) -> (tensor<i1>) loc(fused<#module0>["sample.py":35:0])
    graft.yield %22 : tensor<i1> loc(unknown)
  } do {
  ^bb0(%23: tensor<i64> loc(unknown), %24: tensor<?x4xf32, #graft.sizes<s0>> loc(unknown)):
    %25 = graft.aten "aten.add.Tensor"(self = %23, other = 1, alpha = 1) : (tensor<i64>) -> (tensor<i64>) loc(fused<#module0>["sample.py":35:0])
    %26 = graft.aten "aten.tanh.default"(self = %24) : (tensor<?x4xf32, #graft.sizes<s0>>) -> (tensor<?x4xf32, #graft.sizes<s0>>) loc(fused<#module0>["sample.py":35:0])
    graft.yield %25, %26 : tensor<i64>, tensor<?x4xf32, #graft.sizes<s0>> loc(unknown)
  } loc(fused<#module0>["sample.py":35:0])
  %27 = graft.aten "aten.linear.default"(input = %19, weight = %arg0) : (tensor<?x4xf32, #graft.sizes<s0>>, tensor<7x4xf32>) -> (tensor<?x7xf32, #graft.sizes<s0>>) loc(fused<#module3>["sample.py":38:0])
  %28 = graft.aten "aten.slice.Tensor"(self = %arg6, dim = 0, start = 1, end = 9223372036854775807, step = 1) : (tensor<?xi64, #graft.sizes<s0>>) -> (tensor<?xi64, #graft.sizes<-1 + s0>>) loc(fused<#module0>["sample.py":38:0])
  %29 = graft.object "plain" loc(unknown)
  return %27, %28, %29, %16 : tensor<?x7xf32, #graft.sizes<s0>>, tensor<?xi64, #graft.sizes<-1 + s0>>, !graft.object, tensor<4xf32> loc(unknown)
} loc(unknown)
