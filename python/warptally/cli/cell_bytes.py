"""Looks at the bytes of a column's cells all at once, which is far quicker than cell by cell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class CellBytes:
    """Of an Arrow array of strings."""

    def __init__(self, cells: Any) -> None:
        _, offsets, data = cells.buffers()
        bounds = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
        self.all = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        self.lengths = np.diff(bounds)
        self._starts = np.subtract(bounds[:-1], bounds[0], dtype=np.intp)

    def at(self, position: int) -> NDArray[np.uint8]:
        """Each cell's byte there, or 0 if it is too short."""
        if position >= len(self.all):
            return np.zeros(len(self.lengths), np.uint8)
        found = self.all[position:].take(self._starts, mode="clip")
        return np.asarray(found * (self.lengths > position))

    def as_integers(self) -> NDArray[np.uint64] | None:
        """If the cells are short enough: one for each, of its bytes and its length."""
        if self.lengths.max(initial=0) >= 8:
            return None
        padded = np.concatenate([self.all, np.zeros(8, np.uint8)])
        words = np.ndarray(len(self.all) + 1, "<u8", padded, strides=1)[self._starts]
        lengths = self.lengths.astype(np.uint64)
        return np.asarray(words << (64 - 8 * lengths) | lengths)

    def cells_with(self, is_marked: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The cell of each marked byte."""
        return np.searchsorted(self._starts, np.flatnonzero(is_marked), "right") - 1
