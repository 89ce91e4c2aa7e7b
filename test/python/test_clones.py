"""A program is reset, cloned, copied and pickled."""

import copy
import gc
import mmap
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from agreement import on
from delegation import Recording
from stateful import IDS, Decoder, compile_decoder, decode, make_decoder
from torch.testing import assert_close

import graft


def count_own_pages(tensor):
    """Count those in memory that no one else maps, which leaves out the system's page of zeros."""
    first, count = tensor.data_ptr() // mmap.PAGESIZE, -(-tensor.nbytes // mmap.PAGESIZE)
    entries = np.fromfile(Path("/proc/self/pagemap"), np.uint64, count, offset=first * 8)
    return int((entries >> np.uint64(56) & np.uint64(1)).sum())


def list_weights(program):
    """Return the address of each tensor that calls read but do not write."""
    state = program._state
    packed = [x for key, x in state._collect_packed().items() if key != "graft:program"]
    plain = [x for path, x in state.tensors.items() if path not in state._written]
    return [each.data_ptr() for each in packed + plain]


def test_reset_returns_to_the_values_at_loading(target):
    program, model = compile_decoder(target), make_decoder()
    first = decode(program)
    assert_close(first, decode(make_decoder()))
    assert not torch.equal(decode(program)[0], first[0])
    program["step"].reset()
    assert_close(decode(program), first, rtol=0, atol=0)
    model.offset.fill_(2)
    program.load_weights(model)
    model.offset.fill_(3)
    decode(program)
    program.reset()
    assert_close(program.state_dict()["offset"].cpu(), torch.full((64,), 2.0))
    assert not program.state_dict()["cache"].any()


def test_an_empty_cache_takes_memory_only_as_it_is_filled():
    program = compile_decoder("cpu")
    cache = program._state.tensors["model.cache"]
    assert count_own_pages(cache) == 0
    decode(program)
    assert count_own_pages(cache) == 2
    for other in program.clone(), pickle.loads(pickle.dumps(program)):
        assert count_own_pages(other._state.tensors["model.cache"]) == 2
    program.reset()
    assert count_own_pages(cache) == 0


def test_four_clones_run_in_four_threads_on_one_set_of_weights(target):
    program = compile_decoder(target)
    clones = [program.clone() for _ in range(4)]
    assert all(list_weights(each) == list_weights(program) for each in clones)
    del program
    gc.collect()

    def run(runnable, number):
        return [decode(runnable, IDS + number) for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, clones, range(4)))
    expected = [run(make_decoder(), number) for number in range(4)]
    assert_close(results, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "duplicate", [graft.Program.clone, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_goes_on_from_the_same_state_alone(target, duplicate):
    program = compile_decoder(target, quantized=True)
    first = decode(program)
    other = duplicate(program)
    assert_close(decode(other), decode(program), rtol=0, atol=0)
    other.reset()
    assert_close(decode(other), first, rtol=0, atol=0)
    program.load_weights(Decoder())
    other.reset()
    assert_close(decode(other), first, rtol=0, atol=0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_entry_points_that_are_copied_together_share_their_state(duplicate):
    program = compile_decoder("cpu")
    prompt, step = duplicate([program["prompt"], program["step"]])
    prompt(IDS, torch.arange(3))
    assert step.state_dict()["cache"].any() and not program.state_dict()["cache"].any()
    assert step(IDS[:1], torch.tensor([3])).shape == (1, 32)


def test_a_program_without_weights_is_copied_without_them(tmp_path):
    compile_decoder("cpu").save(tmp_path / "m.graft")
    bare = graft.load(tmp_path / "m.graft")
    for other in bare.clone(), pickle.loads(pickle.dumps(bare)):
        other.load_weights(make_decoder())
        assert_close(decode(other), decode(make_decoder()))
    with pytest.raises(graft.GraftError, match="no value"):
        decode(bare)


def test_state_that_a_delegate_owns_is_cloned_saved_and_reset(target, tmp_path):
    model, example = make_decoder(), (IDS, torch.arange(3))
    delegates = [Recording("", handles_mutation=True)]
    program = graft.compile(model, example, target=target, delegates=delegates)
    program.save_weights(tmp_path / "w")
    program.load_weights(tmp_path / "w")
    expected, example = [model(*example) for _ in range(2)], on(target, example)
    first = program(*example)
    other = program.clone()
    program.reset()
    actual = [first, other(*example), program(*example), program(*example)]
    assert_close(actual, expected * 2, check_device=False)
