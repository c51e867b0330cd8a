"""The columns that `--columns` and `--weights` name, and the rows that have them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warptally.cli.table import Table
from warptally.cli.terminal import counted, listed, notice, quoted


@dataclass(frozen=True)
class Selection:
    column_names: list[str]
    values: NDArray[Any]
    weights: NDArray[Any] | None
    used: NDArray[np.bool_]  # for each row of the table, whether it is in `values`

    @property
    def skipped_rows(self) -> int:
        return len(self.used) - len(self.values)

    def table_rows(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Indices into `values` as rows of the table; -1 stays -1."""
        return np.where(indices < 0, -1, np.flatnonzero(self.used)[indices])


def select(table: Table, columns: str | None, weights: str | None) -> Selection:
    weight_column = [] if weights is None else [_find_column(table, weights)]
    chosen = (
        _default_columns(table, weight_column) if columns is None else _find_columns(table, columns)
    )
    values, missing = table.numbers(chosen + weight_column)
    used = np.ones(len(values), bool) if missing is None else np.asarray(~missing.any(axis=1))
    if weight_column and (negative := np.flatnonzero(values[:, -1] < 0)).size:
        row = int(negative[0])
        raise ValueError(f"{table.place(row)}: the weight {values[row, -1]} is negative")
    if missing is not None:
        gaps = np.array(chosen + weight_column)[missing.any(axis=0)]
        where = listed([table.column_names[column] for column in gaps])
        if not used.any():
            raise ValueError(f"every row of {table.name} has a missing cell, in {where}")
        values = values[used]
        notice(
            f"skipped {counted(len(used) - len(values), 'row')} for "
            f"{counted(int(missing.sum()), 'missing cell')} in {where}"
        )
    names = [table.column_names[column] for column in chosen]
    return Selection(
        names, values[:, : len(chosen)], values[:, -1] if weight_column else None, used
    )


def _default_columns(table: Table, excluded: list[int]) -> list[int]:
    names = table.column_names
    chosen = [column for column in table.numeric_columns() if column not in excluded]
    if not chosen:
        raise ValueError(
            f"{table.name} has no numeric column to use among {listed(names)}; "
            "if its cells are split wrongly, give --delimiter"
        )
    others = [names[column] for column in sorted({*range(len(names))} - {*chosen, *excluded})]
    left_out = f"; not numeric: {listed(others)}" if others else ""
    if table.has_header or others:
        notice(f"using {listed([names[column] for column in chosen])}{left_out}")
    else:
        notice(f"using {counted(len(chosen), 'column')}")
    return chosen


def _find_columns(table: Table, wanted: str) -> list[int]:
    parts = [wanted] if wanted in table.column_names else wanted.split(",")
    columns = [_find_column(table, part) for part in parts]
    if len(set(columns)) < len(columns):
        raise ValueError(f"--columns {wanted} names a column twice")
    return columns


def _find_column(table: Table, wanted: str) -> int:
    """By exact name, else by name in any case, else by position from 1."""
    names, wanted = table.column_names, wanted.strip()
    position = int(wanted) - 1 if wanted.isdecimal() and 0 < int(wanted) <= len(names) else None
    matches = [i for i, name in enumerate(names) if name == wanted] or [
        i for i, name in enumerate(names) if name.casefold() == wanted.casefold()
    ]
    if len(matches) > 1:
        positions = " or ".join(str(i + 1) for i in matches)
        raise ValueError(f"{quoted(wanted)} names several columns; give its position, {positions}")
    if matches:
        if position not in (None, matches[0]):
            notice(f"{wanted} is taken as the name of column {matches[0] + 1}, not as a position")
        return matches[0]
    if position is None:
        raise ValueError(f"{table.name} has no column {quoted(wanted)}; it has {listed(names)}")
    return position
