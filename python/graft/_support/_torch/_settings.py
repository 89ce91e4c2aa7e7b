"""Describes the state of PyTorch that can change what a graph is traced to."""

from __future__ import annotations

import os
from typing import Any

import torch

# They choose among attention's and convolution's operators, and so the strides of results.
_SWITCHES = (
    "cudnn_benchmark cudnn_deterministic cudnn_enabled cudnn_sdp_enabled fa3_sdp_enabled "
    "flash_sdp_enabled math_sdp_allow_fp16_bf16_reduction math_sdp_enabled "
    "mem_efficient_sdp_enabled mkldnn_enabled nnpack_enabled overrideable_sdp_enabled "
    "sdp_priority_order"
)


def allows_caching() -> bool:
    """Tell whether caches are on, and no mode or transform gives operators another meaning."""
    from torch._functorch import config

    context = torch._guards.TracingContext.try_get()
    return not (
        context is None
        or context.fakify_first_call
        or config.functionalize_rng_ops
        or torch.compiler.config.force_disable_caches
        or torch._C._len_torch_function_stack()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def _describe_configs() -> list[Any]:
    """Return the plain values. The others are hooks and tables of dynamo's and Inductor's."""
    from torch._dynamo import config as dynamo
    from torch._functorch import config as functorch
    from torch._inductor import config as inductor
    from torch.fx.experimental import _config as shapes

    configs: tuple[Any, ...] = dynamo, functorch, inductor, shapes, torch.compiler.config
    values = (
        (name, getattr(config, name))
        for config in configs
        for name, entry in config._config.items()
        if not getattr(entry, "deprecated", False)
    )
    return [
        (name, value)
        for name, value in values
        # That one follows the working directory.
        if isinstance(value, bool | int | float | str) and name != "debug_dir_root"
    ]


def describe_settings() -> list[Any]:
    """Return PyTorch's version and settings, and the devices that it has in use."""
    state: Any = torch._C._dynamo.guards.GlobalStateGuard()
    switches = (getattr(torch._C, f"_get_{name}", None) for name in _SWITCHES.split())
    einsum: Any = torch.backends.opt_einsum
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
    return [
        torch.__version__,
        torch.version.git_version,
        # Autograd's mode, autocast, the default type, determinism and reduced precision.
        state.__getstate__(),
        torch.is_inference_mode_enabled(),
        torch.utils.deterministic.fill_uninitialized_memory,  # type: ignore[attr-defined]
        [read and read() for read in switches],
        (einsum.is_available(), einsum.enabled, einsum.strategy),
        torch.backends.cpu.get_cpu_capability(),
        [(torch.cuda.get_device_name(gpu), gpu == torch.cuda.current_device()) for gpu in gpus],
        sorted(each for each in os.environ.items() if each[0].startswith(("TORCH_", "PYTORCH_"))),
        _describe_configs(),
    ]
