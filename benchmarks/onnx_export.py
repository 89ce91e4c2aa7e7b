"""Exports a model to ONNX for the peers that read it. That is slow, so the file is kept."""

import hashlib
import os
import zlib
from importlib import metadata

import kept
import torch
from torch import nn
from torch.utils._pytree import tree_leaves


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


def _find_file(model, inputs):
    """Name the file after all that decides its contents."""
    parts = [repr(model), repr(getattr(model, "config", None))]
    parts += [metadata.version(package) for package in ("torch", "onnxscript", "transformers")]
    for tensor in (*inputs, *model.parameters(), *model.buffers()):
        parts.append(f"{tensor.shape} {zlib.crc32(tensor.detach().contiguous().numpy())}")
    key = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
    return kept.get_folder("onnx") / f"{type(model).__name__}-{key}.onnx"


def export(model, args, kwargs):
    """Return the path of the ONNX file, and its inputs as arrays."""
    if "cache_position" in kwargs:
        filled = int(kwargs["cache_position"][0])
        past = [
            (layer.keys[:, :, :filled].clone(), layer.values[:, :, :filled].clone())
            for layer in model.cache_layers
        ]
        model, args, kwargs = _PassedCache(model).eval(), (kwargs["input_ids"], past), {}
    inputs = tree_leaves((args, kwargs))
    path = _find_file(model, inputs)
    if not path.exists():
        exported = torch.onnx.export(model, args, kwargs=kwargs, dynamo=True, verbose=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A run that is interrupted must not leave half a file under the final name.
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(exported.model_proto.SerializeToString())
        partial.replace(path)
    return path, [tensor.numpy() for tensor in inputs]
