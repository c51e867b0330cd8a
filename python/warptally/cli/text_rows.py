"""Splits chunks of a text table into columns of cells, and leaves out what is not data."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from warptally.cli.cell_bytes import CellBytes
from warptally.cli.layout import TOTAL_LABEL, is_footnote, total_label_column
from warptally.cli.read_ahead import Result, map_ahead
from warptally.cli.records import PADDING, MisshapenError, Record
from warptally.cli.terminal import counted, quoted
from warptally.cli.text_chunks import Chunk

MOST_FOOTNOTES = 100


class Rows:
    """A chunk's rows.

    Arrow's parser is quick, and takes only regular ones. Python's takes the rest, and knows their
    line numbers.
    """

    def __init__(
        self, chunk: Chunk, width: int, columns: Iterable[int], records: list[Record] | None = None
    ) -> None:
        self._chunk, self._width, self._records = chunk, width, records
        self._columns: dict[int, Any] = {}
        self.size = 0
        self._split(sorted(set(columns)) or [0])

    def column(self, index: int) -> Any:
        """Its cells as Arrow strings, which may still be padded."""
        if index not in self._columns:
            self._split([i for i in range(self._width) if i not in self._columns])
        return self._columns[index]

    def records(self) -> list[Record]:
        if self._records is None:
            self._records = _data_records(self._chunk, self._width)
        return self._records

    def blank(self, known_column: int) -> NDArray[np.bool_] | None:
        """The rows with nothing in any cell. In one column, that cell is a value."""
        if self._width == 1:
            return None
        is_blank = _are_empty(self.column(known_column))
        for index in range(self._width):
            if len(rows := np.flatnonzero(is_blank)) == 0:
                return None
            is_blank[rows] = _are_empty(self.column(index).take(rows))
        return is_blank

    def _split(self, columns: list[int]) -> None:
        arrays = self._split_quickly(columns) if self._records is None else None
        if arrays is None:
            rows = list(map(self._checked_cells, self.records()))
            arrays = [pa.array([cells[i] for cells in rows], pa.string()) for i in columns]
        self._columns.update(zip(columns, arrays, strict=True))
        self.size = len(arrays[0])

    def _split_quickly(self, columns: list[int]) -> list[Any] | None:
        chunk, names = self._chunk, list(map(str, columns))
        if chunk.has_padded_quotes or not chunk.delimiter.isascii() or chunk.text[0] == "\ufeff":
            return None
        all_names = list(map(str, range(self._width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(chunk.data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(chunk.data) + 1, column_names=all_names
                ),
                pyarrow.csv.ParseOptions(delimiter=chunk.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                ),
            )
        except pa.ArrowInvalid:
            return None
        arrays = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        # In one column, a line of padding looks like an empty cell.
        return None if self._width == 1 and _are_empty(arrays[0]).any() else arrays

    def _checked_cells(self, record: Record) -> list[str]:
        cells = record.cells
        if len(cells) == self._width:
            return cells
        if not any(cells) or len(cells) > self._width >= record.filled_width:
            return record.padded(self._width)
        raise MisshapenError(
            record.line,
            f"{quoted(self._chunk.delimiter.join(cells))} has {counted(len(cells), 'cell')}, but "
            f"the table has {counted(self._width, 'column')}; if its cells are split wrongly, "
            "give --delimiter",
        )


class RowSplitter:
    """Leaves out rows of empty cells below the last row of data, and a total with its footnotes.

    A label that other rows of its column share, or that has data below it, may be a category.
    """

    def __init__(self, width: int, columns: Collection[int]) -> None:
        self._width, self._columns = width, columns
        self._labels: Counter[int] = Counter()  # of totals, by column
        self.remarks: list[str] = []

    def map(
        self, prepare: Callable[[Rows], Result], chunks: Iterator[Chunk], threads: int
    ) -> Generator[Result]:
        def split(chunk: Chunk) -> Chunk | tuple[list[Result], Counter[int]]:
            if chunk.is_last:
                return chunk  # whose rows depend on the labels in all the others
            rows = Rows(chunk, self._width, self._columns)
            labels = self._labels_in(rows) if _may_have_total(chunk) else Counter()
            return [prepare(rows)] if rows.size else [], labels

        for found in map_ahead(split, chunks, threads):
            if not isinstance(found, Chunk):
                self._labels += found[1]
                yield from found[0]
            elif (rows := Rows(found, self._width, self._columns, self._last_records(found))).size:
                yield prepare(rows)
        if (count := max(self._labels.values(), default=0)) > 1:
            self.remarks.append(f"kept all {count:,} rows labelled as totals")
        elif count and not self.remarks:
            self.remarks.append("kept the row labelled as a total, since data follows it")

    def _labels_in(self, rows: Rows) -> Counter[int]:
        pattern = f"^[{PADDING}]*(?:{TOTAL_LABEL})[{PADDING}]*$"
        matches = (pc.match_substring_regex(rows.column(i), pattern) for i in range(self._width))
        return Counter({index: found.true_count for index, found in enumerate(matches)})

    def _last_records(self, chunk: Chunk) -> list[Record] | None:
        """None if all of them are data."""
        last_line = chunk.text.rstrip("\n").rpartition("\n")[2]
        if not _may_have_total(chunk) and re.search(r"\w", last_line):
            return None
        records = _data_records(chunk, self._width)
        del records[self._end_of_data(records) :]
        while records and not any(records[-1].cells):
            records.pop()
        return records

    def _end_of_data(self, records: list[Record]) -> int:
        columns = (total_label_column(record.cells) for record in records)
        totals = [(index, column) for index, column in enumerate(columns) if column is not None]
        self._labels.update(column for _, column in totals)
        if not totals or self._labels[totals[-1][1]] > 1:
            return len(records)
        index = totals[-1][0]
        total, *notes = (record.cells for record in records[index:] if any(record.cells))
        if len(notes) > MOST_FOOTNOTES or not all(is_footnote(note, total) for note in notes):
            return len(records)
        footnotes = f", and {counted(len(notes), 'footnote')} below it" if notes else ""
        self.remarks.append(f"left out the last row, which is a total{footnotes}")
        return index


def _may_have_total(chunk: Chunk) -> bool:
    return chunk.matches("otal") or chunk.matches(
        "OTAL"
    )  # each a quick search, unlike both at once


def _are_empty(cells: Any) -> NDArray[np.bool_]:
    first = CellBytes(cells).at(0)
    is_empty = (first <= ord(" ")) | (first >= 0x80)  # Padding starts with such a byte.
    if len(rows := np.flatnonzero(is_empty)):
        is_empty[rows] = np.asarray(pc.binary_length(pc.utf8_trim(cells.take(rows), PADDING))) == 0
    return is_empty


def _data_records(chunk: Chunk, width: int) -> list[Record]:
    # In one column, which is read with tabs, a tab alone is padding too.
    return [r for r in chunk.records() if width > 1 or len(r.cells) == 1 or any(r.cells)]
