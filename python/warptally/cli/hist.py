"""`warptally hist`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

import warptally as wt
from warptally.cli import options
from warptally.cli.display import aligned, in_full, print_heat_map, print_table
from warptally.cli.exact_totals import GrowingTotals
from warptally.cli.report import NamedColumns, Report
from warptally.cli.run import Run, Where
from warptally.cli.selection import Choice
from warptally.cli.table import Form, Numbers, Table, any_of
from warptally.cli.terminal import counted, notice, quoted

EXAMPLE = "warptally hist places.csv --columns longitude,latitude --bins 100 --plot map.png"
MOST_BINS = 1 << 24
Span = tuple[float, float]
Arrays = list[NDArray[Any]]


def hist(
    run: Run,
    file: options.File,
    columns: Annotated[
        str | None,
        Option(
            metavar="A[,B]", help="Names, or positions from 1. By default, the numeric columns."
        ),
    ] = None,
    bins: Annotated[int, Option(metavar="N", min=1, help="Even bins for each column.")] = 10,
    spans: Annotated[
        list[Span] | None,
        Option(
            "--range",
            metavar="LO HI",
            help="The outer edges: once, or once for each column. By default, the data's.",
        ),
    ] = None,
    weights: options.Weights = None,
) -> None:
    """Count the rows in even bins of one column, or of two."""
    for low, high in spans or []:
        if not (low < high and math.isfinite(high - low)):
            raise ValueError(f"--range {low:g} {high:g} must be finite, with LO below HI")
    run.check_outputs(file)
    where = run.where()
    with run.open(file) as table:
        choice = Choice(table, columns, weights)
        found = table.settled(lambda: _fill(table, choice, bins, spans or [], where))
    choice.announce()
    if found.skipped_rows:
        notice(f"skipped {counted(found.skipped_rows, 'row')} for a missing cell")
    if found.rows_outside:
        notice(f"left out {counted(found.rows_outside, 'row')} outside the range")
    run.deliver(found, where)


@dataclass(frozen=True)
class _Histogram(Report):
    edges: Arrays
    counts: NDArray[Any]
    unit: str
    rows_outside: int

    def results(self) -> dict[str, Any]:
        edges = [one.tolist() for one in self.edges]
        return {"edges": edges if len(edges) == 2 else edges[0], "counts": self.counts.tolist()}

    def table(self) -> NamedColumns:
        places = np.indices(self.counts.shape).reshape(len(self.edges), -1)
        bounds = [
            (f"{name} {side}", edges[place + offset].tolist())
            for name, edges, place in zip(self.columns, self.edges, places, strict=True)
            for offset, side in enumerate(["from", "to"])
        ]
        return [*bounds, (self.unit, self.counts.ravel().tolist())]

    def show(self) -> None:
        if len(self.edges) == 2:
            print_heat_map(self.columns, self.edges, self.counts)
        else:
            edges, counts = aligned(self.edges[0].tolist()), self.counts.tolist()
            bounds = [(f"{self.columns[0]} from", edges[:-1]), ("to", edges[1:])]
            print_table(bounds, [], [(self.unit, in_full(counts))], counts)
        inside = self.rows - self.rows_outside
        print(f"\n{counted(inside, 'row')} in {counted(self.counts.size, 'bin')}")

    def draw(self, figure: Any) -> None:
        from warptally.cli import plots

        plots.histogram(figure, self.columns, self.edges, self.counts, self.unit)


def _fill(table: Table, choice: Choice, bins: int, spans: list[Span], where: Where) -> _Histogram:
    """Without a range, it reads the table twice. The edges are always float64."""
    columns = choice.columns(most=2)
    if len(spans) > len(columns):
        raise ValueError(f"--range is given more often than the {counted(len(columns), 'column')}")
    if (size := bins ** len(columns)) > MOST_BINS:
        raise ValueError(f"--bins {bins} makes {size:,} bins, and the most is {MOST_BINS:,}")
    spans = (spans * len(columns))[: len(columns)] or _extremes(table, columns, choice.weight)
    edges = [wt.histogram(np.zeros(0), bins, span)[1] for span in spans]
    counts, totals = np.zeros([bins] * len(columns), np.int64), GrowingTotals(where)
    rows = skipped_rows = 0
    for arrays, num_skipped in _complete_rows(table, columns + choice.weight):
        samples = arrays[: len(columns)]
        counts += wt.histogramdd(samples, edges, dtype=np.int64, **where)[0]
        if choice.weight:
            inside, places = _places(samples, edges)
            totals.add(places, size, Numbers(arrays[-1][inside]))
        rows, skipped_rows = rows + len(arrays[0]), skipped_rows + num_skipped
    outside = rows - int(counts.sum())
    if choice.weight:
        counts = np.array(totals.result(size).rounded(), object).reshape(counts.shape)
    names = table.names_of(columns)
    return _Histogram(rows, skipped_rows, names, edges, counts, choice.unit, outside)


def _complete_rows(table: Table, columns: list[int]) -> Iterator[tuple[Arrays, int]]:
    """Each batch's rows that have no missing cell, and how many do."""
    for batch in table.batches(columns, [], Form.NATURAL):
        arrays = [numbers.values for numbers in batch.numbers]
        arrays = [array.view(np.uint8) if array.dtype == bool else array for array in arrays]
        if (has_gap := any_of(*(numbers.missing for numbers in batch.numbers))) is not None:
            arrays = [array[~has_gap] for array in arrays]
        yield arrays, batch.size - len(arrays[0])


def _extremes(table: Table, columns: list[int], weight: list[int]) -> list[Span]:
    ends: list[list[float]] = [[] for _ in columns]
    for arrays, _ in _complete_rows(table, columns + weight):
        for found, array in zip(ends, arrays, strict=False):
            found += [array.min().item(), array.max().item()] if len(array) else []
    if not ends[0]:
        raise table.every_row_has_a_gap()
    for name, found in zip(table.names_of(columns), ends, strict=True):
        if not all(map(math.isfinite, found)):
            raise ValueError(f"{table.name}, column {quoted(name)} is not all finite; give --range")
    return [(_outwards(min(found), -1), _outwards(max(found), 1)) for found in ends]


def _outwards(end: float, side: int) -> float:
    """A long integer may have no float of its own, and must still be inside the edges."""
    nearest = float(end)
    return math.nextafter(nearest, side * math.inf) if side * nearest < side * end else nearest


def _places(samples: Arrays, edges: Arrays) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which rows are in a bin, and which bin each of those is in."""
    pairs = list(zip(samples, edges, strict=True))
    inside = np.logical_and.reduce([(ends[0] <= x) & (x <= ends[-1]) for x, ends in pairs])
    along = [np.searchsorted(ends[1:-1], x[inside], "right") for x, ends in pairs]
    return inside, np.ravel_multi_index(along, [len(ends) - 1 for ends in edges])
