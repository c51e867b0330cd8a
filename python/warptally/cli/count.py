"""`warptally count`."""

import heapq
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from warptally.cli import options
from warptally.cli.display import in_full, key_cells, print_table
from warptally.cli.exact_totals import Exact, GrowingTotals, RowCounts
from warptally.cli.groups import Groups
from warptally.cli.report import NamedColumns, Report
from warptally.cli.run import Run, Where
from warptally.cli.selection import Choice
from warptally.cli.table import Form, Table
from warptally.cli.terminal import counted, notice, quoted

EXAMPLE = "warptally count orders.csv --columns country --top 10"


def count(
    run: Run,
    file: options.File,
    columns: Annotated[
        str | None,
        Option(metavar="A", help="A name, or a position from 1. By default, the only column."),
    ] = None,
    weights: options.Weights = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep the N largest counts, largest first.")
    ] = None,
) -> None:
    """Count how often each value of a column occurs."""
    run.check_outputs(file)
    where = run.where()
    with run.open(file) as table:
        choice = Choice(table, columns, weights)
        found = table.settled(lambda: _count(table, choice, where))
    if table.has_header and run.header is None and found.columns[0] in found.values:
        raise ValueError(
            f"{table.name}: {quoted(found.columns[0])} heads the column and is in it too, so it "
            "could be data; give --header or --no-header"
        )
    choice.announce()
    if found.skipped_rows:
        notice(f"skipped {counted(found.skipped_rows, 'row')} for a missing cell")
    run.deliver(found.largest(top) if top else found, where)


@dataclass(frozen=True)
class _Counts(Report):
    values: list[Any]
    counts: list[int | float]
    unit: str
    num_values: int

    def largest(self, top: int) -> "_Counts":
        order = heapq.nlargest(top, range(len(self.counts)), self.counts.__getitem__)
        values, counts = [self.values[i] for i in order], [self.counts[i] for i in order]
        return replace(self, values=values, counts=counts)

    def results(self) -> dict[str, Any]:
        return {"values": self.values, "counts": self.counts}

    def table(self) -> NamedColumns:
        return [(self.columns[0], self.values), (self.unit, self.counts)]

    def show(self) -> None:
        labels = [(self.columns[0], key_cells(self.values))]
        print_table(labels, [], [(self.unit, in_full(self.counts))], self.counts)
        print(f"\n{counted(self.rows, 'row')}, {counted(self.num_values, 'different value')}")

    def draw(self, figure: Any) -> None:
        from warptally.cli import plots

        plots.bars(figure, self.columns[0], key_cells(self.values), [(self.unit, self.counts)])


def _count(table: Table, choice: Choice, where: Where) -> _Counts:
    column = choice.key_column()
    groups, totals, used = Groups(table, [column]), GrowingTotals(where), RowCounts(where)
    num_rows = 0
    for batch, keys in groups.numbered(table.batches(choice.weight, [column], Form.AS_WRITTEN)):
        used.add(keys, len(groups), batch.blank, *(weights.missing for weights in batch.numbers))
        for weights in batch.numbers:
            totals.add(keys, len(groups), weights)
        num_rows += batch.size

    sizes = used.counts(len(groups))
    ordered, places = groups.sorted(sizes > 0)
    values = [value for (value,) in ordered if value is not None]  # which would be last
    if not values:
        raise table.every_row_has_a_gap()
    places[places >= len(values)] = -1
    exact = totals.result(len(groups)) if choice.weight else Exact.whole(sizes)
    counts = exact.regrouped(places, len(values)).rounded()
    rows, names = int(sizes[places >= 0].sum()), [table.column_names[column]]
    return _Counts(rows, num_rows - rows, names, values, counts, choice.unit, len(values))
