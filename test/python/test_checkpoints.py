"""Weights bind from files as people have them, in Python and in graft-run alike."""

import copy
import functools
import json

import pytest
import torch
from deployment import TOOLS, Runner
from safetensors.torch import save_file
from torch import nn
from torch.utils._pytree import tree_leaves

import graft

IDS = torch.tensor([[1, 4, 2]])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 4)
        self.block = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("calls", torch.tensor(3))
        self.register_buffer("offset", torch.arange(4.0), persistent=False)

    def forward(self, ids):
        return self.head(self.block(self.embed(ids) + self.offset)) * self.calls.add_(1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "m.graft"
    graft.compile(Model(), (IDS,)).save(path)
    return path


@pytest.fixture(params=["python", *TOOLS])
def run_any(request, tmp_path_factory):
    """Gives a program's first result with the weights at a path, or raises a GraftError."""
    if request.param == "python":
        return lambda path, x, weights: tree_leaves(graft.load(path, weights=weights)(x))[0]
    runner = Runner(request.param, tmp_path_factory.mktemp("run"))

    def run(path, x, weights):
        words = [path, "--weights", weights, *runner.save(x)]
        if runner.start(*words).returncode:
            raise graft.GraftError(runner.refuse(*words))
        return runner.run(*words)["result0"]

    return run


@pytest.fixture
def run(run_any, saved):
    return functools.partial(run_any, saved, IDS)


def get_tensors(model):
    return {key: tensor.clone() for key, tensor in model.state_dict().items()}


def write_shards(tensors, folder):
    files = {key: f"model-0000{at % 2}-of-00002.safetensors" for at, key in enumerate(tensors)}
    for name in set(files.values()):
        save_file({key: tensors[key] for key in tensors if files[key] == name}, folder / name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder / "model.safetensors.index.json"


def test_shards_and_folders(run, tmp_path):
    model = Model()
    index = write_shards(get_tensors(model), tmp_path)
    expected = model(IDS)
    # The index says which files count.
    save_file(get_tensors(Model()), tmp_path / "consolidated.safetensors")
    torch.testing.assert_close([run(index), run(tmp_path)], [expected] * 2)
    index.unlink()
    with pytest.raises(graft.GraftError, match="is in two files"):
        run(tmp_path)
    (tmp_path / "consolidated.safetensors").unlink()
    torch.testing.assert_close(run(tmp_path), expected)


@pytest.mark.parametrize(
    "rename",
    [
        "module.{}".format,
        "_orig_mod.{}".format,
        "_orig_mod.module.{}".format,
        lambda key: key.replace("block.", "block._orig_mod."),
        lambda key: key.replace("embed.weight", "unrelated"),
        lambda key: key.replace("head.weight", "unrelated"),
    ],
)
def test_prefixes_and_tied_names(run, tmp_path, rename):
    model = Model()
    save_file({rename(key): x for key, x in get_tensors(model).items()}, tmp_path / "w.safetensors")
    torch.testing.assert_close(run(tmp_path / "w.safetensors"), model(IDS))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_another_float_type(run, tmp_path, dtype):
    model = Model().to(dtype)
    save_file(get_tensors(model), tmp_path / "w.safetensors")
    before = (tmp_path / "w.safetensors").read_bytes()
    torch.testing.assert_close(run(tmp_path / "w.safetensors"), model.float()(IDS))
    assert (tmp_path / "w.safetensors").read_bytes() == before


def test_all_problems_come_together(run, tmp_path):
    tensors = get_tensors(Model()) | {"block.0.bias": torch.ones(5), "calls": torch.tensor(1.0)}
    tensors["block.1.wieght"] = tensors.pop("block.1.weight")
    tensors["module.block.1.bias"] = tensors.pop("block.1.bias")
    tensors["_orig_mod.block.1.bias"] = torch.ones(4)
    save_file(tensors, tmp_path / "w.safetensors")
    with pytest.raises(graft.GraftError) as raised:
        run(tmp_path / "w.safetensors")
    message = str(raised.value).replace("torch.", "")
    assert "'block.0.bias' has shape [5], but must have [4]" in message
    assert "'block.1.weight' is missing (the nearest is 'block.1.wieght')" in message
    assert "'block.1.bias' could be '" in message
    assert "'calls' is float32, but must be int64" in message


def test_an_index_as_windows_saves_it(run, tmp_path):
    model = Model()
    text = json.dumps(json.loads(write_shards(get_tensors(model), tmp_path).read_text()), indent=2)
    (tmp_path / "INDEX.JSON").write_text(text, encoding="utf-8-sig", newline="\r\n")
    torch.testing.assert_close(run(tmp_path / "INDEX.JSON"), model(IDS))


def test_damaged_files(run, tmp_path):
    index = write_shards(get_tensors(Model()), tmp_path)
    shard = tmp_path / "model-00001-of-00002.safetensors"
    whole, deep = shard.read_bytes(), b'{"a":' + b"[" * 100_000
    for damaged, message in [
        (b"", "it is empty"),
        (b"version https://git-lfs", "it is a Git LFS pointer"),
        (b"PK\3\4 as torch.save writes", "it is not a safetensors file"),
        (whole[:30], "it is truncated"),
        (whole[:-1], "it is truncated"),
        (whole[:12] + b"\0" + whole[13:], "corrupted"),
        (len(deep).to_bytes(8, "little") + deep, "corrupted|nests deeper than the limit"),
    ]:
        shard.write_bytes(damaged)
        with pytest.raises(graft.GraftError, match=f"{shard.name}.*({message})"):
            run(index)
    shard.unlink()
    with pytest.raises(graft.GraftError, match="o such file"):
        run(index)
    for text, message in [
        ('{"weight_map": [1]}', "no weight_map"),
        ("[]", "no weight_map"),
        ('{"weight_map":\n {"a": "b",}}', "its JSON is corrupted: .*line 2"),
    ]:
        index.write_text(text)
        with pytest.raises(graft.GraftError, match=message):
            run(index)
    with pytest.raises(graft.GraftError, match="o such file"):
        run(tmp_path / "none.json")
    (tmp_path / "empty").mkdir()
    with pytest.raises(graft.GraftError, match="holds no safetensors file"):
        run(tmp_path / "empty")


def test_a_module_that_torch_compile_has_wrapped(saved):
    model = Model()
    wrapped = torch.compile(copy.deepcopy(model), backend="eager")
    program = graft.load(saved, weights=wrapped)
    torch.testing.assert_close(program(IDS), model(IDS))


def test_a_program_outlives_its_file_and_a_failed_load(saved, tmp_path):
    model = Model()
    save_file(get_tensors(model), path := tmp_path / "w.safetensors")
    program = graft.load(saved, weights=path)
    path.write_bytes(b"")
    with pytest.raises(graft.GraftError):
        program.load_weights(path)
    with pytest.raises(graft.GraftError):
        program.load_weights(get_tensors(Model()) | {"block.1.bias": torch.ones(1)})
    torch.testing.assert_close(program.state_dict(), model.state_dict())
    torch.testing.assert_close(program(IDS), model(IDS))


def test_the_names_of_a_tied_weight_must_agree(run, tmp_path):
    model = Model()
    tensors = get_tensors(model)
    save_file(tensors | {"head.weight": tensors["head.weight"].double()}, tmp_path / "same")
    tensors["head.weight"][4, 3] += 1
    save_file(tensors, tmp_path / "other")
    torch.testing.assert_close(run(tmp_path / "same"), model(IDS))
    with pytest.raises(graft.GraftError, match=r"'embed.weight' and 'head.weight' have different"):
        run(tmp_path / "other")


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_an_8_bit_float_is_not_taken_without_its_scale(name, run, tmp_path):
    tensors = get_tensors(Model()) | {"block.0.weight_scale": torch.tensor(0.01)}
    tensors["block.0.weight"] = (tensors["block.0.weight"] * 100).to(getattr(torch, name))
    save_file(tensors, tmp_path / "m")
    with pytest.raises(graft.GraftError, match=f"'block.0.weight' is .*{name}, but must be"):
        run(tmp_path / "m")


def test_a_single_file_outranks_an_old_index(run, tmp_path):
    model = Model()
    write_shards(get_tensors(Model()), tmp_path)
    save_file(get_tensors(model), tmp_path / "model.safetensors")
    torch.testing.assert_close(run(tmp_path), model(IDS))


def test_an_index_settles_a_key_in_two_shards(run, tmp_path):
    model = Model()
    tensors, stale = get_tensors(model), get_tensors(Model())
    homes = json.loads(write_shards(tensors, tmp_path).read_text())["weight_map"]
    for name in set(homes.values()):
        save_file({x: (tensors if homes[x] == name else stale)[x] for x in homes}, tmp_path / name)
    torch.testing.assert_close(run(tmp_path), model(IDS))


def assert_loads(run_any, traced, x, source, weights):
    path = weights.parent / "m.graft"
    graft.compile(traced.eval(), (x,)).save(path)
    expected = tree_leaves(source.eval()(x))[0]
    torch.testing.assert_close(run_any(path, x, weights), expected, rtol=1e-4, atol=1e-5)


class Renaming(nn.Sequential):
    """Its checkpoints have keys of its own choice, and the older names of two kinds of layer."""

    def __init__(self):
        super().__init__(nn.Linear(4, 4), nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)))
        self.LayerNorm = nn.LayerNorm(4)
        nn.init.normal_(self.LayerNorm.bias)
        self.register_state_dict_post_hook(
            lambda _, saved, *rest: saved.update(first=saved.pop("0.weight"))
        )


