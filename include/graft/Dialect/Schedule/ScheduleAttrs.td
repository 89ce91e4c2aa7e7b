#ifndef GRAFT_SCHEDULE_ATTRS_TD
#define GRAFT_SCHEDULE_ATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Schedule_Dialect : Dialect {
  let name = "schedule";
  let cppNamespace = "::graft::schedule";
  let summary = "how each kernel is emitted";
  let description = [{
    A kernel's `graft.schedule` is one of these attributes. It names an emitter
    and gives its tiles, vector width, stages and split. Every legal schedule
    gives the same results, up to the order in which floats are added.

    An attribute checks what its numbers alone decide. Whether it suits its
    kernel and the hardware is checked when the kernel is emitted.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class Schedule_Attr<string name, string keyword>
    : AttrDef<Schedule_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Schedule_CpuLoopAttr
    : Schedule_Attr<"CpuLoop", "cpu_loop"> {
  let summary = "loops over vectors, for a loop, row or scatter kernel, or a direct convolution";
  let description = [{
    A task takes `block` elements of a row, or the whole row if that is 0, in
    vectors of `width`. In a row kernel it takes `block` rows, or one if that is 0,
    and a reduction takes `reduction_width` terms at a time. Widths are powers of two, and shrink to fit a short row.

    ```mlir
    #schedule.cpu_loop<width = 16, block = 4096, reduction_width = 64>
    ```
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$block,
                        "int64_t":$reduction_width);
}

def Schedule_CpuSerialAttr
    : Schedule_Attr<"CpuSerial", "cpu_serial"> {
  let summary = "one element at a time and in order, for a loop or scatter kernel";
  let description = [{
    ```mlir
    #schedule.cpu_serial
    ```
  }];
  let assemblyFormat = "";
  let genVerifyDecl = 0;
}

def Schedule_CpuOrderedScatterAttr
    : Schedule_Attr<"CpuOrderedScatter", "cpu_ordered_scatter"> {
  let summary = "a scatter in which one task makes all updates that may meet";
  let description = [{
    Updates cannot meet if they differ along a dimension whose position is one of
    the indices, and tasks share those dimensions out. If the last is one, a task
    takes `block` of its elements, or all if that is 0, in vectors of `width`.

    ```mlir
    #schedule.cpu_ordered_scatter<width = 16, block = 32>
    ```
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$block);
}

def Schedule_CpuTransposeAttr
    : Schedule_Attr<"CpuTranspose", "cpu_transpose"> {
  let summary = "a loop kernel that computes across its rows, and turns square blocks";
  let description = [{
    Vectors of `width` run along the dimension that is contiguous in the inputs. A
    task computes `block` by `block` elements on its stack, and stores them along
    the result's rows.

    ```mlir
    #schedule.cpu_transpose<width = 16, block = 64>
    ```
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$block);
}

def Schedule_CpuInterleaveAttr
    : Schedule_Attr<"CpuInterleave", "cpu_interleave"> {
  let summary = "a loop kernel whose rows are shorter than a vector";
  let description = [{
    Each of the `width` lanes takes a row, and the columns are interleaved before
    they are stored. A task takes `block` rows.

    ```mlir
    #schedule.cpu_interleave<width = 16, block = 1024>
    ```
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$block);
}

def Schedule_CpuGatherAttr
    : Schedule_Attr<"CpuGather", "cpu_gather"> {
  let summary = "a loop kernel that gathers from the same positions of many planes";
  let description = [{
    A task takes one row of `block` planes, as of an image's channels. The
    positions for a vector of `width` are computed once for them all.

    ```mlir
    #schedule.cpu_gather<width = 16, block = 16>
    ```
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$block);
}

def Schedule_CpuConvolutionAttr
    : Schedule_Attr<"CpuConvolution", "cpu_convolution"> {
  let summary = "a register-blocked direct convolution";
  let description = [{
    The sums of up to `positions` neighbouring pixels stay in vectors of `width`
    output channels. A task takes `block` channels of such a tile.

    ```mlir
    #schedule.cpu_convolution<positions = 14, width = 16, block = 256>
    ```
  }];
  let parameters = (ins "int64_t":$positions, "int64_t":$width,
                        "int64_t":$block);
}

def Schedule_CpuWinogradAttr
    : Schedule_Attr<"CpuWinograd", "cpu_winograd"> {
  let summary = "a convolution that has the attribute `winograd`";
  let description = [{
    A task takes `tiles` tiles of the image and `panels` panels of `columns` output
    channels. It transforms `depth` input channels at a time on its stack, and
    multiplies `rows` tiles by a panel in vectors of `width`.

    ```mlir
    #schedule.cpu_winograd<tiles = 24, panels = 1, depth = 64, rows = 6, columns = 64,
                           width = 16>
    ```
  }];
  let parameters = (ins "int64_t":$tiles, "int64_t":$panels, "int64_t":$depth,
                        "int64_t":$rows, "int64_t":$columns, "int64_t":$width);
}

def Schedule_CpuMatmulAttr
    : Schedule_Attr<"CpuMatmul", "cpu_matmul"> {
  let summary = "a register-blocked GEMM, for a matmul or by im2col for a convolution";
  let description = [{
    The sums of `rows` by `columns` stay in vectors of `width`. A task takes
    `block` such tiles down one panel of the right operand, and `unroll` steps of
    the depth at a time. With `gather` it first copies that panel to its stack.
    With `inline_epilogue`, each register has its own copy of the epilogue.
    `graft-pack-for-cpu` stores weights for the `columns` that would be chosen,
    so another number is right but slower. In an integer matmul, `unroll` counts
    the words of a group, and nothing is gathered.

    ```mlir
    #schedule.cpu_matmul<rows = 6, columns = 64, width = 16, block = 36, unroll = 8,
                         gather = false>
    ```
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$width,
                        "int64_t":$block, "int64_t":$unroll, "bool":$gather,
                        DefaultValuedParameter<"bool", "false">:$inline_epilogue);
}

def Schedule_CpuAttentionAttr
    : Schedule_Attr<"CpuAttention", "cpu_attention"> {
  let summary = "flash attention on the CPU";
  let description = [{
    A task takes `queries`, in vectors of `width`, through `keys` at a time. A
    register tile has `rows` keys or features. For the gradient of the keys and
    values, keys and queries change places.

    ```mlir
    #schedule.cpu_attention<queries = 64, keys = 64, rows = 6, width = 16>
    ```
  }];
  let parameters = (ins "int64_t":$queries, "int64_t":$keys, "int64_t":$rows,
                        "int64_t":$width);
}

def Schedule_CpuDecodeAttentionAttr
    : Schedule_Attr<"CpuDecodeAttention", "cpu_decode_attention"> {
  let summary = "attention on the CPU, for few queries";
  let description = [{
    A task takes up to `queries` of the queries that share a head of the keys,
    through `width` keys at a time. Vectors of `width` run along the head.

    ```mlir
    #schedule.cpu_decode_attention<queries = 8, width = 16>
    ```
  }];
  let parameters = (ins "int64_t":$queries, "int64_t":$width);
}

def Schedule_CpuScanAttr
    : Schedule_Attr<"CpuScan", "cpu_scan"> {
  let summary = "a scan with `width` lanes along the last dimension";
  let description = [{
    ```mlir
    #schedule.cpu_scan<width = 8>
    ```
  }];
  let parameters = (ins "int64_t":$width);
}

def Schedule_CpuSortAttr
    : Schedule_Attr<"CpuSort", "cpu_sort"> {
  let summary = "a sort or a selection in each row";
  let description = [{
    ```mlir
    #schedule.cpu_sort
    ```
  }];
  let assemblyFormat = "";
  let genVerifyDecl = 0;
}

def Schedule_GpuLoopAttr
    : Schedule_Attr<"GpuLoop", "gpu_loop"> {
  let summary = "a vector for each thread, for a loop or scatter kernel, or a direct convolution";
  let description = [{
    `width` must divide the rows, unless the kernel is a single row.

    ```mlir
    #schedule.gpu_loop<threads = 128, width = 4>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$width);
}

def Schedule_GpuOrderedScatterAttr
    : Schedule_Attr<"GpuOrderedScatter", "gpu_ordered_scatter"> {
  let summary = "a scatter in which one thread makes all updates that may meet";
  let description = [{
    ```mlir
    #schedule.gpu_ordered_scatter<threads = 32>
    ```
  }];
  let parameters = (ins "int64_t":$threads);
}

def Schedule_GpuColumnsAttr
    : Schedule_Attr<"GpuColumns", "gpu_columns"> {
  let summary = "a loop kernel whose reductions along columns several threads share";
  let description = [{
    A block has `across` threads side by side, each with a vector of `width`, and
    `split` of those that divide the terms.

    ```mlir
    #schedule.gpu_columns<across = 32, split = 8, width = 4>
    ```
  }];
  let parameters = (ins "int64_t":$across, "int64_t":$split, "int64_t":$width);
}

def Schedule_GpuTransposeAttr
    : Schedule_Attr<"GpuTranspose", "gpu_transpose"> {
  let summary = "a loop kernel that turns square tiles in shared memory";
  let description = [{
    ```mlir
    #schedule.gpu_transpose<threads = 128, tile = 32>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$tile);
}

def Schedule_GpuRowsAttr
    : Schedule_Attr<"GpuRows", "gpu_rows"> {
  let summary = "a row kernel with a team of threads for each row";
  let description = [{
    Each `team` takes `rows` rows in turn, in vectors of up to `width`. With
    a `group`, each turn is that many rows, `stride` apart, and what several of
    them reduce is computed once. It also suits a scatter whose updates are
    reduced along rows.

    ```mlir
    #schedule.gpu_rows<threads = 128, team = 32, rows = 1, width = 4>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$team, "int64_t":$rows,
                        "int64_t":$width,
                        DefaultValuedParameter<"int64_t", "1">:$group,
                        DefaultValuedParameter<"int64_t", "1">:$stride);
}

def Schedule_GpuMatmulAttr
    : Schedule_Attr<"GpuMatmul", "gpu_matmul"> {
  let summary = "a tiled GEMM, for a matmul or by im2col for a convolution";
  let description = [{
    A block computes `rows` by `columns`, and each warp `warp_rows` by
    `warp_columns` of that. Shared memory holds `stages` steps of `depth`, and
    `split_k` sets of warps divide each. `parts` blocks divide the whole depth, or
    fewer in a call with more tiles than the example has. All but `stages` and
    `parts` are powers of two.

    ```mlir
    #schedule.gpu_matmul<rows = 64, columns = 64, depth = 64, warp_rows = 32,
                         warp_columns = 32, split_k = 2, stages = 4, tensor_cores = true>
    ```
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$depth,
                        "int64_t":$warp_rows, "int64_t":$warp_columns,
                        "int64_t":$split_k, "int64_t":$stages,
                        "bool":$tensor_cores,
                        DefaultValuedParameter<"int64_t", "1">:$parts);
}

def Schedule_GpuIntegerDotsAttr
    : Schedule_Attr<"GpuIntegerDots", "gpu_integer_dots"> {
  let summary = "an integer matmul by `dp4a`, for few rows or any group size";
  let description = [{
    Each `team` of threads in a warp shares the depth of one column, for `rows`
    rows.

    ```mlir
    #schedule.gpu_integer_dots<threads = 128, team = 32, rows = 1>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$team, "int64_t":$rows);
}

def Schedule_GpuIntegerTilesAttr
    : Schedule_Attr<"GpuIntegerTiles", "gpu_integer_tiles"> {
  let summary = "an integer matmul on tensor cores";
  let description = [{
    Each warp computes `rows` by `columns`. Groups must be multiples of 32 deep.

    ```mlir
    #schedule.gpu_integer_tiles<threads = 128, rows = 32, columns = 32>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$rows,
                        "int64_t":$columns);
}

def Schedule_GpuFlashAttentionAttr
    : Schedule_Attr<"GpuFlashAttention", "gpu_flash_attention"> {
  let summary = "flash attention, for many queries";
  let description = [{
    A block takes `queries`, 16 to a warp, through `keys` at a time. `split_k`
    sets of warps divide those keys, and up to `parts` blocks divide all the
    keys that the queries see. A gradient has neither division. For that of the
    keys and values, keys and queries change places.

    ```mlir
    #schedule.gpu_flash_attention<queries = 128, keys = 64, split_k = 1, tensor_cores = true>
    ```
  }];
  let parameters = (ins "int64_t":$queries, "int64_t":$keys, "int64_t":$split_k,
                        "bool":$tensor_cores,
                        DefaultValuedParameter<"int64_t", "1">:$parts);
}

def Schedule_GpuDecodeAttentionAttr
    : Schedule_Attr<"GpuDecodeAttention", "gpu_decode_attention"> {
  let summary = "attention with a block for each query";
  let description = [{
    Each thread reads vectors of `width` from `keys` keys at a time. A block takes
    that query of `heads` heads, which must share their keys. Up to `parts`
    blocks divide the keys that it sees.

    ```mlir
    #schedule.gpu_decode_attention<threads = 512, keys = 4, width = 8>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$keys, "int64_t":$width,
                        DefaultValuedParameter<"int64_t", "1">:$heads,
                        DefaultValuedParameter<"int64_t", "1">:$parts);
}

def Schedule_GpuScanAttr
    : Schedule_Attr<"GpuScan", "gpu_scan"> {
  let summary = "a scan with a `team` of one thread or one warp for each line";
  let description = [{
    ```mlir
    #schedule.gpu_scan<threads = 128, team = 32>
    ```
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$team);
}

def Schedule_GpuSortAttr
    : Schedule_Attr<"GpuSort", "gpu_sort"> {
  let summary = "a bitonic sort with a block for each row, after a radix selection if it is partial";
  let description = [{
    ```mlir
    #schedule.gpu_sort<threads = 256>
    ```
  }];
  let parameters = (ins "int64_t":$threads);
}

#endif // GRAFT_SCHEDULE_ATTRS_TD
