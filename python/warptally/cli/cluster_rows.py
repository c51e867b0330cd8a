"""The rows that `warptally kmeans` clusters, in its metric's form, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import warptally as wt
from warptally.cli.formats import open_table
from warptally.cli.initial_centers import read_centers
from warptally.cli.selection import Selection, select
from warptally.cli.sequence_table import COLUMN_NAME, Alphabet, SequenceTable
from warptally.cli.table import ReadOptions, Table
from warptally.cli.terminal import counted

Rows = NDArray[Any]


@dataclass(frozen=True)
class Request:
    k: int
    columns: str | None
    weights: str | None
    metric: str | None
    standardize: bool
    symbol_width: int | None
    init_file: Path | None


@dataclass(frozen=True)
class Problem:
    selection: Selection
    metric: str
    rows: Rows
    start: Rows | None
    restore: Callable[[Rows], Rows] = np.asarray  # centres, to the file's own terms

    @property
    def work(self) -> int:
        """For each centre, in Euclidean columns. A CPU compares 32 bits or codes as quickly."""
        if self.metric in ("euclidean", "cosine"):
            return self.rows.size
        return self.rows.nbytes // 4 if self._is_packed else self.rows.size // 32

    def spread(self, rows: Rows) -> Rows:
        """Points whose Euclidean distances follow the metric's."""
        if self.metric == "cosine":
            return np.asarray(rows / np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True))
        if self.metric == "categorical":
            is_code = rows[..., None] == np.flatnonzero(wt.bincount(self.rows[:100_000].ravel()))
            return np.reshape(is_code, (len(rows), -1))
        if self._is_packed:
            return np.unpackbits(np.ascontiguousarray(rows).view(np.uint8), axis=1)
        return rows

    @property
    def _is_packed(self) -> bool:
        return self.metric == "hamming" and self.rows.dtype != bool


def prepare(table: Table, request: Request) -> Problem:
    problem = (
        _sequences(table, request) if isinstance(table, SequenceTable) else _numbers(table, request)
    )
    if request.k > len(problem.rows):
        raise ValueError(
            f"-k {request.k} is more than the {counted(len(problem.rows), 'usable row')}"
        )
    if problem.start is not None and len(problem.start) != request.k:
        found = counted(len(problem.start), "row")
        raise ValueError(f"--init {request.init_file} has {found}, but -k is {request.k}")
    return problem


def _numbers(table: Table, request: Request) -> Problem:
    if request.symbol_width:
        raise ValueError(f"--symbol-width is for sequences, and {table.name} holds none")
    metric = request.metric or "euclidean"
    if request.standardize and metric != "euclidean":
        raise ValueError(f"--standardize is for the euclidean metric, not {metric}")
    selection = select(table, request.columns, request.weights)
    start = read_centers(request.init_file, selection.column_names) if request.init_file else None
    if request.standardize:
        return _standardized(selection, start)
    if metric == "euclidean":
        return Problem(selection, metric, selection.values, start)

    def place(row: int) -> str:
        return table.place(int(selection.table_rows(np.array([row]))[0]))

    if metric == "cosine":
        has_direction = selection.values.any(axis=1)
        if not has_direction.all():
            row = int(has_direction.argmin())
            raise ValueError(f"{place(row)}: the cosine metric cannot take a row of zeros")
        return Problem(selection, metric, selection.values, start)

    # Packed bits and bools are as the library takes them. Other numbers are one symbol each.
    kind = selection.values.dtype
    if metric == "categorical" or kind.kind not in "bu":
        kind = np.dtype(bool if metric == "hamming" else np.uint8)
    rows = _symbols(selection.values, metric, place, kind)
    if start is not None:
        start = _symbols(start, metric, lambda row: f"--init {request.init_file}, row {row}", kind)
    return Problem(
        selection, metric, rows, start, lambda centers: centers + np.uint8(0)
    )  # no bools


def _symbols(values: Rows, metric: str, place: Callable[[int], str], kind: np.dtype[Any]) -> Rows:
    if values.dtype == kind:
        return values
    most = 1 if kind.kind == "b" else np.iinfo(kind).max
    is_bad = ~((values >= 0) & (values < most + 1) & (values == np.floor(values)))
    if is_bad.any():
        row, column = divmod(int(is_bad.argmax()), values.shape[1])
        raise ValueError(
            f"{place(row)}: the {metric} metric takes whole numbers from 0 to {most}, "
            f"not {values[row, column]:g}"
        )
    return values.astype(kind)


def _standardized(selection: Selection, start: Rows | None) -> Problem:
    """A column of one value stays at zero."""
    values, weights = selection.values, selection.weights
    if weights is not None and not weights.any():
        raise ValueError("the weights are all zero")
    mean = wt.average(values, 0, weights, dtype=np.float64)
    with np.errstate(all="ignore"):  # the library names any row that is not finite
        scores = values - mean
        # In units of the greatest, so that no square overflows.
        deviation = np.where(scores.any(0), np.abs(scores).max(0), 1)
        deviation *= np.sqrt(wt.average(np.square(scores / deviation), 0, weights))
        deviation[deviation == 0] = 1
        scores = np.where(np.isfinite(mean), scores / deviation, values)
    first = None if start is None else (start - mean) / deviation
    return Problem(
        selection, "euclidean", scores, first, lambda centers: centers * deviation + mean
    )


def _sequences(table: SequenceTable, request: Request) -> Problem:
    if request.columns or request.weights or request.standardize:
        raise ValueError(
            f"{table.name} holds sequences, which take no --columns, --weights or --standardize"
        )
    characters = [table.characters()]
    if request.init_file:
        with open_table(request.init_file, ReadOptions(), any_letters=True) as centers:
            if not isinstance(centers, SequenceTable):
                raise ValueError(f"--init {centers.name} must hold sequences, as {table.name} does")
            characters.append(centers.characters())
        if characters[1].shape[1] != characters[0].shape[1]:
            raise ValueError(
                f"--init {centers.name} has sequences of another length than {table.name}"
            )
    width = request.symbol_width or 1
    are_bits = width == 1 and all(np.all(c >> 1 == ord("0") >> 1) for c in characters)
    metric = request.metric or (
        "hamming" if are_bits and not request.symbol_width else "categorical"
    )
    if metric != "categorical" and not (metric == "hamming" and are_bits):
        raise ValueError(f"--metric {metric} cannot be used on these sequences; use categorical")
    alphabet = Alphabet(characters, width)
    rows, *start = (
        alphabet.encode(c).view(bool if metric == "hamming" else np.uint8) for c in characters
    )
    selection = Selection([COLUMN_NAME], rows, None, np.ones(len(rows), bool))
    return Problem(
        selection,
        metric,
        rows,
        next(iter(start), None),
        lambda centers: np.array(alphabet.decode(centers)),
    )
