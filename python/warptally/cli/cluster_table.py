"""Clusters as a table for people."""

import math
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from warptally.cli.terminal import counted, printable

SIGNIFICANT_DIGITS = 6
BAR_WIDTH = 16
LONGEST_NAME = 24
COLUMN_GAP = 3


def print_clusters(
    names: Sequence[str], centers: Sequence[Sequence[float]], counts: Sequence[int], summary: str
) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    block, most = "#" if console.options.ascii_only else "█", max(counts)
    ids = ["cluster", *map(str, range(len(counts)))]
    sizes = ["rows", *(f"{count:,}" for count in counts)]
    bars = [block * math.ceil(BAR_WIDTH * count / most) for count in counts]

    # Whole columns are left out, since a number cut short would look like another number.
    room = console.width - _width(ids) - _width(sizes) - BAR_WIDTH
    coordinates: list[list[str]] = []
    for name, values in zip(names, zip(*centers, strict=True), strict=True):
        column = [_heading(name, console.encoding), *_aligned(values)]
        room -= _width(column)
        if room < 0 and coordinates:
            break
        coordinates.append(column)

    columns = [ids, *coordinates, sizes]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(Text(column[0]), justify="right", no_wrap=True)
    table.add_column(style="cyan", no_wrap=True)
    for row in zip(*(column[1:] for column in columns), bars, strict=True):
        table.add_row(*row)
    console.width = max(console.width, sum(map(_width, columns)) + BAR_WIDTH)
    console.print(table, "")
    if hidden := len(names) - len(coordinates):
        console.print(f"{counted(hidden, 'more column')} in --centers and --json", soft_wrap=True)
    console.print(summary, soft_wrap=True)


def _width(column: Sequence[str]) -> int:
    return max(map(cell_len, column)) + COLUMN_GAP


def _heading(name: str, encoding: str) -> str:
    name = printable(name).encode(encoding, "backslashreplace").decode(encoding)
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."


def _aligned(values: Sequence[float]) -> list[str]:
    """The values with one number of decimals: the fewest that show what matters of each."""
    largest = max(map(abs, values))
    if largest and not 1e-4 <= largest < 1e15:
        return [f"{value:.{SIGNIFICANT_DIGITS - 1}e}" for value in values]
    most = max(0, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(largest or 1)))
    decimals = next(
        count
        for count in range(most + 1)
        if all(round(value, count) == round(value, most) for value in values)
    )
    return [f"{value:z.{decimals}f}" for value in values]
