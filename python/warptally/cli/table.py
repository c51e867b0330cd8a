"""What the commands need from a file of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray


@dataclass(frozen=True)
class ReadOptions:
    """How a text table is written. `None` leaves it to be worked out from the file."""

    decimal: str | None = None
    thousands: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    header: bool | None = None


class Table(Protocol):
    """Rows and columns, both counted from 0."""

    name: str
    column_names: list[str]
    has_header: bool

    def numeric_columns(self) -> list[int]: ...

    def numbers(self, columns: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """These columns as a matrix, and a mask of its missing cells if there are any."""

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        """Every cell of these rows, as text."""

    def place(self, row: int) -> str:
        """Where a user finds this row, such as "a.csv, line 7"."""


def unnamed_column(index: int) -> str:
    return f"column {index + 1}"
