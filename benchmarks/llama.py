"""Decodes with llama.cpp's library, on the weights of a transformers model."""

import ctypes
import functools
import re
import tempfile
import weakref

import llama_build
import numpy as np
import torch


class _Opaque(ctypes.Structure):
    """Room for any of the structures that the library returns, and takes back, by value."""

    _fields_ = (("words", ctypes.c_uint32 * 128),)


_POINTER, _INT = ctypes.c_void_p, ctypes.c_int32
_FUNCTIONS = {
    "model_default_params": (_Opaque,),
    "context_default_params": (_Opaque,),
    "model_load_from_file": (_POINTER, ctypes.c_char_p, _Opaque),
    "init_from_model": (_POINTER, _POINTER, _Opaque),
    "free": (None, _POINTER),
    "model_free": (None, _POINTER),
    "n_ctx": (_INT, _POINTER),
    "set_n_threads": (None, _POINTER, _INT, _INT),
    "batch_get_one": (_Opaque, _POINTER, _INT),
    "decode": (_INT, _POINTER, _Opaque),
    "get_memory": (_POINTER, _POINTER),
    "memory_seq_rm": (ctypes.c_bool, _POINTER, _INT, _INT, _INT),
    "get_logits_ith": (ctypes.POINTER(ctypes.c_float), _POINTER, _INT),
    "print_system_info": (ctypes.c_char_p,),
}
# Extensions as the kernel and as llama.cpp name them.
_EXTENSIONS = {"avx2": "AVX2", "fma": "FMA", "avx512f": "AVX512", "asimd": "NEON"}
_SILENCE = ctypes.CFUNCTYPE(None)(lambda: None)
# The most tokens that it computes at once, by default.
_BATCH = 512
# The contender that each type of matrix stands for.
NAMES = {"F32": "llama.cpp", "Q8_0": "llama.cpp-q8", "Q4_0": "llama.cpp-q4"}


def write_gguf(model, path, matrices):
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in model.named_parameters():
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # It rotates neighbouring features, where transformers rotates the two halves.
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        kind = gguf.GGMLQuantizationType[matrices if weight.ndim == 2 else "F32"]
        name = names.get_name(key, try_suffixes=(".weight",))
        writer.add_tensor(name, gguf.quants.quantize(weight.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@functools.cache
def load():
    """Return the library's functions, by their names less the prefix."""
    library, call = ctypes.CDLL(llama_build.find_library()), {}
    for name, (result, *parameters) in _FUNCTIONS.items():
        call[name] = getattr(library, f"llama_{name}")
        call[name].restype, call[name].argtypes = result, parameters
    library.llama_log_set(_SILENCE, None)
    library.llama_backend_init()
    return call


def check_extensions(system_info, processor_flags):
    """Refuse a build that leaves the processor's vector instructions unused."""
    used = re.findall(r"(\w+) = 1", system_info)
    lacking = [x for flag, x in _EXTENSIONS.items() if flag in processor_flags and x not in used]
    if lacking:
        raise SystemExit(
            f"this llama.cpp was built without {', '.join(lacking)}, so it is no fair "
            "peer here. Build it with -DGGML_NATIVE=ON, or unset LLAMA_LIB to have that done"
        )


def check_build():
    info = load()["print_system_info"]().decode()
    check_extensions(info, llama_build.read_processor_flags())


class Decoder:
    """One sequence in a cache of `slots`, with matrices of the type that GGUF calls `matrices`."""

    def __init__(self, model, matrices, slots):
        call = self._call = load()
        with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
            write_gguf(model, file.name, matrices)
            held = call["model_load_from_file"](file.name.encode(), call["model_default_params"]())
        if not held:
            raise RuntimeError("llama.cpp failed to load the model")
        parameters = call["context_default_params"]()
        parameters.words[0] = slots
        context = self._context = call["init_from_model"](held, parameters)
        if not context or call["n_ctx"](context) != slots:
            raise RuntimeError(f"llama.cpp failed to make a cache of {slots} slots")
        weakref.finalize(self, lambda: (call["free"](context), call["model_free"](held)))
        call["set_n_threads"](context, torch.get_num_threads(), torch.get_num_threads())
        self._shape = 1, 1, model.config.vocab_size

    def read(self, ids, start):
        """Put tokens in the place of all from `start` on, and return the last one's logits."""
        call, context = self._call, self._context
        call["memory_seq_rm"](call["get_memory"](context), 0, start, -1)
        if not ids.numel():
            return None
        for chunk in ids.int().flatten().split(_BATCH):
            if call["decode"](context, call["batch_get_one"](chunk.data_ptr(), len(chunk))):
                raise RuntimeError("llama.cpp failed to decode")
        logits = call["get_logits_ith"](context, -1)
        return torch.from_numpy(np.ctypeslib.as_array(logits, self._shape))
