"""Pretrained models give eager's labels and tokens. They are downloaded, so CI leaves them out."""

import math

import pytest
import torch
import transformers as hf

pytestmark = pytest.mark.usefixtures("inference")


@pytest.fixture
def inference():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        yield


def compile_forward(*modules):
    for module in modules:
        module.forward = torch.compile(
            module.forward, backend="graft", options={"fallback": False}, fullgraph=True
        )


def assert_generates_alike(model, inputs, *parts):
    options = {"max_new_tokens": 20, "min_new_tokens": 8, "do_sample": False}
    expected = model.generate(**inputs, **options)
    compile_forward(model, *parts)
    assert model.generate(**inputs, **options).tolist() == expected.tolist()


def test_resnet_50():
    model = hf.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    images = torch.nn.functional.interpolate(torch.randn(4, 3, 7, 7), 224, mode="bicubic")
    expected = model(images).logits
    compile_forward(model)
    assert model(images).logits.topk(5).indices.tolist() == expected.topk(5).indices.tolist()


def test_gpt2():
    name = "openai-community/gpt2"
    inputs = hf.AutoTokenizer.from_pretrained(name)(
        "A compiler is a program that", return_tensors="pt"
    )
    assert_generates_alike(hf.GPT2LMHeadModel.from_pretrained(name), inputs)


def test_t5_small():
    name, text = "google-t5/t5-small", "translate English to German: The house is old and large."
    model = hf.T5ForConditionalGeneration.from_pretrained(name)
    assert_generates_alike(
        model, hf.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt"), model.encoder
    )


def test_whisper_tiny():
    name, seconds = "openai/whisper-tiny", torch.arange(48_000) / 16_000
    sound = torch.sin(2 * math.pi * 220 * seconds * (1 + seconds)) * torch.sin(9 * seconds)
    inputs = hf.WhisperFeatureExtractor.from_pretrained(name)(
        sound.numpy(), sampling_rate=16_000, return_tensors="pt"
    )
    model = hf.WhisperForConditionalGeneration.from_pretrained(name)
    assert_generates_alike(model, {**inputs, "language": "en"}, model.model.encoder)
