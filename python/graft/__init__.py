"""Graft compiles PyTorch programs through MLIR to CUDA and to the CPU."""

from graft._api import compile, load, trace
from graft._capture._graph import Graph
from graft._compare import compare
from graft._generation._generator import Generator
from graft._program._program import Program
from graft._reports._recording import record
from graft._runtime._delegates import Delegate, NativeDelegate
from graft._support._errors import GraftError

__all__ = [
    "Delegate",
    "Generator",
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
