"""Decodes with llama.cpp's library, on the weights of a transformers model."""

import ctypes
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch


class _Opaque(ctypes.Structure):
    """Room for any of the structures that the library returns, and takes back, by value."""

    _fields_ = (("words", ctypes.c_uint64 * 64),)


_POINTER, _INT = ctypes.c_void_p, ctypes.c_int32
_FUNCTIONS = {
    "model_default_params": (_Opaque,),
    "context_default_params": (_Opaque,),
    "model_load_from_file": (_POINTER, ctypes.c_char_p, _Opaque),
    "init_from_model": (_POINTER, _POINTER, _Opaque),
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


def find_library():
    """Return the library of the llama.cpp whose tools are on the PATH, if there is one."""
    tool = shutil.which("llama-bench")
    folder = Path(tool).resolve().parent if tool else None
    places = [folder / "libllama.so", folder.parent / "lib" / "libllama.so"] if folder else []
    return next((path for path in places if path.exists()), None)


def write_gguf(model, path, quantized):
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
        kind = gguf.GGMLQuantizationType["Q8_0" if quantized and weight.ndim == 2 else "F32"]
        name = names.get_name(key, try_suffixes=(".weight",))
        writer.add_tensor(name, gguf.quants.quantize(weight.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load():
    """Return the library's functions, by their names less the prefix."""
    library, call = ctypes.CDLL(find_library()), {}
    for name, (result, *parameters) in _FUNCTIONS.items():
        call[name] = getattr(library, f"llama_{name}")
        call[name].restype, call[name].argtypes = result, parameters
    library.llama_log_set(_SILENCE, None)
    library.ggml_backend_load_all_from_path(bytes(Path(shutil.which("llama-bench")).parent))
    library.llama_backend_init()
    return call


def check_extensions(system_info, processor_flags):
    """Refuse a build that leaves the processor's vector instructions unused."""
    used = re.findall(r"(\w+) = 1", system_info)
    lacking = [x for flag, x in _EXTENSIONS.items() if flag in processor_flags and x not in used]
    if lacking:
        raise SystemExit(
            f"the llama.cpp on the PATH was built without {', '.join(lacking)}, so it is no fair "
            "peer here. Build it with -DGGML_NATIVE=ON, or take llama-bench off the PATH"
        )


def check_build():
    info = load()["print_system_info"]().decode()
    check_extensions(info, Path("/proc/cpuinfo").read_text().split())


def build(model, prompt, token, quantized):
    """Return a function that decodes `token` after `prompt`."""
    call = load()
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        write_gguf(model, file.name, quantized)
        loaded = call["model_load_from_file"](file.name.encode(), call["model_default_params"]())
    context = call["init_from_model"](loaded, call["context_default_params"]())
    call["set_n_threads"](context, torch.get_num_threads(), torch.get_num_threads())

    def decode(ids):
        if call["decode"](context, call["batch_get_one"](ids.data_ptr(), ids.numel())):
            raise RuntimeError("llama.cpp failed to decode")

    def run():
        call["memory_seq_rm"](call["get_memory"](context), 0, prompt.numel(), -1)
        decode(token)
        logits = call["get_logits_ith"](context, -1)
        return torch.from_numpy(np.ctypeslib.as_array(logits, (1, 1, model.config.vocab_size)))

    token = token.int()
    decode(prompt.int())
    return run
