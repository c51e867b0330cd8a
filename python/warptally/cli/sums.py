"""`warptally sum`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

from warptally.cli import options
from warptally.cli.display import aligned, in_full, key_cells, print_table
from warptally.cli.exact_totals import Exact, GrowingTotals, RowCounts
from warptally.cli.groups import Groups, Key
from warptally.cli.report import NamedColumns, Report
from warptally.cli.run import Run, Where
from warptally.cli.selection import Choice
from warptally.cli.table import Batch, Form, Numbers, Table, any_of
from warptally.cli.terminal import counted, listed, notice

EXAMPLE = "warptally sum orders.csv --columns price --weights units --by country"
MEASURES = ("sum", "mean", "weight")
MEAN_DECIMALS = 2  # even of a large mean, which would otherwise pass for a whole number


def total(
    run: Run,
    file: options.File,
    columns: options.Columns = None,
    weights: options.Weights = None,
    by: Annotated[
        str | None, Option(metavar="KEY[,KEY]", help="A total for each value of these columns.")
    ] = None,
) -> None:
    """Total columns exactly, with decimals as they are written."""
    run.check_outputs(file)
    where = run.where()
    with run.open(file) as table:
        choice = Choice(table, columns, weights, by)
        found = table.settled(lambda: _total(table, choice, where))
    choice.announce()
    if gappy := [name for name, gaps in zip(found.columns, found.gaps, strict=True) if gaps]:
        notice(f"left out {counted(sum(found.gaps), 'missing cell')} in {listed(gappy)}")
    if found.skipped_rows:
        reason = "no weight, or nothing to add" if weights else "nothing to add"
        notice(f"skipped {counted(found.skipped_rows, 'row')} with {reason}")
    run.deliver(found, where)


@dataclass(frozen=True)
class _Sums(Report):
    key_names: list[str]
    groups: list[Key]
    measures: list[dict[str, list[Any]]]  # for each column, each measure of each group
    is_weighted: bool
    gaps: list[int]  # in each column of the rows that are used

    def results(self) -> dict[str, Any]:
        by_group = {
            measure: list(map(list, zip(*(one[measure] for one in self.measures), strict=True)))
            for measure in MEASURES
        }
        if not self.key_names:
            return {measure: rows[0] for measure, rows in by_group.items()}
        return {"groups": [list(key) if len(key) > 1 else key[0] for key in self.groups]} | by_group

    def table(self) -> NamedColumns:
        return [*self._labels(), *((name, values) for _, name, values in self._values())]

    def show(self) -> None:
        values = self._values()
        cells = [
            (name, aligned(v, MEAN_DECIMALS) if kind == "mean" else in_full(v))
            for kind, name, v in values
        ]
        bars = values[0][2] if self.key_names and len(self.columns) == 1 else None
        print_table([(name, key_cells(keys)) for name, keys in self._labels()], cells, [], bars)
        in_groups = f" in {counted(len(self.groups), 'group')}" if self.key_names else ""
        print(f"\n{counted(self.rows, 'row')}{in_groups}")

    def draw(self, figure: Any) -> None:
        from warptally.cli import plots

        names, keys = zip(*self._labels(), strict=True)
        labels = list(map(", ".join, zip(*map(key_cells, keys), strict=True)))
        sums = [(name, values) for measure, name, values in self._values() if measure == "sum"]
        plots.bars(figure, ", ".join(names), labels, sums)

    def _labels(self) -> NamedColumns:
        """The table has a row for each group, or with no keys, for each column."""
        by_key = zip(self.key_names, zip(*self.groups, strict=True), strict=True)
        return list(by_key) or [("column", self.columns)]

    def _values(self) -> list[tuple[str, str, list[Any]]]:
        """The measure, heading and values of each of the table's other columns."""
        headings = {m: "count" if m == "weight" and not self.is_weighted else m for m in MEASURES}
        if not self.key_names:
            return [(m, headings[m], values) for m, values in self.results().items()]
        return [
            (measure, f"{name} {headings[measure]}", values)
            for name, one in zip(self.columns, self.measures, strict=True)
            for measure, values in one.items()
        ]


class _ColumnTotals:
    def __init__(self, where: Where) -> None:
        self.sums, self.weights = GrowingTotals(where), GrowingTotals(where)
        self.gaps = RowCounts(where)

    def add(
        self,
        keys: NDArray[Any],
        num_groups: int,
        numbers: Numbers,
        weights: Numbers | None,
        is_skipped: NDArray[np.bool_] | None,
    ) -> None:
        if numbers.missing is not None:
            self.gaps.add(keys, num_groups, ~numbers.missing, is_skipped)
            if weights:
                weights = replace(weights, values=np.where(numbers.missing, 0, weights.values))
        self.sums.add(keys, num_groups, numbers, weights)
        if weights:
            self.weights.add(keys, num_groups, weights)


def _rows_to_skip(
    batch: Batch, values: list[Numbers], weights: Numbers | None
) -> NDArray[np.bool_] | None:
    """A row with a key still makes its group appear, even if it has nothing to add."""
    masks = [numbers.missing for numbers in values if numbers.missing is not None]
    reasons = [batch.blank, weights.missing if weights else None]
    if not batch.keys and len(masks) == len(values):
        reasons.append(np.logical_and.reduce(masks))
    return any_of(*reasons)


def _total(table: Table, choice: Choice, where: Where) -> _Sums:
    columns, groups, used = choice.columns(), Groups(table, choice.keys), RowCounts(where)
    totals = [_ColumnTotals(where) for _ in columns]
    num_rows = 0
    batches = table.batches(columns + choice.weight, choice.keys, Form.AS_WRITTEN)
    for batch, keys in groups.numbered(batches):
        values = batch.numbers[: len(columns)]
        weights = batch.numbers[-1] if choice.weight else None
        is_skipped = _rows_to_skip(batch, values, weights)
        used.add(keys, len(groups), is_skipped)
        for column, numbers in zip(totals, values, strict=True):
            column.add(keys, len(groups), numbers, weights, is_skipped)
        num_rows += batch.size

    sizes = used.counts(len(groups))
    ordered, places = groups.sorted(sizes > 0)
    if not ordered:
        raise table.every_row_has_a_gap()
    measures: list[dict[str, list[Any]]] = []
    gaps = [column.gaps.counts(len(groups)) for column in totals]
    for column, num_gaps in zip(totals, gaps, strict=True):
        sums = column.sums.result(len(groups)).regrouped(places, len(ordered))
        shares = (
            column.weights.result(len(groups)) if choice.weight else Exact.whole(sizes - num_gaps)
        )
        shares = shares.regrouped(places, len(ordered))
        means = sums.divided_by(shares)
        measures.append({"sum": sums.rounded(), "mean": means, "weight": shares.rounded()})
    return _Sums(
        rows=int(sizes.sum()),
        skipped_rows=num_rows - int(sizes.sum()),
        columns=table.names_of(columns),
        key_names=table.names_of(choice.keys),
        groups=ordered,
        measures=measures,
        is_weighted=bool(choice.weight),
        gaps=[int(num_gaps.sum()) for num_gaps in gaps],
    )
