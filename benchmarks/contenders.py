"""Each way of running a model. A builder returns a function that gives the first result."""

import functools

import torch
from torch import nn
from torch.utils._pytree import tree_leaves


def eager(model, args, kwargs):
    def run():
        result = model(*args, **kwargs)
        return result if torch.is_tensor(result) else tree_leaves(result)[0]

    return run


def graft(model, args, kwargs, **options):
    import graft

    return eager(graft.compile(model, args, kwargs, fallback=False, **options), args, kwargs)


def graft_backend(model, args, kwargs, freeze=True, dynamic=None):
    from graft._dynamo._backend import backend

    options = {"fallback": False, "freeze": freeze}
    compiled = torch.compile(model, backend=backend, dynamic=dynamic, options=options)
    return eager(compiled, args, kwargs)


def inductor(model, args, kwargs, freeze=True, dynamic=None):
    torch._inductor.config.freezing = freeze
    mode = "reduce-overhead" if next(model.parameters()).is_cuda else None
    return eager(torch.compile(model, mode=mode, dynamic=dynamic), args, kwargs)


class _PassedCache(nn.Module):
    """ONNX has no state, so a decoder takes the filled part of its cache and returns it grown."""

    def __init__(self, decoder):
        super().__init__()
        self.model = decoder.model

    def forward(self, input_ids, past):
        from transformers import DynamicCache

        cache = DynamicCache(past)
        logits = self.model(input_ids, past_key_values=cache, use_cache=True).logits
        return logits, [(layer.keys, layer.values) for layer in cache.layers]


def onnx_runtime(model, args, kwargs):
    import onnxruntime

    if "cache_position" in kwargs:
        filled = int(kwargs["cache_position"][0])
        past = [
            (layer.keys[:, :, :filled].clone(), layer.values[:, :, :filled].clone())
            for layer in model.cache_layers
        ]
        model, args, kwargs = _PassedCache(model).eval(), (kwargs["input_ids"], past), {}
    exported = torch.onnx.export(model, args, kwargs=kwargs, dynamo=True, verbose=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString(), options)
    inputs = zip(session.get_inputs(), tree_leaves((args, kwargs)), strict=True)
    feed = {declared.name: tensor.numpy() for declared, tensor in inputs}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def llama_cpp(model, args, kwargs, quantized=False):
    import llama

    return llama.build(model.model, model.prompt, kwargs["input_ids"], quantized)


CONTENDERS = {
    "eager": eager,
    "inductor": inductor,
    "inductor-unfrozen": functools.partial(inductor, freeze=False),
    "inductor-dynamic": functools.partial(inductor, freeze=False, dynamic=True),
    "onnxruntime": onnx_runtime,
    "llama.cpp": llama_cpp,
    "llama.cpp-q8": functools.partial(llama_cpp, quantized=True),
    "graft": graft,
    "graft-int8": functools.partial(graft, quantize={"**": "int8"}),
    "graft-avx2": functools.partial(graft, arch="x86-64-v3"),
    "graft-backend": graft_backend,
    "graft-unfrozen": functools.partial(graft_backend, freeze=False),
    "graft-dynamic": functools.partial(graft_backend, freeze=False, dynamic=True),
}
# As a share of the largest result. llama.cpp keeps its cache in float16.
_LOSSY = {"llama.cpp": 2e-2, "llama.cpp-q8": 0.2, "graft-int8": 0.2}
TOLERANCES = dict.fromkeys(CONTENDERS, 1e-4) | _LOSSY
