"""A Generator gives the tokens that transformers' `generate` gives."""

import functools
import subprocess
import sys

import pytest
import torch
import transformers as hf
from agreement import relative_error
from language_models import (
    CONFIGS,
    DEEP,
    SIZES,
    assert_generates_alike,
    build,
    forgetting,
    make_inputs,
)

import graft
from graft._generation import _lanes, _steps

MAX_LENGTH = 48
OPTIONS = {"llama": {"batch_size": 1}, "mistral": {"max_length": 2 * _steps.CHUNK + 8}}


@functools.cache
def make(name, **options):
    """Three rows take two calls: one with padding, and one with a row to spare."""
    model = build(CONFIGS[name]())
    options = (
        {"max_length": MAX_LENGTH, "batch_size": 2, "fallback": False}
        | OPTIONS.get(name, {})
        | options
    )
    return graft.Generator.from_pretrained(model, **options), model


_forget = forgetting(make)


@pytest.fixture
def llama():
    return make("llama")


@pytest.fixture
def fed(monkeypatch):
    """Collects the number of tokens in each call of the model's program."""
    lengths, run = [], _lanes._Lane._run

    def record(lane, ids, columns):
        lengths.append(ids.shape[1])
        return run(lane, ids, columns)

    monkeypatch.setattr(_lanes._Lane, "_run", record)
    return lengths


def check_greedy(generator, model):
    """A random model may repeat one token, which would hide a fault that its logits show."""
    settings = {"max_new_tokens": 12, "min_new_tokens": 8}
    for rows in 1, 3:
        inputs = make_inputs(model, rows)
        assert_generates_alike(generator, model, inputs, **settings)
    settings |= {"return_dict_in_generate": True, "output_logits": True}
    actual, expected = (each.generate(**inputs, **settings) for each in (generator, model))
    assert type(actual) is type(expected)
    assert relative_error(torch.stack(actual.logits), torch.stack(expected.logits)) < 1e-4


@pytest.mark.parametrize("name", CONFIGS)
def test_greedy(name):
    check_greedy(*make(name))


@pytest.mark.parametrize("name", ["mistral", "t5", "lfm2"])
def test_greedy_on_a_gpu(name, gpu):
    check_greedy(*make(name, target=gpu, max_length=MAX_LENGTH))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_length": 14},
        {"max_new_tokens": 1},
        {"repetition_penalty": 1.7},
        {"eos_token_id": list(range(2, 20))},
        {"eos_token_id": list(range(2, 50)), "min_new_tokens": 5},
        {"eos_token_id": list(range(2, 50)), "min_length": 12, "pad_token_id": 60},
        {"suppress_tokens": list(range(40)), "begin_suppress_tokens": list(range(40, 90))},
        {"no_repeat_ngram_size": 1, "forced_eos_token_id": 7, "repetition_penalty": 0.5},
        {"stopping_criteria": [lambda ids, scores: ids[:, -1] % 5 == 0]},
        {"logits_processor": [lambda ids, scores: scores.mul_(-1)]},
        {"generation_config": hf.GenerationConfig(max_new_tokens=7, repetition_penalty=3.0)},
        {"do_sample": True, "top_k": 1, "num_return_sequences": 2},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_settings(llama, settings):
    for rows in 1, 3:
        assert_generates_alike(*llama, make_inputs(llama[1], rows), **settings)


def test_masks(llama):
    inputs = make_inputs(llama[1], 3)
    assert_generates_alike(*llama, {"inputs": inputs["input_ids"]}, max_new_tokens=4)
    inputs["attention_mask"][0, 3:5] = 0
    assert_generates_alike(*llama, inputs, max_new_tokens=4)
    assert_generates_alike(*llama, {}, max_new_tokens=4)


def test_scores(llama):
    inputs, settings = make_inputs(llama[1], 3), {"min_new_tokens": 2, "max_new_tokens": 4}
    settings |= {"return_dict_in_generate": True, "output_scores": True}
    with torch.inference_mode():
        actual, expected = (each.generate(**inputs, **settings).scores for each in llama)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    assert_generates_alike(*llama, make_inputs(llama[1], 3), max_new_tokens=4)


