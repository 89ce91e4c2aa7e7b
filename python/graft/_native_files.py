"""Finds Graft's tools and libraries."""

from pathlib import Path

from graft._errors import GraftError


def find(relative: str) -> Path:
    """Return the path of something under `bin` or `lib`."""
    path = Path(__file__).parent / "_native" / relative
    if not path.exists():
        raise GraftError(f"{path} is missing: run './dev setup' in Graft's source folder")
    return path
