"""A delimited text table, read a chunk at a time."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from warptally.cli import numerals
from warptally.cli.layout import find_layout
from warptally.cli.number_cells import (
    BadCellError,
    Cells,
    NumberReaders,
    is_numeric,
    kinds_of_unread,
    survey,
    values_of,
)
from warptally.cli.numerals import Kind, Marks
from warptally.cli.records import MisshapenError, Record
from warptally.cli.source import Source
from warptally.cli.table import Batch, Form, Numbers, ReadOptions, Result, Table
from warptally.cli.terminal import counted, notice, progress, quoted
from warptally.cli.text_chunks import chunks, read_lines
from warptally.cli.text_rows import Rows, RowSplitter

KindsByColumn = dict[int, Counter[Kind]]


class TextTable(Table):
    """Which columns are numeric, and which marks their numbers have, depends on all their cells.

    A reading goes by those seen so far, and ends in a ValueError if the rest disagree.
    """

    def __init__(self, source: Source, options: ReadOptions, threads: int) -> None:
        self.name, self._source = source.name, source
        self._options, self._threads = options, threads
        self._first_line = 1 + (options.skip_rows or 0)
        with self._text() as text:
            top = io.StringIO(read_lines(text)).readlines()
            layout = find_layout(top, self._first_line, options)
        if layout is None:
            raise ValueError(f"{self.name} has no rows")
        if layout.title_lines:
            notice(f"{self.name}: left out {counted(layout.title_lines, 'line')} above the table")
        if not layout.has_header and options.header is None:
            notice(f"{self.name}: no header, so line {layout.first_data_line} is data")
        self._layout = layout
        self.column_names, self.has_header = layout.column_names, layout.has_header
        self._all = range(len(self.column_names))
        self._readers = NumberReaders()
        self._watched: set[int] = set()  # the columns on which an answer has depended
        self._guessed_numeric: list[int] | None = None
        self._all_kinds: KindsByColumn | None = None  # of the watched columns, to the last row
        self._left_out: list[str] = []

    def numeric_columns(self) -> list[int]:
        if self._all_kinds is not None:
            return _numeric(self._all_kinds)
        if self._guessed_numeric is None:
            self._watched.update(self._all)
            first = next(self._rows(self._all, lambda rows: _kinds(rows, self._all), threads=1))
            self._guessed_numeric = _numeric(first)
        return self._guessed_numeric

    def batches(self, numeric: Sequence[int], keys: Sequence[int], form: Form) -> Iterator[Batch]:
        self._watched.update(numeric)
        unread = self._watched - {*numeric, *keys} if self._all_kinds is None else set()

        def prepare(rows: Rows) -> tuple[Rows, list[Cells], KindsByColumn, Any]:
            cells = [survey(rows.column(index)) for index in numeric]
            kinds = {index: some.kinds for index, some in zip(numeric, cells, strict=True)}
            return rows, cells, kinds | _kinds(rows, unread), rows.blank(keys[0]) if keys else None

        seen: KindsByColumn = defaultdict(Counter)
        first_row, marks_used = 0, set()
        for rows, cells, kinds, blank in self._rows([*numeric, *keys, *unread], prepare):
            for index, found in kinds.items():
                seen[index] += found
            marks_used.add(marks := self._marks([(self._all_kinds or seen)[i] for i in numeric]))
            numbers = [
                self._read(index, some, marks, form, rows, first_row)
                for index, some in zip(numeric, cells, strict=True)
            ]
            yield Batch(rows.size, numbers, list(map(rows.column, keys)), blank)
            first_row += rows.size
        guessed = self._guessed_numeric
        is_misjudged = guessed is not None and {*guessed} & seen.keys() != {*_numeric(seen)}
        if self._all_kinds is None and (is_misjudged or len(marks_used) > 1):
            raise ValueError("the table must be read again")

    def key_values(self, column: int, distinct: Any) -> list[Any]:
        return values_of(distinct, lambda kinds: self._marks([kinds]))

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        found = self._records_at(rows)
        return [found[row].padded(len(self._all)) for row in rows]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._records_at([row])[row].line}"

    def _learn_more(self) -> bool:
        if self._readers.have_changed_form():
            return True
        if self._all_kinds is not None:
            return False
        self._readers = NumberReaders()  # since those may have gone by the wrong marks
        seen: KindsByColumn = defaultdict(Counter)
        for kinds in self._rows(self._watched, lambda rows: _kinds(rows, self._watched)):
            for index, found in kinds.items():
                seen[index] += found
        self._all_kinds = seen
        return True

    def _remarks(self) -> list[str]:
        line = self._layout.units_line
        doubt = f"kept line {line} as data, though it has no numbers and may hold units"
        return [doubt, *self._left_out] if line else self._left_out

    def _marks(self, columns: list[Counter[Kind]]) -> Marks:
        return numerals.choose_marks(set().union(*columns), self._layout.delimiter, self._options)

    def _read(
        self, index: int, cells: Cells, marks: Marks, form: Form, rows: Rows, first_row: int
    ) -> Numbers:
        try:
            return self._readers[index].read(cells, marks, form)
        except BadCellError as error:
            record = rows.records()[error.row]
            cell = record.cells[index]
            problem = numerals.why_refused(cell, marks)
            if (
                first_row + error.row == 0
                and numerals.kind_of(cell) == Kind.TEXT
                and not re.search(r"\d", cell)
            ):
                problem += "; if the numbers start on a later line, give --skip-rows"
            place = f"{self.name}, line {record.line}, column {quoted(self.column_names[index])}"
            raise ValueError(f"{place}: {quoted(cell)} {problem}") from None

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self._source.text(self._options) as text:
                yield text
        except MisshapenError as error:
            raise ValueError(f"{self.name}, {error}") from error

    def _rows(
        self, columns: Collection[int], prepare: Callable[[Rows], Result], threads: int = 0
    ) -> Iterator[Result]:
        layout, is_empty = self._layout, True
        splitter = RowSplitter(len(self._all), columns)
        with self._text() as text:
            for _ in islice(iter(text.readline, ""), layout.first_data_line - self._first_line):
                pass
            pieces = chunks(text, layout.first_data_line, layout.delimiter, len(self._all))
            with closing(splitter.map(prepare, pieces, threads or self._threads)) as results:
                for result in results:
                    progress.show(f"reading {self.name}", self._source.share_read())
                    is_empty = False
                    yield result
        if is_empty:
            raise ValueError(f"{self.name} has no rows below its header")
        self._left_out = splitter.remarks

    def _records_at(self, wanted: Sequence[int]) -> dict[int, Record]:
        found, first_row = {}, 0
        for rows in self._rows([], lambda rows: rows):
            here = [row for row in wanted if 0 <= row - first_row < rows.size]
            found.update({row: rows.records()[row - first_row] for row in here})
            first_row += rows.size
            if first_row > max(wanted, default=0):
                break
        return found


def _kinds(rows: Rows, columns: Collection[int]) -> KindsByColumn:
    return {index: kinds_of_unread(rows.column(index)) for index in columns}


def _numeric(kinds: KindsByColumn) -> list[int]:
    return sorted(index for index in kinds if is_numeric(kinds[index]))
