"""Finds Graft's tools and libraries."""

from pathlib import Path

from graft._support._errors import GraftError


def find(relative: str) -> Path:
    """Return the path of something under `bin` or `lib`."""
    path = Path(__file__).parents[1] / "_native" / relative
    if not path.exists():
        raise GraftError(f"{path} is missing: run './dev setup' in Graft's source folder")
    return path
