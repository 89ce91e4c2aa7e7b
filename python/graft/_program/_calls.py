"""Matches a call's arguments with those that a program was traced with."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from graft._program import _nesting
from graft._runtime._executable import Signature
from graft._support import _torch
from graft._support._errors import GraftError
from graft._support._paths import Path

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def is_traceable(leaf: Any) -> bool:
    """Tell whether export can take a value as an input. Any other is fixed while tracing."""
    return isinstance(leaf, torch.Tensor | bool | int | float | str | None)


def describe_object(value: Any) -> str:
    """Return what a later call's module or other object must agree with."""
    if isinstance(value, nn.Module):
        return f"{value!r} in {'training' if value.training else 'evaluation'} mode"
    if inspect.isroutine(value) or inspect.isclass(value):
        return f"{getattr(value, '__module__', '')}.{value.__qualname__}"
    if repr(value) == object.__repr__(value):
        return f"{type(value).__qualname__}({getattr(value, '__dict__', '')})"
    return repr(value)


def get_positional_names(function: Callable[..., Any]) -> list[str]:
    """Return the names of the parameters that a caller may pass by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]


def name_arguments(
    positional: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a call's arguments by name. One past the named parameters is `argN`."""
    names = [*positional, *(f"arg{at}" for at in range(len(positional), len(args)))]
    named = dict(zip(names, args, strict=False))
    for name in kwargs:
        if name in named:
            raise GraftError(f"the argument '{name}' is given both by position and by name")
    return named | dict(kwargs)


def get_leaf_paths(named: dict[str, Any]) -> list[Path]:
    """Return the path of each leaf of named arguments."""
    paths = []
    for name, argument in named.items():
        for keys, _ in _torch.flatten_with_path(argument)[0]:
            path = Path(name)
            for key in keys:
                if hasattr(key, "name"):
                    path = path.attribute(key.name)
                else:
                    path = path.item(key.idx if hasattr(key, "idx") else key.key)  # type: ignore[attr-defined]
            paths.append(path)
    return paths


@dataclasses.dataclass(frozen=True)
class CallShape:
    """How the leaves of a call and of its results are nested, and which input each leaf is."""

    positional: list[str]
    arguments: dict[str, _torch.Structure]
    results: _torch.Structure
    # For each input of the program: None for state, or the number of a leaf and the state-dict
    # key of a tensor within it, which is empty for the leaf itself.
    sources: list[tuple[int, str] | None]
    # For each result that is a constant which varies by path: its position and its values. The
    # program gives the number of one.
    choices: list[tuple[int, list[Any]]] = dataclasses.field(default_factory=list)
    # The number of arguments, if each is a leaf that may be passed by position.
    _plain_count: int | None = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        names = name_arguments(self.positional, list(self.arguments), {})
        is_flat = all(each.is_leaf() for each in self.arguments.values())
        is_plain = is_flat and list(names) == list(self.arguments)
        object.__setattr__(self, "_plain_count", len(names) if is_plain else None)

    def to_json(self) -> str | None:
        """Return the stored form, or None if a container's class has no name to be stored by."""
        try:
            arguments = [[key, _nesting.describe(each)] for key, each in self.arguments.items()]
            results = _nesting.describe(self.results)
        except (NotImplementedError, TypeError):
            return None
        fields = {
            "positional": self.positional,
            "arguments": arguments,
            "results": results,
            "inputs": len(self.sources),
            "sources": [[at, *source] for at, source in enumerate(self.sources) if source],
        }
        return json.dumps(fields | ({"choices": json.dumps(self.choices)} if self.choices else {}))

    @classmethod
    def _read_version_1(cls, fields: dict[str, Any]) -> CallShape:
        """That has PyTorch's own text of each structure, and a source for every input."""
        arguments = {key: _torch.load_structure(s) for key, s in fields["arguments"].items()}
        results = _torch.load_structure(fields["results"])
        sources = [source and tuple(source) for source in fields["sources"]]
        return cls(fields["positional"], arguments, results, sources, fields["choices"])

    @classmethod
    def from_json(cls, text: str) -> CallShape:
        """Read the stored form."""
        try:
            fields = json.loads(text)
            if "inputs" not in fields:
                return cls._read_version_1(fields)
            arguments = {key: _nesting.read(each) for key, each in fields["arguments"]}
            given = {at: (leaf, key) for at, leaf, key in fields["sources"]}
            sources = [given.get(at) for at in range(fields["inputs"])]
            results, choices = _nesting.read(fields["results"]), fields.get("choices", "[]")
            return cls(fields["positional"], arguments, results, sources, json.loads(choices))
        except NotImplementedError as error:
            raise GraftError(
                "the program takes or gives a class that is not registered with PyTorch's pytree; "
                f"import the module that defines it before loading. {error}"
            ) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise GraftError(
                "the program's 'graft.frontend' is not what graft.trace writes; remove it from "
                "the IR for a call with flat arguments"
            ) from error

    @classmethod
    def from_signature(cls, signature: Signature) -> CallShape:
        """Return the flat call of a program that was compiled from IR written by hand."""
        names: list[str] = []
        sources: list[tuple[int, str] | None] = []
        for argument in signature.arguments:
            sources.append((len(names), "") if argument.origin == "argument" else None)
            names += argument.paths[:1] if argument.origin == "argument" else []
        count = sum(result.kind != "write" for result in signature.results)
        leaf = _torch.flatten(0)[1]
        results = leaf if count == 1 else _torch.flatten((0,) * count)[1]
        return cls(names, dict.fromkeys(names, leaf), results, sources)

    def flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Return the leaves of a call."""
        if not kwargs and len(args) == self._plain_count:
            return list(args)
        named = name_arguments(self.positional, args, kwargs)
        if named.keys() != self.arguments.keys():
            raise GraftError(
                f"the program takes the arguments ({', '.join(self.arguments)}), "
                f"but was given ({', '.join(named)})"
            )
        leaves = []
        for name, structure in self.arguments.items():
            if structure.is_leaf():
                leaves.append(named[name])
                continue
            try:
                leaves += structure.flatten_up_to(named[name])
            except (TypeError, ValueError) as error:
                raise GraftError(f"{name} is not nested as it was when traced: {error}") from None
        return leaves

    def unflatten(self, results: list[Any]) -> Any:
        """Return the results as the model nests them."""
        for position, values in self.choices:
            results[position] = values[int(results[position])]
        if self.results.is_leaf():
            return results[0]
        return self.results.unflatten(results[: self.results.num_leaves])