def test_keys_from_hooks_and_of_older_versions(run_any, tmp_path):
    source = Renaming()
    tensors = get_tensors(source)
    for old, new in {
        "LayerNorm.gamma": "LayerNorm.weight",
        "LayerNorm.beta": "LayerNorm.bias",
        "1.weight_g": "1.parametrizations.weight.original0",
        "1.weight_v": "1.parametrizations.weight.original1",
    }.items():
        tensors[old] = tensors.pop(new)
    save_file(tensors, tmp_path / "m")
    assert_loads(run_any, Renaming(), torch.randn(2, 4), source, tmp_path / "m")


def make_neox(head):
    import transformers

    config = transformers.GPTNeoXConfig(
        vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1,
        num_attention_heads=1, use_cache=False,
    )  # fmt: skip
    return (transformers.GPTNeoXForCausalLM if head else transformers.GPTNeoXModel)(config)


class Holder(nn.Module):
    def __init__(self, *models):
        super().__init__()
        self.models = nn.ModuleList(models)

    def forward(self, ids):
        return sum(each(ids)[0] for each in self.models)


@pytest.mark.parametrize("form", ["renamed", "base model", "wrapped"])
def test_a_transformers_model_takes_its_own_folder(form, run_any, tmp_path):
    source = make_neox(head=True)
    source.save_pretrained(tmp_path / "folder")
    traced = make_neox(head=form != "base model")
    traced = Holder(traced) if form == "wrapped" else traced
    source = source.base_model if form == "base model" else source
    assert_loads(run_any, traced, IDS, source, tmp_path / "folder")


def test_a_key_that_two_inner_models_could_take_is_taken_by_neither(tmp_path):
    make_neox(head=False).save_pretrained(tmp_path)
    program = graft.compile(Holder(make_neox(head=False), make_neox(head=False)).eval(), (IDS,))
    with pytest.raises(graft.GraftError, match=r"'models.0.embed_in.weight' is missing"):
        program.load_weights(tmp_path)
