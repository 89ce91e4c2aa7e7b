"""The compiled sampler draws from the distribution that transformers' processors leave."""

import pytest
import torch
import transformers as hf
from agreement import on
from language_models import VOCABULARY, assert_drawn_from

import graft
from graft._generation import _philox, _sampler
from graft._generation._choice import Chooser
from graft._generation._sampler import compile_sampler
from graft._generation._sequences import Sequences

PROCESSORS = {
    "none": [],
    "temperature": [hf.TemperatureLogitsWarper(2.5)],
    "top-k": [hf.TopKLogitsWarper(7)],
    "top-1": [hf.TopKLogitsWarper(1)],
    "top-k of all": [hf.TopKLogitsWarper(1000)],
    "top-p": [hf.TopPLogitsWarper(0.6)],
    "top-p of none": [hf.TopPLogitsWarper(0.0)],
    "all": [
        hf.RepetitionPenaltyLogitsProcessor(1.5),
        hf.SuppressTokensLogitsProcessor([0, 50, 96, 1000]),
        hf.TemperatureLogitsWarper(0.7),
        hf.TopKLogitsWarper(20),
        hf.TopPLogitsWarper(0.9),
        hf.MinPLogitsWarper(0.02),
    ],
}


def choose(target, processors, history, logits):
    history, logits = on(target, (history, logits))
    chooser = Chooser(
        compile_sampler(VOCABULARY, 2, target, None), processors, logits, samples=True
    )
    return [each.cpu() for each in chooser.choose(Sequences(history, history.shape[1]), logits)]


def test_philox_agrees_with_its_authors(target):
    """These are the known answers of the Random123 library."""

    def join(low, high):
        return torch.tensor([low, high], dtype=torch.uint32).view(torch.int64)

    ones = join(0xFFFFFFFF, 0xFFFFFFFF)
    seed = torch.cat([join(0, 0), ones, join(0xA4093822, 0x299F31D0)])
    offset = torch.cat([join(0, 0), ones, join(0x243F6A88, 0x85A308D3)])
    stream = torch.cat([join(0, 0), ones, join(0x13198A2E, 0x03707344)])
    program = graft.compile(_philox.get_words, (seed, offset, stream), target=target)
    assert torch.stack(program(*on(target, (seed, offset, stream))), 1).tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ]


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("rows", [1, 3])
def test_scores(name, rows, target):
    history, logits = torch.randint(VOCABULARY, (rows, 30)), 2 * torch.randn(rows, VOCABULARY)
    tokens, scores = choose(target, PROCESSORS[name], history, logits)
    expected = hf.LogitsProcessorList(PROCESSORS[name])(history, logits)
    torch.testing.assert_close(scores, expected)
    assert expected.gather(1, tokens).isfinite().all()


@pytest.mark.parametrize("name", ["none", "all"])
def test_distribution(name):
    history, logits = torch.arange(30)[None], torch.randn(1, VOCABULARY)
    tokens, _ = choose("cpu", PROCESSORS[name], history.repeat(20_000, 1), logits.repeat(20_000, 1))
    assert_drawn_from(tokens, hf.LogitsProcessorList(PROCESSORS[name])(history, logits)[0])


def test_each_step_draws_anew_from_pytorchs_seed():
    def draw(count):
        logits = torch.linspace(0, 2, VOCABULARY)[None]
        chooser = Chooser(compile_sampler(VOCABULARY, 2, "cpu", None), [], logits, samples=True)
        return torch.cat([chooser.choose(None, logits)[0] for _ in range(count)]), logits[0]

    torch.manual_seed(1)
    tokens, logits = draw(3000)
    assert_drawn_from(tokens, logits)
    assert not draw(20)[0].equal(tokens[:20])
    torch.manual_seed(1)
    assert draw(20)[0].equal(tokens[:20])


def test_a_draw_finds_the_chunk_and_then_the_token(target):
    """The last chunk is short, and the second is ruled out."""
    scores, random = torch.randn(40, 700), torch.tensor([3, 4])
    scores[:, 200:520] = -torch.inf
    scores[0, 650], scores[1, :699] = torch.inf, -torch.inf
    program = graft.compile(_sampler.draw, (scores, random), target=target, fallback=False)
    sums = scores.nan_to_num(posinf=1e9).double().softmax(1).cumsum(1)
    points = _philox.get_uniform(*random, torch.arange(40)[:, None])
    expected = torch.searchsorted(sums, points, right=True)
    assert program(*on(target, (scores, random))).tolist() == expected.tolist()
