"""Each way of running a model. A builder returns a function that gives the first result."""

import torch
from torch.utils._pytree import tree_leaves


def _first(result):
    return tree_leaves(result)[0]


def eager(model, args, kwargs):
    return lambda: _first(model(*args, **kwargs))


def graft(model, args, kwargs):
    import graft

    return eager(graft.compile(model, args, kwargs, fallback=False), args, kwargs)


def graft_backend(model, args, kwargs):
    from graft._backend import backend

    options = {"fallback": False, "freeze": True}
    return eager(torch.compile(model, backend=backend, options=options), args, kwargs)


def inductor(model, args, kwargs):
    torch._inductor.config.freezing = True
    mode = "reduce-overhead" if next(model.parameters()).is_cuda else None
    return eager(torch.compile(model, mode=mode), args, kwargs)


def onnx_runtime(model, args, kwargs):
    import onnxruntime

    exported = torch.onnx.export(model, args, kwargs=kwargs, dynamo=True, verbose=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString(), options)
    inputs = zip(session.get_inputs(), tree_leaves((args, kwargs)), strict=True)
    feed = {declared.name: tensor.numpy() for declared, tensor in inputs}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


CONTENDERS = {
    "eager": eager,
    "inductor": inductor,
    "onnxruntime": onnx_runtime,
    "graft": graft,
    "graft-backend": graft_backend,
}
