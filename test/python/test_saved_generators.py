"""A saved Generator opens with no compiling: from Python, from the cache, in a chat and in C."""

import io
import json
import os
import shutil
import subprocess
import sys

import pytest
import tokenizers
import torch
import transformers as hf
from c_examples import build_c_example
from language_models import CONFIGS, VOCABULARY, build, make_inputs

import graft
from graft import _chat_command
from graft._generation import _opening

MAX_LENGTH = 48
QUANTIZE = {"model.layers": "int8"}


def make_tokenizer():
    words = ["<pad>", "<s>", "</s>", "user", "assistant", "é"]
    words += [f"w{number}" for number in range(len(words), VOCABULARY)]
    numbers = {word: number for number, word in enumerate(words)}
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, "<s>"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = "{% for each in messages %}{{ each.role }} {{ each.content }} {% endfor %}assistant"
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="</s>", chat_template=template
    )


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("checkpoint"), build(CONFIGS["mistral"]())
    model.generation_config.eos_token_id = list(range(80, 90))
    model.save_pretrained(folder)
    make_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def generator(checkpoint):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAFT_CACHE_MB", "0")
        return graft.Generator.from_pretrained(checkpoint, MAX_LENGTH, quantize=QUANTIZE)


@pytest.fixture
def saved(generator, tmp_path):
    generator.save_pretrained(tmp_path / "my model é")
    return tmp_path / "my model é"


def test_a_folder_opens_without_compiling(generator, saved, imported):
    opened = graft.Generator.from_pretrained(saved)
    opened.save_pretrained(saved)
    inputs = make_inputs(generator._stand_in.model, 3)
    for each in opened, graft.Generator.from_pretrained(saved, MAX_LENGTH, quantize=QUANTIZE):
        for settings in {}, {"do_sample": True, "top_p": 0.9}:
            torch.manual_seed(0)
            expected = generator.generate(**inputs, max_new_tokens=9, **settings)
            torch.manual_seed(0)
            assert each.generate(**inputs, max_new_tokens=9, **settings).equal(expected)
    assert not imported
    assert hf.AutoTokenizer.from_pretrained(saved)("é w9").input_ids == [5, 9]


@pytest.mark.parametrize("option", [{"max_length": 64}, {"target": "cuda"}, {"quantize": {}}])
def test_a_folder_refuses_other_options(saved, option):
    with pytest.raises(graft.GraftError, match=f"already compiled, with {next(iter(option))}="):
        graft.Generator.from_pretrained(saved, **option)


@pytest.mark.parametrize(
    "name",
    ["graft.json", "config.json", "generation_config.json", "model.graft", "weights.safetensors"],
)
def test_a_damaged_file_is_named(saved, name):
    os.truncate(saved / name, 20)
    with pytest.raises(graft.GraftError, match=name):
        graft.Generator.from_pretrained(saved)


def test_a_newer_folder_is_refused(saved):
    fields = json.loads((saved / "graft.json").read_text()) | {"version": 2}
    (saved / "graft.json").write_text(json.dumps(fields), encoding="utf-8-sig")
    with pytest.raises(graft.GraftError, match="of version 2"):
        graft.Generator.from_pretrained(saved)


def test_saving_loses_nothing(generator, checkpoint, saved, monkeypatch):
    with pytest.raises(graft.GraftError, match="another model's"):
        generator.save_pretrained(checkpoint)

    def fill_disk(program, path):
        raise OSError(28, os.strerror(28))

    before = {path: path.stat().st_ino for path in saved.iterdir()}
    monkeypatch.setattr(graft.Program, "save_weights", fill_disk)
    with pytest.raises(graft.GraftError, match="No space left"):
        generator.save_pretrained(saved)
    assert {path: path.stat().st_ino for path in saved.iterdir()} == before


def test_folders_that_hold_no_model(tmp_path):
    for path, message in (tmp_path, "config.json"), (tmp_path / "absent", "no folder"):
        with pytest.raises(graft.GraftError, match=message):
            graft.Generator.from_pretrained(path)


def test_the_cache(generator, checkpoint, tmp_path, monkeypatch):
    compiled = []
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GRAFT_CACHE_MB", "100")
    monkeypatch.setattr(
        _opening, "compile_model", lambda *given: compiled.append(given) or generator._compiled
    )
    source, root = shutil.copytree(checkpoint, tmp_path / "source"), tmp_path / "cache/generators"

    def is_hit(**options):
        compiled.clear()
        graft.Generator.from_pretrained(source, **options)
        return not compiled

    assert [is_hit(), is_hit()] == [False, True]
    os.truncate(next(root.glob("*/weights.safetensors")), 100)
    assert [is_hit(), is_hit()] == [False, True]
    assert not any(is_hit(**each) for each in ({"max_length": 9}, {"quantize": QUANTIZE}))

    weights = source / "model.safetensors"
    status = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [is_hit(), is_hit()] == [False, True]

    root.chmod(0o777)
    assert not is_hit()
    root.chmod(0o700)

    monkeypatch.setenv("GRAFT_CACHE_MB", "1")
    for entry in root.iterdir():
        (entry / "ballast").write_bytes(bytes(1 << 20))
    assert [is_hit(max_length=10), is_hit(max_length=10)] == [False, True]
    assert len(list(root.iterdir())) == 1


def test_chat(generator, saved, monkeypatch, capsys):
    lines = ["w7 é w8", "w9"]
    monkeypatch.setattr(sys, "argv", ["graft-chat", str(saved), "--max-new-tokens", "4"])
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeff" + "\r\n\r\n".join(lines)))
    _chat_command.main()

    tokenizer, text, replies = make_tokenizer(), "", []
    for line in lines:
        text += f" user {line} assistant "
        ids = tokenizer(text, return_tensors="pt").input_ids
        new = generator.generate(ids, max_new_tokens=4)[0, ids.shape[1] :]
        replies.append(tokenizer.decode(new, skip_special_tokens=True))
        text += replies[-1]
    assert capsys.readouterr().out.splitlines() == replies and all(replies)

    monkeypatch.setattr(sys, "stdin", io.StringIO("w7 " * MAX_LENGTH))
    with pytest.raises(SystemExit, match="graft-chat: error: the prompt has 50 tokens"):
        _chat_command.main()


def test_the_c_example(generator, saved, tmp_path):
    tool = build_c_example("generate", tmp_path)
    for prompt, count in ([5], 30), ([5, 9, 33, 7], 3), ([5, 9, 33, 7], 30), ([8] * 46, 2):
        printed = subprocess.check_output([tool, saved, *map(str, [count, *prompt])], text=True)
        expected = generator.generate(torch.tensor([prompt]), max_new_tokens=count)
        assert prompt + list(map(int, printed.split())) == expected[0].tolist()
    for words, message in ([saved, "1", "1000"], "out of range"), ([tmp_path, "1", "5"], "json"):
        done = subprocess.run([tool, *words], capture_output=True, text=True)
        assert done.returncode == 1 and message in done.stderr
