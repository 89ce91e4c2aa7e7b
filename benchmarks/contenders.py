"""Each way of running a model. A builder returns a function that gives the first result."""

import functools
import sys

import onnx_export
import torch
import turns
from torch.utils._pytree import tree_leaves


def eager(model, args, kwargs):
    def run():
        result = model(*args, **kwargs)
        return result if torch.is_tensor(result) else tree_leaves(result)[0]

    return run


def graft(model, args, kwargs, **options):
    import graft

    program = graft.compile(model, args, kwargs, fallback=False, **options)
    return eager(program, args, kwargs)


def graft_backend(model, args, kwargs, freeze=True, dynamic=None):
    from graft._dynamo._backend import backend

    options = {"fallback": False, "freeze": freeze}
    compiled = torch.compile(model, backend=backend, dynamic=dynamic, options=options)
    return eager(compiled, args, kwargs)


def inductor(model, args, kwargs, freeze=True, dynamic=None):
    torch._inductor.config.freezing = freeze
    mode = "reduce-overhead" if next(model.parameters()).is_cuda else None
    return eager(torch.compile(model, mode=mode, dynamic=dynamic), args, kwargs)


def _open_session(path, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    feed = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def onnx_runtime(model, args, kwargs):
    return _open_session(*onnx_export.export(model, args, kwargs))


def onnx_runtime_int8(model, args, kwargs):
    import onnx_int8

    path, inputs = onnx_export.export(model, args, kwargs)
    runs = {each: _open_session(each, inputs) for each in onnx_int8.make_variants(path)}
    times = turns.take_turns(runs, rounds=3, seconds=0.2, pause=0.1)
    return runs[min(times, key=lambda each: min(times[each]))]


def openvino(model, args, kwargs):
    # Without this package, importing OpenVINO sends no usage statistics.
    sys.modules["openvino_telemetry"] = None
    import openvino

    path, inputs = onnx_export.export(model, args, kwargs)
    settings = {
        # It would take bfloat16 where the processor has that.
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        # Pinning the calling thread would confine the other contenders too.
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: torch.from_numpy(request.infer(inputs, share_inputs=True, share_outputs=True)[0])


def llama_cpp(model, args, kwargs, matrices="F32"):
    import llama

    decoder = llama.Decoder(model.model, matrices, model.cache_layers[0].max_cache_len)
    decoder.read(model.prompt, 0)
    return functools.partial(decoder.read, kwargs["input_ids"], model.prompt.numel())


CONTENDERS = {
    "eager": eager,
    "inductor": inductor,
    "inductor-unfrozen": functools.partial(inductor, freeze=False),
    "inductor-dynamic": functools.partial(inductor, freeze=False, dynamic=True),
    "onnxruntime": onnx_runtime,
    "onnxruntime-int8": onnx_runtime_int8,
    "openvino": openvino,
    "llama.cpp": llama_cpp,
    "llama.cpp-q8": functools.partial(llama_cpp, matrices="Q8_0"),
    "llama.cpp-q4": functools.partial(llama_cpp, matrices="Q4_0"),
    "graft": graft,
    "graft-int8": functools.partial(graft, quantize={"**": "int8"}),
    "graft-w8a8": functools.partial(graft, quantize={"**": "w8a8"}),
    "graft-int4": functools.partial(graft, quantize={"**": "int4"}),
    "graft-avx2": functools.partial(graft, arch="x86-64-v3"),
    "graft-backend": graft_backend,
    "graft-unfrozen": functools.partial(graft_backend, freeze=False),
    "graft-dynamic": functools.partial(graft_backend, freeze=False, dynamic=True),
}
# As a share of the largest result. llama.cpp keeps its cache in float16.
_LOSSY = {"llama.cpp": 2e-2}
_LOSSY |= dict.fromkeys(["llama.cpp-q8", "onnxruntime-int8", "graft-int8", "graft-w8a8"], 0.2)
_LOSSY |= dict.fromkeys(["llama.cpp-q4", "graft-int4"], 0.6)
TOLERANCES = dict.fromkeys([*CONTENDERS, "graft-tuned"], 1e-4) | _LOSSY