def test_streaming(llama):
    class Streamer(list):
        def put(self, tokens):
            self.append(tokens.tolist())

        def end(self):
            self.append("end")

    inputs, streams = make_inputs(llama[1], 3), [Streamer(), Streamer()]
    for each, streamer in zip(llama, streams, strict=True):
        each.generate(**inputs, max_new_tokens=5, streamer=streamer)
    assert streams[0] == streams[1] and len(streams[0]) == 7


def test_a_second_turn_reads_only_what_is_new(llama, fed):
    settings = {"max_new_tokens": 3, "min_new_tokens": 3, "suppress_tokens": [0]}
    first = assert_generates_alike(*llama, make_inputs(llama[1], 1), **settings)
    second = torch.cat([first, torch.tensor([[5, 6, 7, 8]])], 1)
    edited = second.index_fill(1, torch.tensor(6), 1)
    for ids, new in (second, 5), (second, 1), (edited, 10):
        fed.clear()
        assert_generates_alike(*llama, {"input_ids": ids}, **settings)
        assert fed == [new, 1, 1]


def test_a_recurrent_state_is_reused_only_whole(fed):
    pair, settings = make("mamba"), {"max_new_tokens": 3, "min_new_tokens": 3}
    settings["suppress_tokens"] = [0]
    first = assert_generates_alike(*pair, make_inputs(pair[1], 1), **settings)
    second = torch.cat([first, torch.tensor([[5, 6, 7, 8]])], 1)
    for new in 5, second.shape[1]:
        fed.clear()
        assert_generates_alike(*pair, {"input_ids": second}, **settings)
        assert fed == [1] * (new + 2)


def test_a_call_that_fails_leaves_no_stale_prefix(llama):
    inputs = make_inputs(llama[1], 1)
    assert_generates_alike(*llama, inputs, max_new_tokens=3)
    with pytest.raises(IndexError):
        llama[0].generate(torch.tensor([[4, 5, 1000]]), max_new_tokens=3)
    assert_generates_alike(*llama, inputs, max_new_tokens=3)


def test_a_long_prompt_goes_in_chunks(fed):
    generator, model = make("mistral")
    inputs = make_inputs(model, 1, 2 * _steps.CHUNK + 1)
    assert_generates_alike(generator, model, inputs, max_new_tokens=3, min_new_tokens=3)
    assert fed == [_steps.CHUNK, _steps.CHUNK, 1, 1, 1]


def test_the_end_of_the_cache(llama):
    generator, model = llama
    with pytest.raises(graft.GraftError, match=r"48 tokens.*max_length is 48"):
        generator.generate(**make_inputs(model, 1, MAX_LENGTH), max_new_tokens=1)
    inputs = make_inputs(model, 1, MAX_LENGTH - 3)
    with pytest.warns(UserWarning, match="max_length of 48"):
        tokens = generator.generate(**inputs, max_new_tokens=9, eos_token_id=None)
    assert tokens.equal(model.generate(**inputs, max_new_tokens=3, eos_token_id=None))

    generator, model = make("t5")
    with pytest.raises(graft.GraftError, match="encoder's input has 49 tokens"):
        generator.generate(**make_inputs(model, 1, MAX_LENGTH + 1), max_new_tokens=1)


def test_the_model_may_allow_fewer_positions():
    lengths = [make(name)[0].max_length for name in ("gpt2", "phi3", "whisper")]
    assert lengths == [40, 32, 40]


@pytest.mark.parametrize("name", ["t5", "whisper"])
def test_a_saved_encoder(name, tmp_path):
    generator, model = make(name)
    generator.save_pretrained(tmp_path)
    check_greedy(graft.Generator.from_pretrained(tmp_path), model)


def test_whisper_detects_the_language_and_forces_its_prompt():
    generator, model = make("whisper")
    config = hf.GenerationConfig(
        lang_to_id={"<|en|>": 80, "<|de|>": 81, "<|fr|>": 82},
        task_to_id={"transcribe": 83, "translate": 84},
        no_timestamps_token_id=96,
        suppress_tokens=list(range(60, 97)),
        begin_suppress_tokens=list(range(30)),
        max_new_tokens=6,
    )
    inputs = make_inputs(model, 3)
    for settings in {}, {"language": "german", "task": "translate"}:
        assert_generates_alike(generator, model, inputs, generation_config=config, **settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("num_beams", 2),
        ("penalty_alpha", 0.5),
        ("output_attentions", True),
        ("cache_implementation", "quantized"),
        ("inputs_embeds", torch.ones(1, 2, 32)),
        ("position_ids", torch.tensor([[4, 5]])),
        ("past_key_values", hf.DynamicCache()),
        ("max_new_token", 3),
        ("max_new_tokens", 0),
    ],
)
def test_a_setting_is_refused_by_name(llama, name, value):
    with pytest.raises(graft.GraftError, match=name):
        llama[0].generate(torch.tensor([[3, 4]]), **{name: value})


