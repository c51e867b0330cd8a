"""A NumPy array as a table."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from warptally.cli.table import unnamed_column


class ArrayTable:
    has_header = False

    def __init__(self, name: str, array: NDArray[Any]) -> None:
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} holds {array.dtype}, not real numbers")
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(f"{name} has shape {array.shape}, not rows of numbers")
        self.name = name
        self._array = array.reshape(len(array), -1)
        self.column_names = [unnamed_column(i) for i in range(self._array.shape[1])]

    def numeric_columns(self) -> list[int]:
        return list(range(len(self.column_names)))

    def numbers(self, columns: Sequence[int]) -> tuple[NDArray[Any], None]:
        # A slice keeps a memory-mapped array on disk; a list of columns copies them.
        first, stop = columns[0], columns[-1] + 1
        adjacent = list(columns) == list(range(first, stop))
        return self._array[:, first:stop] if adjacent else self._array[:, columns], None

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        return [list(map(str, self._array[row].tolist())) for row in rows]

    def place(self, row: int) -> str:
        return f"{self.name}, row {row}"
