"""On a GPU, a Generator queues its steps as graphs, and reads their tokens late."""

import dataclasses
import functools
import gc

import pytest
import tokenizers
import torch
import transformers as hf
from agreement import on
from language_models import (
    CONFIGS,
    VOCABULARY,
    assert_generates_alike,
    build,
    forgetting,
    make_inputs,
)
from simulator import count_step, counting

import graft
from graft._generation import _lanes, _sampler, _stepper
from graft._program._recorder import Recorder

MAX_LENGTH = 80
ENDLESS = {"eos_token_id": None}
SAMPLING = {
    "do_sample": True,
    "repetition_penalty": 1.3,
    "suppress_tokens": [5, 6],
    "temperature": 4.0,
    "top_k": 20,
    "top_p": 0.9,
}


class Streamer(list):
    def put(self, tokens):
        self.append(tokens.tolist())

    def end(self):
        self.append("end")


@functools.cache
def make(target):
    """Three rows take two lanes, and the second has a row to spare."""
    model = build(CONFIGS["qwen2"]())
    options = {"batch_size": 2, "target": target, "fallback": False}
    return graft.Generator.from_pretrained(model, MAX_LENGTH, **options), model


_forget = forgetting(make)


def generate(generator, inputs, **settings):
    torch.manual_seed(1)
    return generator.generate(**inputs, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_new_tokens": 1},
        {"eos_token_id": list(range(2, 12)), "pad_token_id": 60},
        {"eos_token_id": list(range(2, 50)), "min_new_tokens": 10, "repetition_penalty": 1.7},
        {"suppress_tokens": list(range(40)), "begin_suppress_tokens": list(range(40, 90))},
        {"stopping_criteria": [lambda ids, scores: ids[:, -1] % 5 == 0]},
        {"no_repeat_ngram_size": 1, "max_new_tokens": 3},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_tokens_and_streams_are_eagers(gpu, settings):
    generator, model = make(gpu)
    inputs, settings = make_inputs(model, 3), {"max_new_tokens": 19} | settings
    streams = Streamer(), Streamer()
    expected = model.generate(**inputs, **settings, streamer=streams[0])
    actual = generator.generate(**inputs, **settings, streamer=streams[1])
    assert actual.tolist() == expected.tolist() and streams[0] == streams[1]


@pytest.mark.parametrize(
    "settings", [SAMPLING, {"top_k": 0}, {"top_k": 0, "top_p": 0.8}], ids=["all", "none", "sorted"]
)
def test_a_seed_gives_the_same_tokens_in_both_loops(gpu, settings, monkeypatch):
    monkeypatch.setattr(_stepper, "MAX_TOP_K", SAMPLING["top_k"])
    generator, model = make(gpu)
    inputs, settings = make_inputs(model, 3), settings | {"do_sample": True, "max_new_tokens": 10}
    scored = generate(
        generator, inputs, **settings, return_dict_in_generate=True, output_scores=True
    )
    assert generate(generator, inputs, **settings).equal(scored.sequences)
    assert not generator.generate(**inputs, **settings).equal(scored.sequences)


@pytest.mark.parametrize("settings", [{}, SAMPLING], ids=["greedy", "sampling"])
def test_a_step_is_one_graph_launch_and_eight_steps_one_wait(settings):
    generator, model = make("cuda-sim")
    inputs, counts = make_inputs(model, 1), {}
    for tokens, streamer in (2, None), (2, None), (8, None), (64, Streamer()):
        with counting() as counts[tokens]:
            generate(
                generator, inputs, max_new_tokens=tokens, streamer=streamer, **ENDLESS, **settings
            )
    assert (counts[8].waits, counts[64].waits) == (1, 9)
    assert counts[64].graph_launches - counts[8].graph_launches == 56
    assert counts[64].direct_launches == counts[8].direct_launches
    assert counts[64].copied_bytes == counts[8].copied_bytes
    assert not counts[64].recordings


def test_a_step_takes_five_launches_for_each_layer_and_ten_more():
    """With SmolLM2's 30 layers, vocabulary and cache, that is 160."""
    sizes = {"hidden_size": 96, "intermediate_size": 64, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 3, "num_key_value_heads": 1}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=9000, **sizes, **heads))
    generator = graft.Generator.from_pretrained(model, 2048, target="cuda-sim", fallback=False)
    ids = torch.tensor([[5, 6, 7]])
    for settings in {}, SAMPLING:
        launches, graphs = count_step(
            lambda n, given=settings: generator.generate(ids, max_new_tokens=n, **ENDLESS, **given)
        )
        assert launches <= 2 * 5 + 10 and graphs == 1


def test_the_other_loop_waits_for_each_token():
    generator, model = make("cuda-sim")
    inputs = make_inputs(model, 1)
    for _ in range(3):
        with counting() as counts:
            generator.generate(**inputs, max_new_tokens=3, no_repeat_ngram_size=2, **ENDLESS)
    assert counts.waits == 3


def test_stop_strings_cost_no_wait():
    generator, model = make("cuda-sim")
    letters = [*"abcdef", *(chr(0x100 + number) for number in range(6, VOCABULARY))]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({x: at for at, x in enumerate(letters)}, []))
    inner.decoder = tokenizers.decoders.Fuse()
    tokenizer, inputs = hf.PreTrainedTokenizerFast(tokenizer_object=inner), make_inputs(model, 1)
    settings = {"max_new_tokens": 30, "repetition_penalty": 9.0, **ENDLESS}
    expected = generator.generate(**inputs, **settings)[:, :20]
    settings |= {"stop_strings": tokenizer.decode(expected[0, -2:]), "tokenizer": tokenizer}
    for _ in range(2):
        with counting() as counts:
            assert assert_generates_alike(generator, model, inputs, **settings).equal(expected)
    assert counts.waits == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs PyTorch's streams")
