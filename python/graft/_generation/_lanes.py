"""Feeds sequences to the model's program, and remembers what its cache holds."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from graft._generation._compiled import Compiled, Layout
from graft._generation._stepper import Stepper
from graft._program._program import Program
from graft._program._recorder import Recorder
from graft._support._errors import GraftError

# A column with the best next token of each row, and the logits.
Prediction = tuple[torch.Tensor, torch.Tensor]
PADDING = -1


def _count_shared(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _count_padding(ids: torch.Tensor) -> int:
    """Count the first columns in which no row has a token."""
    return int((ids != PADDING).any(0).int().argmax())


class _Lane:
    """One cache, of `batch_size` rows. Given fewer, it repeats the last."""

    def __init__(self, program: Program, layout: Layout) -> None:
        self.entries = {name: program[name] for name in program}
        self.stepper: Stepper | None = None
        # What follows the last prompt, for all the rows.
        self.prediction: Prediction
        self._layout = layout
        # NumPy writes it in a fraction of PyTorch's time.
        self._slot = np.zeros((), np.int64)
        self._start = torch.from_numpy(self._slot)
        # The tokens in each slot. A call that fails must leave no claim to what it overwrites.
        self._held: list[list[int]] = []
        self._source: torch.Tensor | None = None

    def count_held(self) -> int:
        return len(self._held)

    def note(self, column: list[int]) -> None:
        """Learn what the stepper has put in the next slot."""
        self._held.append(column)

    def fill_rows(self, given: torch.Tensor) -> torch.Tensor:
        spare = self._layout.batch_size - given.shape[0]
        return torch.cat([given, *[given[-1:]] * spare]) if spare else given

    def _check(self) -> None:
        """A GPU would leave a bad token for a later call to report."""
        held, self._held = self._held, []
        self.entries["decode"].check()
        self._held = held

    def encode(self, source: torch.Tensor) -> None:
        if not source.is_floating_point():
            length = source.shape[1] - _count_padding(source.flip(1))
            # The program takes no fewer than two.
            source = torch.nn.functional.pad(source, (0, 1), value=PADDING)[:, : max(length, 2)]
        source = self.fill_rows(source)
        if self._source is None or not torch.equal(source, self._source):
            self._source, self._held = None, []
            self.entries["encode"](source)
            if not source.is_floating_point():
                self._check()
            self._source = source.clone()

    def _run(self, ids: torch.Tensor, columns: list[list[int]]) -> Prediction:
        self._slot[()] = len(self._held)
        entry = self.entries["prefill" if len(columns) > 1 else "decode"]
        # A call that fails may have changed a recurrent state.
        held, self._held = self._held, [] if self._layout.is_recurrent else self._held
        prediction: Prediction = entry(ids, self._start)
        held += columns
        self._held = held
        return prediction

    def append(self, tokens: torch.Tensor, column: list[int]) -> Prediction:
        rows = len(column)
        if rows == self._layout.batch_size:
            return self._run(tokens, [column])
        spare = column[-1:] * (self._layout.batch_size - rows)
        best, logits = self._run(self.fill_rows(tokens), [column + spare])
        return best[:rows], logits[:rows]

    def begin(self, ids: torch.Tensor) -> Prediction:
        rows, ids = len(ids), self.fill_rows(ids)
        columns, chunk = ids.T.tolist(), self._layout.chunk
        # The last token always runs, since its logits are not kept.
        shared = _count_shared(self._held, columns[:-1])
        # A stepper that was interrupted has run further than it has said.
        if self._layout.is_recurrent and (shared < len(self._held) or self.stepper):
            shared = 0
        del self._held[shared:]
        for first in range(shared, len(columns), chunk):
            best, logits = self._run(ids[:, first : first + chunk], columns[first : first + chunk])
            if max(map(max, self._held[first:])) >= logits.shape[1]:
                self._check()
        self.prediction = best, logits
        return best[:rows], logits[:rows]


class Lanes:
    """As many caches as a batch needs, over one copy of the weights."""

    def __init__(self, compiled: Compiled, *, drops_padding: bool) -> None:
        self._program, self._layout = compiled.model, compiled.layout
        # Only a GPU's sampler has these entry points, and not in a folder of an earlier release.
        self.can_run_ahead = "advance" in set(compiled.sampler)
        # Generators share a sampler, but all its recordings would use the same scratch memory.
        self._sampler = compiled.sampler.clone() if self.can_run_ahead else compiled.sampler
        self._drops_padding = drops_padding
        self._lanes = [_Lane(self._program, self._layout)]
        self._predictions: list[Prediction] = []

    @functools.cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self._program)

    def read(self, tensor: torch.Tensor) -> Any:
        """Return the elements of a result as `tolist` does, which on a GPU is a wait."""
        is_on_gpu = self._layout.target != "cpu" and tensor.device.type == self._layout.device.type
        return self._recorder.read(tensor) if is_on_gpu else tensor.tolist()

    def get_busy(self) -> list[_Lane]:
        """Return the lanes that have the last batch, in the order of its rows."""
        return list(self._lanes)

    def get_stepper(self, lane: _Lane) -> Stepper:
        """Return what extends the sequences of a lane without the host."""
        if lane.stepper is None:
            decode, logits = lane.entries["decode"], lane.prediction[1]
            lane.stepper = Stepper(decode, self._sampler, self._recorder, logits)
        return lane.stepper

    def _check_lengths(self, ids: torch.Tensor, source: torch.Tensor | None) -> None:
        layout = self._layout
        if ids.shape[1] >= layout.max_length:
            raise GraftError(
                f"the prompt has {ids.shape[1]} tokens, which leaves no room for another: this "
                f"Generator's max_length is {layout.max_length}"
            )
        if source is not None and source.ndim == 2 and source.shape[1] > layout.max_source_length:
            raise GraftError(
                f"the encoder's input has {source.shape[1]} tokens, but this Generator's "
                f"max_length is {layout.max_source_length}"
            )

    def _join(self) -> Prediction:
        if len(self._predictions) == 1:
            return self._predictions[0]
        best, logits = zip(*self._predictions, strict=True)
        return torch.cat(best), torch.cat(logits)

    def begin(self, ids: torch.Tensor, source: torch.Tensor | None) -> Prediction:
        """Read prompts, but for any prefix that is still cached. `source` is for the encoder."""
        self._check_lengths(ids, source)
        size = self._layout.batch_size
        groups = torch.split(ids, size)
        del self._lanes[len(groups) :]
        self._lanes += [
            _Lane(self._program.clone(), self._layout) for _ in groups[len(self._lanes) :]
        ]
        self._predictions = []
        for number, (lane, group) in enumerate(zip(self._lanes, groups, strict=True)):
            if source is not None:
                lane.encode(source[number * size : (number + 1) * size])
            first = _count_padding(group) if self._drops_padding else 0
            self._predictions.append(lane.begin(group[:, first:]))
        return self._join()

    def advance(
        self, tokens: torch.Tensor, column: list[int], is_wanted: Sequence[bool]
    ) -> Prediction:
        """Append `tokens`, whose values are `column`. A lane with no wanted row stands still."""
        if len(self._lanes) == 1:
            return self._lanes[0].append(tokens, column)
        size = self._layout.batch_size
        for number, lane in enumerate(self._lanes):
            rows = slice(number * size, (number + 1) * size)
            if any(is_wanted[rows]):
                self._predictions[number] = lane.append(tokens[rows], column[rows])
        return self._join()
