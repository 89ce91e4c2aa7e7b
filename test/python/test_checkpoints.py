"""Weights bind from files as people have them, in Python and in graft-run alike."""

import copy
import functools
import json
import math
from pathlib import Path

import pytest
import torch
from deployment import TOOLS, Runner
from safetensors.torch import save_file
from torch import nn
from torch.utils._pytree import tree_leaves

import graft
from graft._program._checkpoint import open_checkpoint
from graft._support import _dtypes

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
    message = str(raised.value)
    assert "'block.0.bias' has shape [5], but must have [4]" in message
    assert "'block.1.weight' is missing (the nearest is 'block.1.wieght')" in message
    assert "'block.1.bias' could be '" in message
    assert "'calls' is float32, but must be int64" in message


def test_an_index_as_windows_saves_it(run, tmp_path):
    model = Model()
    text = json.dumps(json.loads(write_shards(get_tensors(model), tmp_path).read_text()), indent=2)
    (tmp_path / "INDEX.JSON").write_text(text, encoding="utf-8-sig", newline="\r\n")
    torch.testing.assert_close(run(tmp_path / "INDEX.JSON"), model(IDS))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_an_index_that_is_not_utf_8(run, tmp_path, encoding):
    index = write_shards(get_tensors(Model()), tmp_path)
    text = index.read_text().replace("{", '{"author": "René", ', 1)
    # The extra byte leaves it no valid UTF-16 either.
    index.write_bytes(text.encode(encoding) + b"\n")
    with pytest.raises(graft.GraftError, match=f"{index.name}': it is not UTF-8 text"):
        run(index)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_only_python_takes_a_wide_index_as_it_always_has(saved, runner, tmp_path, encoding):
    model = Model()
    index = write_shards(get_tensors(model), tmp_path)
    index.write_text(index.read_text(), encoding=encoding)
    torch.testing.assert_close(graft.load(saved, weights=index)(IDS), model(IDS))
    assert "it is not UTF-8 text" in runner.refuse(saved, "--weights", index, *runner.save(IDS))


def test_python_takes_an_index_that_is_not_strict_json(saved, tmp_path):
    model = Model()
    index = write_shards(get_tensors(model), tmp_path)
    index.write_text(json.dumps(json.loads(index.read_text()) | {"metadata": {"loss": math.nan}}))
    torch.testing.assert_close(graft.load(saved, weights=index)(IDS), model(IDS))


def edit_header(path, edit):
    """Replace the text of a safetensors file's header with what `edit` makes of it."""
    whole = path.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    header = edit(whole[8:end])
    path.write_bytes(len(header).to_bytes(8, "little") + header + whole[end:])


def test_a_header_padded_at_its_start_leaves_tensors_unaligned(run, tmp_path):
    model = Model()
    save_file(get_tensors(model), tmp_path / "m")
    edit_header(tmp_path / "m", lambda header: b" \r\n" + header)
    torch.testing.assert_close(run(tmp_path / "m"), model(IDS))


def test_a_type_that_nobody_knows_matters_only_if_it_is_used(run, tmp_path):
    model = Model()
    save_file(get_tensors(model) | {"extra": torch.ones(2, dtype=torch.int8)}, tmp_path / "m")
    edit_header(tmp_path / "m", lambda header: header.replace(b'"I8"', b'"I3"'))
    torch.testing.assert_close(run(tmp_path / "m"), model(IDS))
    edit_header(tmp_path / "m", lambda header: header.replace(b'"I64"', b'"I63"'))
    with pytest.raises(graft.GraftError, match=r"'calls' is .*, but must be"):
        run(tmp_path / "m")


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


def test_every_route_gives_the_same_report(saved, runner, tmp_path):
    tensors = get_tensors(Model())
    tensors["head.weight"] += 1
    tensors["model.encoder.block.0.bias"] = tensors.pop("block.0.bias")
    tensors["module.block.0.weight"] = tensors.pop("block.0.weight").int()
    tensors["module.block.1.bias"] = tensors.pop("block.1.bias")
    tensors["_orig_mod.block.1.bias"] = torch.ones(5)
    save_file(tensors, path := tmp_path / "m")
    torch.save(tensors, tmp_path / "m.pt")
    reports = [runner.refuse(saved, "--weights", path, *runner.save(IDS))]
    for weights in path, tensors, torch.load(tmp_path / "m.pt"):
        with pytest.raises(graft.GraftError) as raised:
            graft.load(saved, weights=weights)
        reports.append(f"graft-run: error: {raised.value}\n")
    assert len(set(reports)) == 1
    assert {line.strip() for line in reports[0].splitlines()[1:]} == {
        "'embed.weight' and 'head.weight' have different values, but are one tensor in the program",
        "'module.block.0.weight' is int32, but must be float32",
        "'block.0.bias' is missing (the nearest is 'model.encoder.block.0.bias')",
        "'block.1.bias' could be '_orig_mod.block.1.bias' or 'module.block.1.bias'",
        "'_orig_mod.block.1.bias' has shape [5], but must have [4]",
    }


