"""Results as tables and bars for people."""

import math
import sys
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.console import Console

from warptally.cli.report import NamedColumns
from warptally.cli.terminal import counted, printable

SIGNIFICANT_DIGITS = 6
BAR_WIDTHS = 16, 40
LONGEST_NAME = 24
MOST_TERMINAL_ROWS, MOST_MAP_ROWS = 500, 32
GAP = "   "


def print_table(
    labels: NamedColumns,
    values: NamedColumns,
    sizes: NamedColumns,
    bars: Sequence[float] | None,
    elsewhere: str = "--output",
) -> None:
    """The columns are text.

    Of `values`, those that do not fit are left out whole, since a number cut short would look like
    another number. A pipe gets every row and column.
    """
    console = Console(highlight=False)
    num_rows = len([*labels, *values, *sizes][0][1])
    shown = min(num_rows, MOST_TERMINAL_ROWS) if console.is_terminal else num_rows
    first, middle, last = (
        [_padded(name, cells, shown) for name, cells in part] for part in (labels, values, sizes)
    )
    room = console.width - sum(map(_width, first + last)) - (BAR_WIDTHS[0] if bars else 0)
    fitting = int(np.searchsorted(np.cumsum(list(map(_width, middle))), room, "right"))
    kept = max(fitting, 1) if console.is_terminal else len(middle)
    columns = first + middle[:kept] + last
    heading, *lines = map(GAP.join, zip(*columns, strict=True))
    is_plain = console.options.ascii_only
    console.print(heading.rstrip(), style="bold", markup=False, emoji=False, soft_wrap=True)
    print(("-" if is_plain else "─") * cell_len(heading))
    if bars:
        width = min(max(console.width - sum(map(_width, columns)), BAR_WIDTHS[0]), BAR_WIDTHS[1])
        drawn = _bars(bars, width, console)
        lines = [f"{line}{GAP}{bar}" for line, bar in zip(lines, drawn, strict=False)]
    print("\n".join(map(str.rstrip, lines)))
    for hidden, noun in [(num_rows - shown, "more row"), (len(middle) - kept, "more column")]:
        if hidden > 0:
            print(f"{counted(hidden, noun)} in {elsewhere} and --json")


def print_heat_map(
    names: Sequence[str], edges: Sequence[NDArray[Any]], counts: NDArray[Any]
) -> None:
    """The first column runs across. Bins are merged until they fit."""
    console = Console()
    shades = " .:+#" if console.options.ascii_only else " ░▒▓█"
    grid = np.abs(np.nan_to_num(counts.astype(float), posinf=0, neginf=0))
    for axis, most in enumerate([max(console.width - 16, 10) // 2, MOST_MAP_ROWS]):
        starts = np.arange(0, grid.shape[axis], math.ceil(grid.shape[axis] / most))
        grid = np.add.reduceat(grid, starts, axis)
    levels = np.ceil((len(shades) - 1) * np.sqrt(grid / (grid.max() or 1))).astype(int)
    (left, right), (low, high) = (aligned(one[[0, -1]].tolist()) for one in edges)
    across, up = (_visible(name, LONGEST_NAME) for name in names)
    margin, width = max(len(low), len(high)), 2 * len(grid)
    print(up)
    for row in reversed(range(grid.shape[1])):
        label = high if row == grid.shape[1] - 1 else low if row == 0 else ""
        cells = "".join(2 * shades[level] for level in levels[:, row])
        print(f"{label:>{margin}} |{cells}".rstrip())
    print(f"{'':{margin}} +{'-' * width}")
    print(f"{'':{margin}}  {left} {right:>{max(width - len(left) - 1, 0)}}  {across}")


class Words(list[str]):
    """Cells that are set to the left."""


def key_cells(values: Sequence[Any]) -> list[str]:
    cells = [
        "(missing)" if value is None else "(empty)" if value == "" else str(value)
        for value in values
    ]
    return Words(cells) if any(isinstance(value, str) for value in values) else cells


def in_full(values: Sequence[float]) -> list[str]:
    """Totals with every digit, and one number of decimals."""
    parts = [f"{value:,}".partition(".") for value in values]
    decimals = max((len(after) for _, _, after in parts if after.isdecimal()), default=0)
    return [
        f"{before}.{after:0<{decimals}}"
        if decimals and "e" not in before + after and "n" not in before
        else before + point + after
        for before, point, after in parts
    ]


def aligned(values: Sequence[float], decimals_that_matter: int = 0) -> list[str]:
    """The values with one number of decimals: the fewest that show what matters of each."""
    finite = list(filter(math.isfinite, values))
    largest = max(map(abs, finite), default=0)
    if largest and not 1e-4 <= largest < 1e15:
        return [f"{value:.{SIGNIFICANT_DIGITS - 1}e}" for value in values]
    # Values that lie close together, such as times, need digits to tell them apart.
    spread = max(finite, default=0) - min(finite, default=0)
    telling = min(largest, max(100 * spread, largest * 1e-9)) if spread else largest
    most = max(decimals_that_matter, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(telling or 1)))
    decimals = next(
        count
        for count in range(most + 1)
        if all(round(value, count) == round(value, most) for value in finite)
    )
    return [f"{value:z.{decimals}f}" for value in values]


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _visible(text: str, longest: int | None = None) -> str:
    if not _is_plain(text):
        encoding = sys.stdout.encoding or "utf-8"
        text = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    return text if longest is None or len(text) <= longest else text[: longest - 3] + "..."


def _padded(name: str, cells: Sequence[str], count: int) -> list[str]:
    column = [_visible(name, LONGEST_NAME), *cells[:count]]
    pad = str.ljust if isinstance(cells, Words) else str.rjust
    if _is_plain("".join(column)):
        return list(map(pad, column, repeat(max(map(len, column)))))
    column = list(map(_visible, column))
    lengths = list(map(cell_len, column))
    width = max(lengths)
    return [
        pad(cell, width - length + len(cell)) for cell, length in zip(column, lengths, strict=True)
    ]


def _width(column: Sequence[str]) -> int:
    return cell_len(column[0]) + len(GAP)


def _bars(values: Sequence[float], width: int, console: Console) -> list[str]:
    """A negative value has a fainter bar."""
    sizes = [abs(value) if math.isfinite(value) else 0 for value in values]
    most = max(sizes) or 1
    blocks = "#-" if console.options.ascii_only else "█░"
    form = "\x1b[36m{}\x1b[0m" if console.color_system and not console.no_color else "{}"
    return [
        form.format(blocks[value < 0] * math.ceil(width * (size / most))) if size else ""
        for value, size in zip(values, sizes, strict=True)
    ]
