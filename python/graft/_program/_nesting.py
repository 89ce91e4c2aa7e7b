"""How a value is nested, in a form that reads well as an attribute.

A leaf is None. A container has its `type`, its `children`, and its `keys` or another `context`.
"""

from __future__ import annotations

import contextlib
import json
from typing import Any

from graft._support import _torch

_PROTOCOL = 1
_NO_CONTEXT = "null"


def _describe_context(context: Any) -> dict[str, Any]:
    if context == _NO_CONTEXT:
        return {}
    with contextlib.suppress(TypeError, ValueError):
        keys = json.loads(context)
        if isinstance(keys, list) and all(type(x) is str and x.isprintable() for x in keys):
            return {"keys": keys}
    return {"context": json.dumps(context)}


def _shorten(node: dict[str, Any]) -> dict[str, Any] | None:
    if node["type"] is None:
        return None
    children = [_shorten(each) for each in node["children_spec"]]
    return {"type": node["type"], **_describe_context(node["context"]), "children": children}


def _expand(node: dict[str, Any] | None) -> dict[str, Any]:
    if node is None:
        return {"type": None, "context": None, "children_spec": []}
    context = json.loads(node["context"]) if "context" in node else json.dumps(node.get("keys"))
    children = [_expand(each) for each in node["children"]]
    return {"type": node["type"], "context": context, "children_spec": children}


def describe(structure: _torch.Structure) -> dict[str, Any] | None:
    """Return the stored form."""
    return _shorten(json.loads(_torch.dump_structure(structure))[1])


def read(described: dict[str, Any] | None) -> _torch.Structure:
    """Undo `describe`."""
    return _torch.load_structure(json.dumps([_PROTOCOL, _expand(described)]))
