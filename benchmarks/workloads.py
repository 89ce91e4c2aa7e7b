"""Single operations at sizes that real models have. Each builder gives a model and its inputs."""

import functools

import torch
from torch import nn, randint, randn
from torch.nn import functional


def _conv(channels, side, *args, out=None, **options):
    """A convolution that keeps the image's size, but for its stride."""
    layer = nn.Conv2d(channels, out or channels, *args, **options)
    layer.padding = tuple(layer.dilation[0] * (size // 2) for size in layer.kernel_size)
    return layer, randn(1, channels, side, side)


def _converted(dtype, model, *inputs):
    if isinstance(model, nn.Module):
        model.to(dtype)
    return model, *(each.to(dtype) for each in inputs)


def _untied(rows, columns):
    """Every sort puts these in the same order."""
    return torch.randperm(rows * columns).view(rows, columns).float()


def _attention(queries, keys, **options):
    attend = functools.partial(functional.scaled_dot_product_attention, **options)
    return lambda q, k, v: attend(q, k, v), randn(queries), randn(keys), randn(keys)


def _resize(mode, channels, side, to):
    return nn.Upsample(to, mode=mode), randn(1, channels, side, side)


def _product(*shapes):
    return torch.matmul, *map(randn, shapes)


def _sum_by_node(messages, nodes):
    return messages.new_zeros(3000, messages.shape[1]).index_add(0, nodes, messages)


def _largest_by_node(messages, nodes):
    start = messages.new_zeros(3000, messages.shape[1])
    return start.scatter_reduce(0, nodes.unsqueeze(1).expand(messages.shape), messages, "amax")


def _pointwise(function, dtype=torch.float32):
    return function, torch.rand(384, 768, dtype=dtype) * 4 + 0.01


WORKLOADS = {
    "convolution": {
        "3x3": lambda: _conv(128, 28, 3),
        "1x1": lambda: _conv(256, 28, 1, out=64),
        "strided": lambda: _conv(64, 56, 3, 2, out=128),
        "dilated": lambda: _conv(128, 33, 3, dilation=6),
        "from 3 channels": lambda: _conv(3, 224, 3, 2, out=32),
        "to 1 channel": lambda: _conv(32, 160, 3, out=1),
        "depthwise 3x3": lambda: _conv(192, 28, 3, groups=192),
        "depthwise 5x5, strided": lambda: _conv(144, 56, 5, 2, groups=144),
        "groups of 8": lambda: _conv(256, 28, 3, groups=32),
        "transposed": lambda: (nn.ConvTranspose2d(256, 128, 4, 2, 1), randn(1, 256, 16, 16)),
        "1-D": lambda: (nn.Conv1d(128, 128, 7, padding=3), randn(1, 128, 1600)),
        "1-D depthwise": lambda: (nn.Conv1d(512, 512, 15, groups=512), randn(1, 512, 300)),
        "1-D transposed": lambda: (nn.ConvTranspose1d(256, 128, 8, 4, 2), randn(1, 256, 400)),
        "3-D": lambda: (nn.Conv3d(32, 32, 3, padding=1), randn(1, 32, 8, 28, 28)),
        "bfloat16": lambda: _converted(torch.bfloat16, *_conv(128, 28, 3)),
    },
    "resampling": {
        "max pool": lambda: (nn.MaxPool2d(2), randn(1, 128, 112, 112)),
        "average pool": lambda: (nn.AvgPool2d(3, 1, 1), randn(1, 128, 28, 28)),
        "adaptive pool": lambda: (nn.AdaptiveAvgPool2d(7), randn(1, 512, 30, 30)),
        "nearest": lambda: _resize("nearest", 128, 40, 80),
        "bilinear": lambda: _resize("bilinear", 32, 48, 192),
        "bicubic": lambda: _resize("bicubic", 3, 512, 224),
        "pixel shuffle": lambda: (nn.PixelShuffle(4), randn(1, 48, 90, 90)),
    },
    "reduction": {
        "layer norm": lambda: (nn.LayerNorm(768), randn(512, 768)),
        "group norm": lambda: (nn.GroupNorm(32, 128), randn(1, 128, 64, 64)),
        "softmax, last dimension": lambda: (nn.Softmax(-1), randn(12, 197, 197)),
        "softmax, channels": lambda: (nn.Softmax(1), randn(1, 19, 128, 256)),
        "mean of columns": lambda: (lambda x: x.mean(0), randn(2048, 768)),
        "argmax": lambda: (lambda x: x.argmax(1), _untied(8, 32_000)),
        "cross entropy": lambda: (nn.CrossEntropyLoss(), randn(128, 8000), randint(8000, (128,))),
    },
    "ordering": {
        "cumsum": lambda: (lambda x: x.cumsum(1), randn(128, 2048)),
        "sort, many rows": lambda: (lambda x: x.argsort(), _untied(512, 300)),
        "sort, one row": lambda: (lambda x: x.argsort(descending=True), _untied(1, 32_000)),
        "top 40 of 32,000": lambda: (lambda x: x.topk(40).indices, _untied(8, 32_000)),
        "top 4 of 64": lambda: (lambda x: x.topk(4).indices, _untied(2048, 64)),
        "median": lambda: (lambda x: x.median(1).values, _untied(128, 999)),
    },
    "indexing": {
        "embedding": lambda: (nn.Embedding(30_000, 256), randint(30_000, (8, 256))),
        "embedding bag": lambda: (nn.EmbeddingBag(100_000, 32), randint(100_000, (512, 20))),
        "index add": lambda: (_sum_by_node, randn(12_000, 128), randint(3000, (12_000,))),
        "scatter max": lambda: (_largest_by_node, randn(12_000, 128), randint(3000, (12_000,))),
        "searchsorted": lambda: (torch.searchsorted, randn(500).sort().values, randn(30_000)),
    },
    "product": {
        "square": lambda: _product((640, 640), (640, 640)),
        "vector": lambda: _product((1, 1536), (1536, 4096)),
        "narrow": lambda: _product((40_000, 12), (12, 6)),
        "deep": lambda: _product((24, 30_000), (30_000, 24)),
        "many 3x3": lambda: _product((10_000, 3, 3), (10_000, 3, 3)),
        "float64": lambda: _converted(torch.float64, *_product((320, 320), (320, 320))),
        "bfloat16": lambda: _converted(torch.bfloat16, *_product((640, 640), (640, 640))),
        "bfloat16 weights": lambda: _converted(
            torch.bfloat16, nn.Linear(768, 3072), randn(128, 768)
        ),
    },
    "sequence": {
        "causal attention": lambda: _attention((1, 4, 2048, 64), (1, 4, 2048, 64), is_causal=True),
        "one wide head": lambda: _attention((1, 1, 784, 512), (1, 1, 784, 512)),
        "one query": lambda: _attention((1, 16, 1, 128), (1, 4, 4096, 128), enable_gqa=True),
        "lstm": lambda: (nn.LSTM(256, 256), randn(20, 4, 256)),
    },
    "movement": {
        "transpose": lambda: (lambda x: x.t().contiguous(), randn(768, 2048)),
        "channels last": lambda: (lambda x: x.movedim(1, 3).contiguous(), randn(1, 96, 56, 56)),
        "zero pad": lambda: (nn.ZeroPad2d(1), randn(1, 96, 56, 56)),
        "reflection pad": lambda: (nn.ReflectionPad2d(4), randn(1, 32, 128, 128)),
        "cat of 24": lambda: (lambda *parts: torch.cat(parts, 1), *map(randn, [(1, 32, 196)] * 24)),
        "interleave": lambda: (lambda x, y: torch.stack([x, y], 2), *map(randn, [(768, 384)] * 2)),
        "roll": lambda: (lambda x: x.roll((3, 3), (1, 2)), randn(1, 28, 28, 192)),
    },
    "pointwise": {
        "gelu": lambda: _pointwise(nn.GELU()),
        "elu": lambda: _pointwise(lambda x: functional.elu(x - 2)),
        "mish": lambda: _pointwise(nn.Mish()),
        "log": lambda: _pointwise(torch.log),
        "sin": lambda: _pointwise(torch.sin),
        "atan": lambda: _pointwise(torch.atan),
        "pow": lambda: _pointwise(lambda x: x**0.45),
        "exp, float64": lambda: _pointwise(torch.exp, torch.float64),
        "log, float64": lambda: _pointwise(torch.log, torch.float64),
    },
}
