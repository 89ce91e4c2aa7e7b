"""Says whether a function compiles whole, falls back, or is wrong."""

import copy
import dataclasses
import re

import torch
from torch.utils._pytree import tree_flatten, tree_map, tree_map_only

COMPILED, FELL_BACK, WRONG = "compiled", "fell back", "wrong"
# Dynamo's own `aot_eager` back end fails on it too.
UNTRACEABLE = "untraceable"
BREAKS = "dynamo breaks the graph"


@dataclasses.dataclass(frozen=True)
class Verdict:
    kind: str
    detail: str = ""


def assert_same(actual, expected, *, values=True):
    """Types, shapes, integers, NaN and infinity must be equal, and other floats near.

    A sum in another order is off by a share of its terms, not of its result, so the absolute
    tolerance follows the largest result, up to 100.
    """
    ours, theirs = tree_flatten(actual)[0], tree_flatten(expected)[0]
    assert len(ours) == len(theirs), "the number of results differs"
    for got, wanted in zip(ours, theirs, strict=True):
        if not isinstance(wanted, torch.Tensor):
            torch.testing.assert_close(got, wanted, equal_nan=True)
            continue
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), "a shape or a type differs"
        got, wanted = (x.detach().to_dense().cpu() for x in (got, wanted))
        tolerances = {"rtol": 0, "atol": 0}
        if wanted.is_floating_point() or wanted.is_complex():
            share = {2: 2 * torch.finfo(wanted.dtype).eps, 4: 1e-5}.get(wanted.real.itemsize, 1e-9)
            finite = wanted[wanted.isfinite()].abs()
            scale = min(max(float(finite.max()) if finite.numel() else 1, 1), 100)
            tolerances = {"rtol": max(share, min(10 * share, 1e-4)), "atol": share * scale}
        if values:
            torch.testing.assert_close(got, wanted, equal_nan=True, **tolerances)


def _copy(tensor):
    """Keep the strides, and for `as_strided` the storage around the tensor."""
    if tensor.layout != torch.strided or tensor.is_conj():
        return tensor.detach().clone()
    storage = tensor.untyped_storage().clone()
    twin = tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return twin.requires_grad_(tensor.requires_grad)


def call_all(function, calls):
    return [function(*args, **kwargs) for args, kwargs in calls]


def _differentiate(results, calls):
    """Return the gradients of a weighted sum of the results, if they have any."""

    def find_trained(tree):
        leaves = tree_flatten(tree)[0]
        leaves += [y for x in leaves if isinstance(x, torch.nn.Module) for y in x.parameters()]
        return [x for x in leaves if isinstance(x, torch.Tensor) and x.requires_grad]

    outputs = [x for x in find_trained(results) if x.layout == torch.strided]
    if not outputs or not torch.is_grad_enabled():
        return []
    weights = [torch.arange(x.numel()).view(x.shape).add(1).sin().to(x) for x in outputs]
    return torch.autograd.grad(outputs, find_trained(calls), weights, materialize_grads=True)


def run(function, calls, seed=0, **options):
    """Make each call on copies. With options, they are all one graph of `torch.compile`'s."""
    torch.compiler.reset()
    torch.manual_seed(seed)
    calls = tree_map_only(torch.Tensor, _copy, calls)
    caller = torch.compile(call_all, dynamic=False, **options) if options else call_all
    results = caller(function, calls)
    # What a call does to its arguments counts too.
    arguments = [x for x in tree_flatten(calls)[0] if isinstance(x, torch.Tensor)]
    return results, arguments, _differentiate(results, calls)


def summarize(error):
    text = str(error)
    if lacking := re.findall(r"cannot compile '(?:aten\.)?(.*?)(?:\.default)?': (.*?);", text):
        reasons = (name if "no rule" in why else f"{name} ({why})" for name, why in lacking)
        return ", ".join(dict.fromkeys(reasons))
    if isinstance(error, torch._dynamo.exc.Unsupported | torch._dynamo.exc.UserError):
        return BREAKS
    return f"{type(error).__name__}: {' '.join(text.split())[:300]}"


def _widen(value):
    if isinstance(value, torch.nn.Module):
        return copy.deepcopy(value).double()
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.detach().double().requires_grad_(value.requires_grad)
    return value


def _compare(actual, function, calls, values):
    """A gradient may instead be the one that eager gives in float64, with the same tolerance."""
    expected = run(function, calls)
    assert_same(actual[:2], expected[:2], values=values)
    assert_same(actual[2], expected[2], values=False)
    for position, (ours, theirs) in enumerate(zip(actual[2], expected[2], strict=True)):
        try:
            assert_same(ours, theirs, values=values)
        except AssertionError as error:
            try:
                exact = run(function, tree_map(_widen, calls))[2][position]
                assert_same(ours, exact.to(theirs.dtype))
            except Exception:
                raise error from None


def _find_problem(function, calls, values, **options):
    try:
        _compare(run(function, calls, **options), function, calls, values)
    except Exception as error:
        return error
    return None


def _draws(function, call):
    """Tell whether a call uses the generator, and its results depend on that."""
    first = run(function, [call])
    if torch.equal(torch.get_rng_state(), torch.manual_seed(0).get_state()):
        return False
    try:
        for seed in range(1, 9):
            assert_same(run(function, [call], seed), first)
    except AssertionError:
        return True
    return False


def judge(function, calls, target="cpu", *, values=True):
    """Each call is its args and kwargs, and works in eager. `values` is false for `empty`."""
    drawing = [x for x in calls if values and _draws(function, x)]

    def attempt(some, *, fallback, compares=values):
        options = {"target": target, "fallback": fallback}
        return _find_problem(
            function, some, compares, backend="graft", options=options, fullgraph=not fallback
        )

    certain = [x for x in calls if not any(x is each for each in drawing)]
    refusal = attempt(certain, fallback=False) if certain else None
    if drawing and not refusal:
        # Kernels draw other numbers than eager. With the fallback they must be eager's.
        refusal = attempt(drawing, fallback=False, compares=False) or attempt(
            drawing, fallback=True
        )
    if refusal is None:
        return Verdict(COMPILED)
    if not isinstance(refusal, AssertionError) and attempt(calls, fallback=True) is None:
        return Verdict(FELL_BACK, summarize(refusal))
    fair = [x for x in calls if not _find_problem(function, [x], values, backend="aot_eager")]
    if len(fair) == len(calls):
        return Verdict(WRONG, summarize(attempt(calls, fallback=True) or refusal))
    verdict = judge(function, fair, target, values=values) if fair else None
    return verdict if verdict and verdict.kind == WRONG else Verdict(UNTRACEABLE)
