"""A call of each overload in core ATen."""

import functools

import judging
import torch
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten


@functools.cache
def get_overloads():
    names = (
        x.removeprefix("aten::")
        for x in torch._C._dispatch_get_all_op_names()
        if x.startswith("aten::")
    )
    parts = (name.partition(".") for name in sorted(names))
    overloads = (
        getattr(getattr(aten, packet), overload or "default") for packet, _, overload in parts
    )
    return {str(x)[5:].removesuffix(".default"): x for x in overloads if torch.Tag.core in x.tags}


def real(*shape):
    return torch.randn(shape)


def whole(limit, *shape):
    return torch.randint(limit, shape)


def _get_defaults(name):
    """Return a value for each name of an argument, which serves unless the operator says more."""
    rank = int(next((x[0] for x in ("1d", "2d", "3d") if x in name), 2))
    shape = (2, 4, 5, 6, 7)[: rank + 2]
    make = (lambda *sizes: whole(9, *sizes)) if "bitwise" in name else real
    return {
        **{
            key: make(*shape)
            for key in ("self", "other", "input", "src", "exponent", "source", "value")
        },
        **{key: real(4).exp() for key in ("weight", "bias", "running_mean", "running_var")},
        "condition": real(*shape) > 0,
        "mask": real(*shape) > 0,
        "index": whole(4, *shape),
        "dim": 1,
        "dims": [1, 3],
        "size": [3, 4],
        "k": 2,
        "eps": 1e-5,
        "momentum": 0.1,
        "kernel_size": [2] * rank,
        "output_size": [3] * rank,
        "padding": [1, 2] * rank,
        "half_to_float": False,
        "training": True,
        "output_mask": [True] * 3,
        "p": 0.5,
    }


