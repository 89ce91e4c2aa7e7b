"""Graft compiles PyTorch programs through MLIR to CUDA and to the CPU."""

from graft._api import compile, load, trace
from graft._compare import compare
from graft._delegates import Delegate, NativeDelegate
from graft._errors import GraftError
from graft._graph import Graph
from graft._program import Program
from graft._recording import record

__all__ = [
    "Delegate",
    "GraftError",
    "Graph",
    "NativeDelegate",
    "Program",
    "compare",
    "compile",
    "load",
    "record",
    "trace",
]
