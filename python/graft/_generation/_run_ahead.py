"""Queues several steps of every lane on the GPU, and only then reads their tokens."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from graft._generation._choice import Recipe, take_random
from graft._generation._lanes import Lanes
from graft._generation._sampler import RING


class RunAhead:
    """Serves one call of `generate`, whose lanes have read the prompts. Those are on the CPU."""

    def __init__(self, lanes: Lanes, recipe: Recipe, prompts: torch.Tensor) -> None:
        self._read, self._bans = lanes.read, recipe.bans
        self._rows, self._first = prompts.shape
        # That of the sequences, with all the tokens that are queued.
        self._length = self._first
        self._lanes = lanes.get_busy()
        self._steppers = [lanes.get_stepper(lane) for lane in self._lanes]
        # The slot of each lane's first new token, and the last column that it has given.
        self._slots = [lane.count_held() for lane in self._lanes]
        self._last: list[list[int]] = [[] for _ in self._lanes]
        self._size = size = len(self._steppers[0].ring)

        random = torch.zeros(self._rows, 3, dtype=torch.int64, device="cpu")
        if recipe.samples:
            random[:, :2] = take_random() + random.new_tensor([0, 1])
            random[:, 2] = torch.arange(self._rows, device="cpu")
        for number, lane in enumerate(self._lanes):
            rows = slice(number * size, (number + 1) * size)
            ids, streams = lane.fill_rows(prompts[rows]), lane.fill_rows(random[rows])
            self._steppers[number].begin(recipe, ids, streams, self._slots[number])

    def _queue(self, number: int) -> None:
        stepper, prediction = self._steppers[number], self._lanes[number].prediction
        if self._bans:
            stepper.ban(self._bans.get_mask(self._length, prediction[1]))
        if self._length == self._first:
            stepper.choose(*prediction)
        else:
            stepper.step()

    def wait(self) -> list[list[int]]:
        """Finish all that is queued, and return the ring of every row."""
        rings = [stepper.ring for stepper in self._steppers]
        found: list[list[int]] = self._read(torch.cat(rings) if rings[1:] else rings[0])
        return found

    def take(self, count: int, is_wanted: Sequence[bool]) -> list[list[int]]:
        """Return up to `count` more columns of tokens. A lane with no wanted row stands still."""
        size, made = self._size, self._length - self._first
        steps = range(made, made + min(count, RING))
        moving = [x for x in range(len(self._lanes)) if any(is_wanted[x * size : (x + 1) * size])]
        for _ in steps:
            for number in moving:
                self._queue(number)
            self._length += 1
        rings, columns = self.wait(), []
        for step in steps:
            for number in moving:
                if step:
                    self._lanes[number].note(self._last[number])
                place, own = (self._slots[number] + step) % RING, rings[number * size :][:size]
                self._last[number] = [ring[place] for ring in own]
            columns.append([token for column in self._last for token in column][: self._rows])
        return columns