def test_each_name_of_a_tied_weight_that_does_not_fit_is_reported(run, tmp_path):
    misfits = {"embed.weight": torch.ones(6, 4), "head.weight": torch.ones(7, 4)}
    save_file(get_tensors(Model()) | misfits, tmp_path / "m")
    with pytest.raises(graft.GraftError, match=r"'embed.weight' has .*\n  'head.weight' has shape"):
        run(tmp_path / "m")


class Tally(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight1, self.weight2 = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
        self.register_buffer("total", torch.zeros(2), persistent=False)

    def forward(self, x):
        return x * self.weight1 + self.total

    def add(self, x):
        return self.total.add_(x) * 2


def test_a_key_of_an_unused_weight_is_not_suggested(run_any, tmp_path):
    graft.compile(Tally(), (x := torch.ones(2),)).save(tmp_path / "m.graft")
    save_file({"weight2": x}, tmp_path / "m")
    with pytest.raises(graft.GraftError, match=r"'weight1' is missing$"):
        run_any(tmp_path / "m.graft", x, tmp_path / "m")


def test_a_buffer_that_another_entry_point_writes_is_restored(run_any, tmp_path):
    model, x = Tally(), torch.ones(2)
    graphs = {"forward": graft.trace(model, (x,)), "add": graft.trace(model.add, (x,))}
    (program := graft.compile(graphs)).save(tmp_path / "m.graft")
    program["add"](x)
    save_file(program.state_dict(), tmp_path / "m")
    assert run_any(tmp_path / "m.graft", x, tmp_path / "m").tolist() == [2, 2]


def test_a_buffer_that_was_traced_without_a_value_is_explained(run_any, tmp_path):
    with torch.device("meta"):
        model = Tally()
    graft.compile(model, (x := torch.ones(2),)).save(tmp_path / "m.graft")
    save_file({"weight1": x}, tmp_path / "m")
    with pytest.raises(graft.GraftError, match="'total' is a non-persistent buffer, which no"):
        run_any(tmp_path / "m.graft", x, tmp_path / "m")
    save_file({"weight1": x, "total": x * 2}, tmp_path / "m")
    assert run_any(tmp_path / "m.graft", x, tmp_path / "m").tolist() == [3, 3]


def test_a_state_dict_may_hold_anything_under_other_keys(saved):
    model = Model()
    extras = {0: "zero", "\udc80": {}, "calls\0": 1, "lazy": nn.UninitializedParameter()}
    program = graft.load(saved, weights=get_tensors(model) | {"embed.weight": None} | extras)
    torch.testing.assert_close(program(IDS), model(IDS))


def test_python_reads_every_type_that_safetensors_writes(tmp_path):
    data = torch.arange(16, dtype=torch.uint8).reshape(2, 8) % 2
    dtypes = {*_dtypes.BY_CODE, torch.float4_e2m1fn_x2} - {torch.complex128}
    tensors = {str(dtype): data.clone().view(dtype) for dtype in dtypes}
    save_file(tensors | {"empty": torch.ones(0, 3)}, tmp_path / "m")
    found = open_checkpoint(tmp_path / "m")
    assert found.pop("empty").shape == (0, 3)
    assert {key: x.dtype for key, x in found.items()} == {str(each): each for each in dtypes}
    assert all(torch.equal(each.view(torch.uint8), data) for each in found.values())


def test_files_are_unmapped_once_they_are_loaded(saved, tmp_path):
    save_file(get_tensors(Model()), path := tmp_path / "m")
    program = graft.load(saved, weights=path)
    assert str(path) not in Path("/proc/self/maps").read_text()
    with pytest.raises(graft.GraftError, match="null character"):
        program.load_weights(f"{path}\0")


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


class Wrapper(nn.Module):
    def __init__(self, name, inner):
        super().__init__()
        self.name = name
        self.add_module(name, inner)
        self.register_buffer("offset", torch.zeros(()), persistent=False)

    def forward(self, x):
        return self.get_submodule(self.name)(x) + self.offset.mul_(2)


def test_a_wrapped_model_takes_its_own_checkpoint(run_any, tmp_path):
    source = Model()
    save_file(get_tensors(source), tmp_path / "inner")
    # The outer name is also one of the model's own.
    graft.compile(Wrapper("block", Wrapper("net", Model())), (IDS,)).save(tmp_path / "m.graft")
    torch.testing.assert_close(run_any(tmp_path / "m.graft", IDS, tmp_path / "inner"), source(IDS))


def test_a_checkpoint_that_fits_two_wrapped_modules_is_refused():
    program = graft.compile(Wrapper("a", Wrapper("b", nn.Linear(2, 2, False))), (torch.ones(2),))
    program.load_weights({"b.weight": torch.eye(2)})
    with pytest.raises(graft.GraftError, match=r"could be those of 'a' or of 'a\.b'"):
        program.load_weights({"weight": torch.ones(2, 2), "b.weight": torch.ones(2, 2)})
    with pytest.raises(graft.GraftError, match=r"'weight' has shape \[3\]"):
        program.load_weights({"weight": torch.ones(3)})
    assert program(torch.tensor([1.0, 2])).tolist() == [1, 2]
