"""Copies a text table's rows to a private file, as UTF-8 with plain line ends.

DuckDB thus never sees the user's path, which it would take for a glob or a URL, and a pipe can be
read more than once.
"""

import io
from itertools import chain
from pathlib import Path
from typing import TextIO

from warptally.cli.layout import Layout, find_layout
from warptally.cli.records import tidy
from warptally.cli.table import ReadOptions
from warptally.cli.terminal import counted, notice

CHUNK_CHARACTERS = 1 << 22
# DuckDB lets an unclosed quote swallow the rest of a file in silence. This last line shows it.
END_MARK = "end of table"


def copy_rows(name: str, text: TextIO, options: ReadOptions, copy: Path) -> Layout:
    """Writes the lines below the header to `copy`, and returns what the lines above them said."""

    def next_lines() -> str:
        chunk = text.read(CHUNK_CHARACTERS) + text.readline()
        if "\0" in chunk:
            raise UnicodeError
        return chunk

    first_line = 1 + sum(1 for _ in zip(range(options.skip_rows or 0), text, strict=False))
    top = io.StringIO(next_lines().removeprefix("\ufeff")).readlines()
    layout = find_layout(top, first_line, options)
    if layout is None:
        raise ValueError(f"{name} has no rows")
    if layout.title_lines:
        notice(f"{name}: left out {counted(layout.title_lines, 'line')} above the table")
    if not layout.has_header and options.header is None:
        notice(f"{name}: no header, so line {layout.first_data_line} is data")
    with copy.open("w", encoding="utf-8") as out:
        below_header = "".join(top[layout.first_data_line - first_line :])
        for chunk in chain([below_header], iter(next_lines, "")):
            out.write(tidy(chunk, layout.delimiter))
        out.write(f'\n"{END_MARK}"\n')
    return layout