def test_the_generation_config_is_the_default(llama, monkeypatch):
    generator, ids = llama[0], torch.tensor([[3, 4]])
    monkeypatch.setattr(generator.generation_config, "max_new_tokens", 2)
    monkeypatch.setattr(generator.generation_config, "num_beams", 4)
    with pytest.raises(graft.GraftError, match="generation config sets; pass num_beams=1"):
        generator.generate(ids)
    assert generator.generate(ids, num_beams=1, eos_token_id=None).shape == (1, 4)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"inputs": "Hello"}, "takes tensors, not a str"),
        ({"inputs": torch.tensor([3, 4])}, r"\[batch, length\]"),
        ({"inputs": torch.ones(1, 2)}, "must be integers"),
        ({"inputs": torch.ones(1, 0).long()}, "at least one"),
        ({"inputs": torch.tensor([[3, -1]])}, "-1 is no token id"),
        ({"inputs": torch.ones(1, 2).long(), "attention_mask": torch.ones(1, 3)}, "mask has"),
    ],
)
def test_bad_prompts(llama, inputs, message):
    with pytest.raises(graft.GraftError, match=message):
        llama[0].generate(**inputs, max_new_tokens=2)


def test_options_follow_the_model_and_leave_it_unchanged():
    def describe(model):
        modules = [(name, each.training, list(vars(each))) for name, each in model.named_modules()]
        hooks = [len(each._forward_pre_hooks) for each in model.modules()]
        return modules, hooks, model.config.to_dict(), model.generation_config.to_dict()

    model = build(CONFIGS["qwen2"]()).train()
    before, quantize = describe(model), {"model.layers.0.mlp": "int8", "lm_head": "int8"}
    generator = graft.Generator.from_pretrained(
        model, 16, cache_dtype=torch.float16, quantize=quantize
    )
    assert describe(model) == before
    state = generator._compiled.model.state_dict()
    quantized = {f"model.layers.0.mlp.{each}_proj.weight" for each in ("gate", "up", "down")}
    assert model.state_dict().keys() - state.keys() == quantized | {"lm_head.weight"}
    assert state["graft_cache.layers.0.keys"].dtype == torch.float16

    settings = {"max_new_tokens": 1, "return_dict_in_generate": True, "output_logits": True}
    inputs = make_inputs(model, 1)
    actual, expected = (x.generate(**inputs, **settings).logits[0] for x in (generator, model))
    assert 0 < (actual - expected).abs().max() < 0.03 * expected.abs().max()


@pytest.mark.parametrize(
    ("get_model", "options", "message"),
    [
        (lambda: torch.nn.Linear(2, 2), {}, "not a Linear"),
        (lambda: hf.LlamaModel(CONFIGS["llama"]()), {}, "not a LlamaModel"),
        (lambda: build(hf.RwkvConfig(**DEEP)), {}, "no past_key_values or cache_params"),
        (
            lambda: build(
                hf.GPTNeoConfig(**SIZES, attention_types=[[["local"], 1]], window_size=8)
            ),
            {},
            "cache of fixed size: .* other logits",
        ),
        (lambda: build(CONFIGS["llama"]()), {"dtype": torch.float16}, "convert it"),
        (str, {"max_length": 1}, "'max_length' is 1"),
        (str, {"batch_size": 0}, "'batch_size' is 0"),
        (str, {"cache_dtype": torch.int8}, "'cache_dtype' is torch.int8"),
        (str, {"quantise": {}}, "did you mean 'quantize'"),
    ],
)
def test_refusals(get_model, options, message):
    with pytest.raises(graft.GraftError, match=message):
        graft.Generator.from_pretrained(get_model(), **options)


def test_transformers_is_optional():
    code = "import sys; sys.modules['transformers'] = None; import graft\n"
    code += "graft.Generator.from_pretrained('any')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "GraftError: graft.Generator needs transformers" in done.stderr
