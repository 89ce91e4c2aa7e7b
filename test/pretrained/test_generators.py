"""Generators of pretrained models give eager's tokens. Run it with -s for the figures."""

import math
import re
import subprocess
import time
from pathlib import Path

import pytest
import torch
import transformers as hf
from c_examples import build_c_example
from language_models import assert_drawn_from, assert_generates_alike

import graft

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Once", "A compiler is", "Three things to know before you bake your first loaf are"]


def check_greedy(generator, model, tokenizer, prompts):
    for batch in prompts[-1:], prompts:
        inputs = tokenizer(batch, return_tensors="pt", padding=True)
        tokens = assert_generates_alike(generator, model, inputs, max_new_tokens=40)
    print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")


@pytest.mark.parametrize("name", [SMOL, "openai-community/gpt2"])
def test_decoders(name):
    generator = graft.Generator.from_pretrained(name, fallback=False)
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = hf.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    check_greedy(generator, model, tokenizer, PROMPTS)

    inputs = tokenizer(PROMPTS[1], return_tensors="pt")
    settings = {"do_sample": True, "temperature": 0.8, "top_k": 40, "top_p": 0.9}
    settings |= {"repetition_penalty": 1.3, "max_new_tokens": 1}
    eager = model.generate(**inputs, **settings, return_dict_in_generate=True, output_scores=True)
    torch.manual_seed(0)
    tokens = torch.cat([generator.generate(**inputs, **settings)[:, -1] for _ in range(500)])
    assert_drawn_from(tokens, eager.scores[0][0])


def test_t5():
    name = "google-t5/t5-small"
    texts = ["The house is old and large.", "Good morning", "We read a book about compilers today."]
    check_greedy(
        graft.Generator.from_pretrained(name, fallback=False),
        hf.AutoModelForSeq2SeqLM.from_pretrained(name),
        hf.AutoTokenizer.from_pretrained(name),
        [f"translate English to German: {text}" for text in texts],
    )


def test_whisper(tmp_path):
    name, seconds = "openai/whisper-tiny", torch.arange(48_000) / 16_000
    graft.Generator.from_pretrained(name, fallback=False).save_pretrained(tmp_path)
    sounds = [
        (torch.sin(2 * math.pi * pitch * seconds * (1 + seconds)) * torch.sin(9 * seconds)).numpy()
        for pitch in (220, 90)
    ]
    processor = hf.AutoProcessor.from_pretrained(tmp_path)
    inputs = processor(sounds, sampling_rate=16_000, return_tensors="pt")
    generator = graft.Generator.from_pretrained(tmp_path)
    model = hf.AutoModelForSpeechSeq2Seq.from_pretrained(name)
    for settings in {}, {"language": "de", "task": "translate"}, {"return_timestamps": True}:
        tokens = assert_generates_alike(generator, model, inputs, max_new_tokens=20, **settings)
        print(processor.batch_decode(tokens))


def get_peak_memory(pid):
    """Return it in bytes, or zero for a process that has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def test_the_saved_int8_decoder_in_c(tmp_path):
    generator = graft.Generator.from_pretrained(SMOL, quantize={"**": "int8"}, fallback=False)
    generator.save_pretrained(tmp_path)
    ids = hf.AutoTokenizer.from_pretrained(tmp_path)(PROMPTS[-1], return_tensors="pt").input_ids
    expected = generator.generate(ids, max_new_tokens=100)[0]
    command = [build_c_example("generate", tmp_path), tmp_path, "100", *map(str, ids[0].tolist())]

    start, tokens, times, resident = time.perf_counter(), [], [], 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            times.append(time.perf_counter() - start)
            tokens.append(int(line))
            resident = max(resident, get_peak_memory(process.pid))
    assert ids[0].tolist() + tokens == expected.tolist()

    config = hf.AutoConfig.from_pretrained(tmp_path)
    slot = 2 * 4 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    needed = (tmp_path / "weights.safetensors").stat().st_size + slot * len(expected)
    programs = sum(path.stat().st_size for path in tmp_path.glob("*.graft"))
    print(f"programs {programs / 1e6:.2f} MB; first token after {times[0]:.2f} s")
    print(f"resident {resident / 1e6:.0f} MB; weights and filled cache {needed / 1e6:.0f} MB")
    assert programs < 5e6 and needed / 2 < resident < 1.2 * needed
