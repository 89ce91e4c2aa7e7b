"""Pipelines of the user's, between the stages. docs/extending.md runs a plug-in."""

import pytest
import torch
from agreement import check

import graft

X = torch.ones(4)


def test_passes_run_at_every_point(target):
    points = ["imported", "legalized", "prepared", "fused", "scheduled", "planned"]
    check(lambda x: x.sin() * 1, X, target=target, passes=dict.fromkeys(points, "canonicalize,cse"))


def test_the_cache_tells_pipelines_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    graph = graft.trace(lambda x: -x, (X,))
    for passes in {}, {"prepared": "cse"}, {"fused": "cse"}, {"prepared": "cse"}:
        graft.compile(graph, passes=passes)
    assert len(list(tmp_path.glob("programs/llvmcache-*"))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"passes": {"lowered": "cse"}}, "'lowered' is no point .* imported, legalized"),
        ({"passes": {"fused": "no-such"}}, "passes for 'fused': 'no-such' does not refer to"),
        ({"passes": {"fused": "cse("}}, "passes for 'fused': .*parenthes"),
        ({"passes": ["cse"]}, "must be a dict"),
        ({"plugins": "library.so"}, "must be a list of paths"),
        ({"plugins": ["missing.so"]}, "missing.so"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(graft.GraftError, match=message):
        graft.compile(lambda x: -x, (X,), **options)
