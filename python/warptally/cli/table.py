"""What the commands need from a file of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warptally.cli.terminal import notice

Result = TypeVar("Result")


@dataclass(frozen=True)
class ReadOptions:
    """How a text table is written. `None` leaves it to be worked out from the file."""

    decimal: str | None = None
    thousands: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    header: bool | None = None


class Form(IntEnum):
    """What numbers in text become."""

    FLOATS = auto()
    NATURAL = auto()  # int64 if they are whole, or else float64
    AS_WRITTEN = auto()  # integers and a scale if the column fits 18 digits, or else NATURAL


@dataclass(frozen=True)
class Numbers:
    """A column's numbers are values / 10**scale. A missing one has the value 0."""

    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    scale: int = 0


@dataclass(frozen=True)
class Batch:
    size: int
    numbers: list[Numbers]
    keys: list[Any]  # Arrow's arrays, or what it makes them from
    blank: NDArray[np.bool_] | None = None  # if there are keys: the rows with no cell at all


class Table(ABC):
    """Rows and columns, both counted from 0."""

    name: str
    column_names: list[str]
    has_header = False

    @abstractmethod
    def numeric_columns(self) -> list[int]: ...

    @abstractmethod
    def batches(self, numeric: Sequence[int], keys: Sequence[int], form: Form) -> Iterator[Batch]:
        """Reads these columns, from the first row each time."""

    @abstractmethod
    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        """Every cell of these rows, as text."""

    def names_of(self, columns: Sequence[int]) -> list[str]:
        return [self.column_names[column] for column in columns]

    def every_row_has_a_gap(self) -> ValueError:
        return ValueError(f"every row of {self.name} has a missing cell")

    def place(self, row: int) -> str:
        """Where a user finds this row, such as "a.csv, line 7"."""
        return f"{self.name}, row {row}"

    def key_values(self, column: int, distinct: Any) -> list[Any]:
        """What an Arrow array of a column's distinct cells stands for. None is a missing number."""
        return list(distinct.to_pylist())

    def matrix(self, columns: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """These columns whole, and a mask of their missing cells if there are any."""
        values, missing = [], []
        for batch in self.batches(columns, [], Form.FLOATS):
            none = np.zeros(batch.size, bool)
            values.append(np.column_stack([column.values for column in batch.numbers]))
            missing.append(
                np.column_stack([none if c.missing is None else c.missing for c in batch.numbers])
            )
        mask = np.concatenate(missing)
        return np.concatenate(values), mask if mask.any() else None

    def settled(self, job: Callable[[], Result]) -> Result:
        """Runs a job that reads the table.

        To read a long file once, a table may judge its columns by the first rows. If that leads to
        an error, or later rows prove it wrong, the job runs again.
        """
        while True:
            try:
                result = job()
            except ValueError:
                if not self._learn_more():
                    raise
            else:
                for remark in self._remarks():
                    notice(f"{self.name}: {remark}")
                return result

    def _learn_more(self) -> bool:
        """Returns whether another run might end differently."""
        return False

    def _remarks(self) -> list[str]:
        """What the last reading left out, or kept in doubt."""
        return []


def any_of(*masks: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    """Their union, where None stands for an empty mask."""
    given = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(given) if given else None


def unnamed_column(index: int) -> str:
    return f"column {index + 1}"