def _get_particulars():
    x, image = real(2, 4, 5, 6), real(2, 4, 5, 6)
    window = {"stride": [2, 1], "padding": [1, 1], "dilation": [1, 1]}
    convolution = window | {
        "weight": real(6, 2, 3, 3),
        "transposed": False,
        "groups": 2,
        "output_padding": [0, 0],
    }
    pooled, places = aten.max_pool2d_with_indices(image, [3, 3], *window.values())
    pooling = window | {
        "grad_output": pooled,
        "self": image,
        "kernel_size": [3, 3],
        "ceil_mode": False,
    }
    groups = {"N": 2, "C": 4, "HxW": 30, "group": 2}
    layer = {"normalized_shape": [6], "weight": real(6), "bias": real(6)}
    return {
        "_adaptive_avg_pool2d_backward": {"grad_output": real(2, 4, 3, 4)},
        "_cdist_forward": {"x1": real(2, 3, 4), "x2": real(2, 5, 4), "p": 3.0},
        "_embedding_bag": {
            "weight": real(9, 3),
            "indices": whole(9, 7),
            "offsets": torch.tensor([0, 2, 2, 5]),
        },
        "_fft_c2r": {"self": x.cfloat(), "normalization": 0, "last_dim_size": 6},
        "_fft_r2c": {"normalization": 0, "onesided": True},
        "_local_scalar_dense": {"self": real()},
        "_pdist_forward": {"self": real(5, 3)},
        "addmm": {"self": real(4), "mat1": real(2, 3), "mat2": real(3, 4)},
        "arange.start_step": {"start": 1, "end": 9, "step": 3},
        "as_strided": {"stride": [2, 5], "storage_offset": 3},
        "atan2.out": {"out": real(2, 4, 5, 6)},
        "avg_pool2d_backward": pooling | {"count_include_pad": False},
        "bmm": {"self": real(2, 3, 4), "mat2": real(2, 4, 5)},
        "cat": {"tensors": [x, image]},
        "clamp": {"min": -0.5, "max": 1},
        "clamp.Tensor": {"min": x, "max": x + 1},
        "col2im": window | {"self": real(2, 8, 12), "output_size": [4, 3]},
        "constant_pad_nd": {"pad": [1, 2, -1, 0]},
        "convolution": convolution | {"bias": real(6)},
        "convolution_backward": convolution | {"grad_output": real(2, 6, 3, 6), "bias_sizes": [6]},
        "div.Scalar_mode": {"rounding_mode": "trunc"},
        "div.Tensor_mode": {"rounding_mode": "floor"},
        "embedding": {"weight": real(9, 3), "indices": whole(9, 2, 4)},
        "embedding_dense_backward": {
            "grad_output": real(2, 7, 3),
            "indices": whole(5, 2, 7),
            "num_weights": 5,
            "padding_idx": 1,
            "scale_grad_by_freq": True,
        },
        "empty_strided": {"stride": [1, 3]},
        "expand": {"self": real(1, 4)},
        "grid_sampler_2d": {
            "grid": real(2, 3, 3, 2),
            "interpolation_mode": 0,
            "padding_mode": 0,
            "align_corners": False,
        },
        "index.Tensor": {"indices": [None, whole(4, 3), whole(5, 2, 1)]},
        "index_put": {"indices": [None, whole(4, 9)], "values": real(6), "accumulate": True},
        "index_select": {"index": whole(4, 7)},
        "max_pool2d_with_indices_backward": pooling | {"indices": places},
        "mm": {"self": real(3, 4), "mat2": real(4, 5)},
        "native_dropout": {"train": True},
        "native_group_norm": groups,
        "native_group_norm_backward": groups
        | {"grad_out": x, "mean": real(2, 2), "rstd": real(2, 2)},
        "native_layer_norm": layer,
        "native_layer_norm_backward": layer
        | {"grad_out": x, "mean": real(2, 4, 5, 1), "rstd": real(2, 4, 5, 1)},
        "permute": {"dims": [2, 0, 3, 1]},
        "randperm": {"n": 5},
        "repeat": {"repeats": [1, 2, 1, 3]},
        "scatter.src": {"index": real(2, 4, 5, 6).argsort(1)[:, :3]},
        "scatter_reduce.two": {"reduce": "amax", "include_self": False},
        "select.int": {"index": -1},
        "select_scatter": {"src": real(2, 5, 6), "index": 2},
        "slice.Tensor": {"dim": 3, "start": 1, "step": 2},
        "slice_scatter": {"src": real(2, 2, 5, 6), "dim": 1, "step": 2},
        "split_with_sizes": {"split_sizes": [1, 3], "dim": 1},
        "upsample_bilinear2d.vec": {"output_size": [7, 4], "align_corners": False},
        "upsample_nearest2d.vec": {"output_size": [7, 4]},
        "view": {"size": [8, -1]},
    }


def make_call(name, target):
    """Return the args and kwargs."""
    torch.manual_seed(0)
    particulars, defaults = _get_particulars().get(name, {}), _get_defaults(name)
    args, kwargs = [], {}
    for argument in get_overloads()[name]._schema.arguments:
        kind = str(argument.type)
        if argument.name in particulars:
            value = particulars[argument.name]
        elif argument.has_default_value():
            if argument.kwarg_only:
                continue
            value = argument.default_value
        elif kind == "number":
            value = 2
        else:
            value = defaults.get(argument.name)
            value = [value] if "List" in kind and isinstance(value, int) else value
        (kwargs.update({argument.name: value}) if argument.kwarg_only else args.append(value))
    call = tuple(args), kwargs
    return tree_map_only(torch.Tensor, torch.Tensor.cuda, call) if target == "cuda" else call


def _embed_bags(*args):
    """The other results are scratch memory for its own backward pass."""
    return aten._embedding_bag(*args)[0]


def get_function(name):
    return _embed_bags if name == "_embedding_bag" else get_overloads()[name]


def has_values(name):
    return "empty" not in name and name != "resize_"


def judge_overload(name, target):
    function, call = get_function(name), make_call(name, target)
    judging.run(function, [call])
    return judging.judge(function, [call], target, values=has_values(name))
