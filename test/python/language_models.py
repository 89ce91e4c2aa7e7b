"""Small transformers models with random weights, and prompts for them."""

import gc

import pytest
import torch
import transformers as hf

VOCABULARY = 97
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SIZES = TOKENS | {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
GROUPED = SIZES | {"intermediate_size": 48, "num_key_value_heads": 2}
# Tracing takes seconds for each layer, so only some models have two.
DEEP = GROUPED | {"num_hidden_layers": 2}

CONFIGS = {
    "llama": lambda: hf.LlamaConfig(**DEEP),
    "qwen2": lambda: hf.Qwen2Config(**GROUPED),
    "qwen3": lambda: hf.Qwen3Config(**GROUPED, head_dim=16),
    "mistral": lambda: hf.MistralConfig(**GROUPED, sliding_window=5),
    # Only eager attention caps the scores.
    "gemma2": lambda: hf.Gemma2Config(
        **DEEP,
        tie_word_embeddings=False,
        head_dim=8,
        sliding_window=5,
        attn_logit_softcapping=0.5,
        query_pre_attn_scalar=8,
        attn_implementation="eager",
    ),
    "phi3": lambda: hf.Phi3Config(
        **GROUPED,
        max_position_embeddings=128,
        original_max_position_embeddings=32,
        rope_parameters={
            "rope_type": "longrope",
            "short_factor": [1.0, 1.5, 2.0, 2.5],
            "long_factor": [4.0, 5.0, 6.0, 7.0],
        },
    ),
    "mixtral": lambda: hf.MixtralConfig(**GROUPED, num_local_experts=4),
    "qwen3-moe": lambda: hf.Qwen3MoeConfig(
        **GROUPED, num_experts=8, num_experts_per_tok=3, moe_intermediate_size=16
    ),
    "mamba": lambda: hf.MambaConfig(**TOKENS, hidden_size=32, num_hidden_layers=2, state_size=4),
    "lfm2": lambda: hf.Lfm2Config(**DEEP, layer_types=["conv", "full_attention"]),
    "gpt2": lambda: hf.GPT2Config(**SIZES, n_positions=40),
    "gpt-neox": lambda: hf.GPTNeoXConfig(**SIZES, intermediate_size=48),
    "opt": lambda: hf.OPTConfig(**SIZES, ffn_dim=48, word_embed_proj_dim=16),
    "t5": lambda: hf.T5Config(
        **TOKENS, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4, decoder_start_token_id=0
    ),
    "whisper": lambda: hf.WhisperConfig(
        **TOKENS,
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=48,
        decoder_ffn_dim=48,
        num_mel_bins=8,
        max_source_positions=12,
        max_target_positions=40,
        decoder_start_token_id=1,
        begin_suppress_tokens=None,
    ),
}


@torch.no_grad()
def build(config):
    """Weights are large enough that the next token depends on the whole context."""
    torch.manual_seed(0)
    loader = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    if config.model_type == "whisper":
        loader = hf.AutoModelForSpeechSeq2Seq
    model = loader.from_config(config).eval()
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.3)
    return model


def forgetting(cached):
    """Return a fixture that drops a module's generators, whose scratch later tests would borrow."""

    @pytest.fixture(scope="module", autouse=True)
    def forget():
        yield
        cached.cache_clear()
        gc.collect()

    return forget


def make_inputs(model, rows, length=9):
    """Each row is shorter than the one before. A decoder's are padded on the left."""
    if model.main_input_name == "input_features":
        return {"input_features": 3 * torch.randn(rows, 8, 24)}
    mask = torch.arange(length) < (length - 4 * torch.arange(rows)[:, None]).clamp(min=1)
    mask = mask if model.config.is_encoder_decoder else mask.flip(1)
    ids = torch.randint(3, VOCABULARY, (rows, length)) * mask
    return {"input_ids": ids, "attention_mask": mask.long()}


def assert_generates_alike(generator, model, inputs, **settings):
    """Return the tokens."""
    expected = model.generate(**inputs, **settings)
    assert generator.generate(**inputs, **settings).tolist() == expected.tolist()
    return expected


def assert_drawn_from(tokens, scores):
    """Pearson's test at a level of 0.001, with the rare tokens in one class."""
    counts = tokens.flatten().bincount(minlength=len(scores)).double()
    expected = scores.double().softmax(0) * tokens.numel()
    assert not counts[expected == 0].any()
    is_rare = expected < 5
    counts, expected = (
        torch.cat([each[~is_rare], each[is_rare].sum(0, keepdim=True)])
        for each in (counts, expected)
    )
    terms = ((counts - expected) ** 2 / expected)[expected > 0]
    assert len(terms) > 2
    assert torch.special.gammaincc(torch.tensor((len(terms) - 1) / 2), terms.sum() / 2) > 1e-3
