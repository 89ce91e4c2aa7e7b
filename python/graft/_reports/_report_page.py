"""Draws a report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from html import escape
from typing import Any

_COLOURS = ("#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#e15759", "#76b7b2", "#9c755f")
# A module starts closed if opening it would show more rows than this.
_OPEN_ROWS = 48
_STYLE = """
body { font: 14px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 72em; color: #222 }
summary { cursor: pointer } summary:hover { background: #f2f2f2 }
details details, details table { margin-left: 1.4em }
.right { float: right } .dim { color: #666 }
.bar { display: inline-flex; width: 16em; height: .8em; margin-left: .8em; background: #eee }
.chip { color: #fff; border-radius: 3px; padding: 0 .4em; text-decoration: none;
        white-space: nowrap }
td, th { padding: 0 1em 0 0; text-align: left; vertical-align: top }
.numbers td:nth-child(n+3), .numbers th:nth-child(n+3) { text-align: right }
tr:target { background: #ffd }
"""


class _Page:
    def __init__(self, placement: dict[str, Any]) -> None:
        self._placement = placement
        self._children = collections.defaultdict(list)
        for module in placement["modules"]:
            self._children[module["parent"] if module["parent"] != module["path"] else None].append(
                module
            )
        places = dict.fromkeys(["graft", *(region["delegate"] for region in placement["regions"])])
        self._colours = {place: _COLOURS[at % len(_COLOURS)] for at, place in enumerate(places)}

    def _get_children(self, module: dict[str, Any]) -> list[dict[str, Any]]:
        return self._children[module["path"]] if module["path"] else []

    def _count(self, module: dict[str, Any]) -> collections.Counter[str]:
        counts = sum(map(self._count, self._get_children(module)), collections.Counter[str]())
        for op in module["ops"]:
            counts[op["place"]] += op["count"]
        return counts

    def _draw_chip(self, place: str, region: int | None = None) -> str:
        link, number = ("", "") if region is None else (f' href="#r{region}"', f" {region}")
        style = f"background:{self._colours[place]}"
        return f'<a class="chip" style="{style}"{link}>{escape(place)}{number}</a>'

    def _draw_module(self, module: dict[str, Any], rows: int) -> Iterator[str]:
        counts, children = self._count(module), self._get_children(module)
        bar = "".join(
            f'<span style="flex:{counts[place]};background:{colour}" '
            f'title="{escape(place)}: {counts[place]}"></span>'
            for place, colour in self._colours.items()
        )
        name = module["path"] or "outside any module"
        rest = name.removeprefix(module["parent"] or "")
        name = rest.removeprefix(".") if rest[:1] in (".", "[") else name
        yield f"<details{' open' if 0 < len(children) <= rows else ''}><summary>"
        yield f'<b>{escape(name)}</b> <span class="dim">{escape(module["class"])}</span>'
        yield f'<span class="right">{counts.total()} ops'
        yield f'<span class="bar">{bar}</span></span></summary>'
        for child in children:
            share = self._count(child).total() / max(counts.total(), 1)
            yield from self._draw_module(child, int((rows - len(children)) * share))
        yield "<table>"
        for op in module["ops"]:
            reasons = "; ".join(f"not {who}: {why}" for who, why in op["declined"].items())
            yield f"<tr><td>{escape(op['name'])}<td>&times;{op['count']}"
            yield f"<td>{self._draw_chip(op['place'], op['region'])}"
            yield f'<td class="dim">{escape(reasons)}'
        yield "</table></details>"

    def draw(self, target: str) -> Iterator[str]:
        yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>Graft report</title>'
        yield f"<style>{_STYLE}</style><h1>Graft report</h1><p>Compiled for {escape(target)}."
        for place in self._colours:
            owned = self._placement["bytes_owned"].get(place)
            yield f"<br>{self._draw_chip(place)}" + (f" owns {owned:,} bytes" if owned else "")
        yield "<h2>Modules</h2>"
        for root in self._children[None]:
            yield from self._draw_module(root, _OPEN_ROWS)
        yield '<h2>Regions, in the order in which they run</h2><table class="numbers">'
        yield "<tr><th>Region<th>Modules<th>Ops<th>Bytes owned<th>Bytes in<th>Bytes out"
        members = collections.defaultdict(list)
        for module in self._placement["modules"]:
            for number in {op["region"] for op in module["ops"]}:
                members[number].append(module["path"] or "")
        for number, region in enumerate(self._placement["regions"]):
            first, *others = members[number] or [""]
            yield f'<tr id="r{number}"><td>{self._draw_chip(region["delegate"], number)}'
            yield f"<td>{escape(first)}" + (
                f' <span class="dim">and {len(others)} more</span>' if others else ""
            )
            for key in ("ops", "bytes_owned", "bytes_in", "bytes_out"):
                yield f"<td>{region[key]:,}"
        yield "</table>"
        # Older files have no such list.
        if denied := self._placement.get("denied"):
            yield "<h2>State that the host keeps</h2><table>"
            for each in denied:
                delegate = self._placement["regions"][each["region"]]["delegate"]
                yield f"<tr><td>{self._draw_chip(delegate, each['region'])}"
                yield f'<td>{escape(each["path"])}<td class="dim">{escape(each["reason"])}'
            yield "</table>"
        yield "</html>\n"


def draw_page(target: str, placement: dict[str, Any]) -> str:
    """Return the page for the JSON of `graft-explain`."""
    return "".join(_Page(placement).draw(target))