def test_calls_may_change_streams_on_hardware():
    generator, model = make("cuda")
    for stream in torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.default_stream():
        with torch.cuda.stream(stream):
            assert_generates_alike(generator, model, make_inputs(model, 3), max_new_tokens=12)


def test_steps_are_replayed(gpu, monkeypatch):
    generator, model = make(gpu)
    inputs = make_inputs(model, 1)
    generator.generate(**inputs, max_new_tokens=2, **ENDLESS)
    monkeypatch.delattr(_stepper.Stepper, "_call")
    assert_generates_alike(generator, model, inputs, max_new_tokens=6, **ENDLESS)


def test_a_second_turn_reads_only_what_is_new(gpu, monkeypatch):
    generator, model = make(gpu)
    fed, run = [], _lanes._Lane._run
    monkeypatch.setattr(_lanes._Lane, "_run", lambda *args: fed.append(len(args[2])) or run(*args))
    settings = {"max_new_tokens": 20, "suppress_tokens": [0], **ENDLESS}
    stop = [lambda ids, scores: ids.shape[1] == 20]
    first = assert_generates_alike(
        generator, model, make_inputs(model, 1), stopping_criteria=stop, **settings
    )
    fed.clear()
    second = {"input_ids": torch.cat([first, torch.tensor([[5, 6, 7]])], 1)}
    assert_generates_alike(generator, model, second, **settings | {"max_new_tokens": 4})
    assert len(fed) == 1 and fed[0] in (3, 4)


def test_the_end_of_the_cache(gpu):
    generator, model = make(gpu)
    inputs = make_inputs(model, 1, MAX_LENGTH - 3)
    with pytest.warns(UserWarning, match=f"max_length of {MAX_LENGTH}"):
        tokens = generator.generate(**inputs, max_new_tokens=20, **ENDLESS)
    assert tokens.tolist() == model.generate(**inputs, max_new_tokens=3, **ENDLESS).tolist()


@pytest.mark.parametrize("calls", [1, 2, 3], ids=["choosing", "running", "recording"])
def test_an_interrupt_leaves_it_usable(gpu, calls, monkeypatch):
    generator, model = make(gpu)
    inputs, choose, left = make_inputs(model, 1), _stepper.Stepper.choose, iter(range(calls - 1))

    def interrupt(*args):
        choose(*args)
        if next(left, None) is None:
            raise KeyboardInterrupt

    settings = {"max_new_tokens": 4, **ENDLESS}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_stepper.Stepper, "choose", interrupt)
        # No other test has recorded a step with this top_k.
        generator.generate(**inputs, **settings, do_sample=True, top_k=calls + 1)
    with torch.inference_mode():
        assert_generates_alike(generator, model, inputs, **settings)


def test_a_bad_token_is_reported_by_its_own_call(gpu):
    generator, model = make(gpu)
    with pytest.raises(IndexError):
        generator.generate(torch.tensor([[4, 5, 1000]]), max_new_tokens=3)
    assert_generates_alike(generator, model, make_inputs(model, 1), max_new_tokens=3)


def test_a_folder_with_an_earlier_sampler_opens(gpu, tmp_path):
    generator, model = make(gpu)
    sampler = graft.compile(_sampler._trace_for_any_rows(VOCABULARY), target=gpu)
    earlier = dataclasses.replace(generator._compiled, sampler=sampler)
    graft.Generator(earlier).save_pretrained(tmp_path)
    opened = graft.Generator.from_pretrained(tmp_path)
    assert_generates_alike(opened, model, make_inputs(model, 1), max_new_tokens=3)


@pytest.mark.filterwarnings("ignore:PyTorch runs")
def test_a_model_with_a_region_of_pytorchs_waits_as_seldom():
    class Region(graft.Delegate):
        name = "generation-region"

        def claim(self, node):
            return node.target is torch.ops.aten.tanh.default

        def prepare(self, graph):
            return graph

    model = build(hf.GPT2Config(vocab_size=VOCABULARY, n_embd=16, n_layer=1, n_head=2))
    model.transformer.h[0].mlp.act = torch.nn.Tanh()
    options = {"batch_size": 2, "target": "cuda-sim", "delegates": [Region]}
    generator = graft.Generator.from_pretrained(model, 32, **options)
    assert Region.name in str(generator._compiled.model["decode"].explain())
    inputs = make_inputs(model, 1)
    for _ in range(3):
        with counting() as counts:
            assert_generates_alike(generator, model, inputs, max_new_tokens=16, **ENDLESS)
    assert counts.waits == 2


def test_a_recording_keeps_what_it_uses(gpu):
    def accumulate(total, x):
        total += x

    total, x = on(gpu, (torch.zeros(300), torch.arange(300.0)))
    double = graft.compile(lambda x: 2 * x, (x,), target=gpu)
    add = graft.compile(accumulate, (total, x), target=gpu)
    recorder = Recorder(add)
    add(total, double(x))
    recording = recorder.record(lambda add=add, double=double, x=x: add(total, double(x)))
    del add, double, x
    gc.collect()
    litter = [torch.full_like(total, torch.nan) for _ in range(8)]
    recording.replay()
    assert recorder.read(total) == list(range(0, 1200, 4))
    assert torch.stack(litter).isnan().all()
