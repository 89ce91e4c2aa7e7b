"""The models that can be timed: the tests' zoo, and two groups that only the benchmarks use.

All have seeded random weights, so nothing is downloaded.
"""

import functools

import torch
import transformers as hf
from torch import nn
from torch.nn.utils import parametrize
from zoo import ZOO, Example

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d)


def _rescale(convolution, args, result):
    size = result.square().mean().sqrt()
    for parameter in convolution.parameters():
        parameter.div_(size)
    return result / size


@torch.no_grad()
def _calibrate(model, inputs):
    """Scale each convolution to give results of about 1.

    Untrained weights make activations vanish or explode. Subnormal numbers would then slow some
    contenders down, and a wrong layer would not show in the result.
    """
    hooks = []
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            # A residual branch may start with a scale of zero.
            module.reset_parameters()
        elif isinstance(module, _CONVOLUTIONS) and not parametrize.is_parametrized(module):
            hooks.append(module.register_forward_hook(_rescale))
    model(inputs)
    for hook in hooks:
        hook.remove()


def _build(make):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model, inputs = make()
        _calibrate(model.eval().requires_grad_(False), inputs)
    return Example(model, (inputs,), {})


def _vision(config, side=224):
    return hf.AutoModel.from_config(config), torch.randn(1, 3, side, side)


def _timm(name):
    import timm

    model = timm.create_model(name)
    return model, torch.randn(1, *model.pretrained_cfg["input_size"])


def _regnet_y():
    sizes = {"depths": [1, 3, 8, 2], "hidden_sizes": [64, 128, 320, 768], "groups_width": 16}
    return _vision(hf.RegNetConfig(**sizes))


def _wav2vec2():
    """Two of its layers, on three seconds of sound."""
    model = hf.Wav2Vec2Model(hf.Wav2Vec2Config(num_hidden_layers=2))
    return model, torch.randn(1, 3 * 16_000)


def _deberta():
    config = hf.DebertaV2Config(
        num_hidden_layers=4,
        hidden_size=384,
        num_attention_heads=6,
        intermediate_size=1536,
        vocab_size=1000,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
    )
    return hf.DebertaV2Model(config), torch.randint(config.vocab_size, (1, 200))


def _hifi_gan():
    config = hf.SpeechT5HifiGanConfig()
    return hf.SpeechT5HifiGan(config), torch.randn(1, 100, config.model_in_dim)


_COMMON = {
    "mobilenet-v2": lambda: _vision(hf.MobileNetV2Config()),
    "convnext-tiny": lambda: _vision(hf.ConvNextConfig(layer_scale_init_value=0.5)),
    "regnet-y": _regnet_y,
    "swin-tiny": lambda: _vision(hf.SwinConfig()),
    "segformer-b0": lambda: _vision(hf.SegformerConfig(), side=384),
    "wav2vec2": _wav2vec2,
    "deberta": _deberta,
}
_FROM_TIMM = [
    "efficientnet_b0",
    "mobilenetv3_large_100",
    "densenet121",
    "resnext50_32x4d",
    "inception_v3",
    "ghostnet_100",
    "mobilevit_s",
    "vgg11",
]
_WIDER = {name: functools.partial(_timm, name) for name in _FROM_TIMM} | {
    "poolformer-s12": lambda: _vision(hf.PoolFormerConfig(layer_scale_init_value=0.5)),
    "hifi-gan": _hifi_gan,
}

MODELS = ZOO | {name: functools.partial(_build, make) for name, make in (_COMMON | _WIDER).items()}
GROUPS = {"zoo": list(ZOO), "common": list(_COMMON), "wider": list(_WIDER)}


def add_arguments(parser):
    """Add the flags that `get_chosen` reads."""
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=[], metavar="MODEL", help=", ".join(MODELS)
    )
    parser.add_argument(
        "--groups", nargs="+", choices=GROUPS, default=[], help="the zoo, if no model is named"
    )


def get_chosen(options):
    names = [*options.models, *(name for group in options.groups for name in GROUPS[group])]
    return list(dict.fromkeys(names)) or GROUPS["zoo"]
