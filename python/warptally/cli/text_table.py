"""A delimited text table, held by DuckDB.

Cells are loaded as text and every one is checked, because DuckDB's own typing goes by a sample and
would turn a column with one typo into text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb
import numpy as np
from numpy.typing import NDArray

from warptally.cli import numerals
from warptally.cli.layout import TOTAL_LABEL, Layout, is_footnote, total_label_column
from warptally.cli.numerals import Kind, Marks
from warptally.cli.records import PADDING, MisshapenError, Record, records
from warptally.cli.table import ReadOptions
from warptally.cli.terminal import counted, notice, quoted
from warptally.cli.text_copy import END_MARK, copy_rows

LONGEST_LINE_BYTES = 1 << 21
MOST_FOOTNOTES = 100


@contextmanager
def open_text_table(name: str, text: TextIO, options: ReadOptions) -> Iterator["TextTable"]:
    with TemporaryDirectory(prefix="warptally-") as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
        }
        try:
            copy = Path(folder, "rows")
            layout = copy_rows(name, text, options, copy)
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield TextTable(name, database, copy, layout, options)
        except MisshapenError as error:
            raise ValueError(f"{name}, {error}") from error
        except duckdb.Error as error:
            raise ValueError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's form of Ctrl-C
                raise KeyboardInterrupt from error
            raise


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _matches(pattern: str) -> str:
    return f"regexp_full_match(cell, {_literal(pattern)})"


class TextTable:
    """In the database, `records` holds each non-empty line's cells, and `data` those that count."""

    def __init__(
        self,
        name: str,
        database: duckdb.DuckDBPyConnection,
        copy: Path,
        layout: Layout,
        options: ReadOptions,
    ) -> None:
        self.name, self.column_names, self.has_header = name, layout.column_names, layout.has_header
        self._database, self._copy, self._layout, self._options = database, copy, layout, options
        self._width = len(layout.column_names)
        self._load()
        self._kinds = self._count_kinds()

    def numeric_columns(self) -> list[int]:
        return [
            column
            for column, kinds in sorted(self._kinds.items())
            if not kinds[Kind.CODE]
            and numerals.mostly_numbers(
                sum(kinds[kind] for kind in numerals.NUMBER_KINDS), kinds[Kind.TEXT]
            )
        ]

    def numbers(self, columns: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        kinds = {kind for column in columns for kind in self._kinds[column]}
        marks = numerals.choose_marks(kinds, self._layout.delimiter, self._options)
        written = _literal(numerals.MINUS_SIGN + marks.decimal + marks.thousands)
        plain = f"translate(cell, {written}, '-.')"
        # NaN stands for a missing cell, and infinity for one that must be refused.
        parsed = f"""
            SELECT cell, CASE
                WHEN {_matches(numerals.PATTERNS[Kind.CODE])} THEN 'inf'::DOUBLE
                WHEN {_matches(marks.pattern)} THEN coalesce(try_cast({plain} AS DOUBLE), 'inf')
                WHEN {_matches(numerals.PATTERNS[Kind.MISSING])} THEN 'nan'::DOUBLE
                ELSE 'inf'::DOUBLE END AS value
            FROM ({self._cells_of(columns)})
        """
        found = self._database.execute(f"""
            SELECT CASE
                WHEN abs(value) < 2 ** 53 OR isnan(value) THEN value
                WHEN regexp_matches({plain}, '[.eE]') THEN value
                WHEN format('{{:.0f}}', abs(value)) = ltrim({plain}, '+-0') THEN value
                ELSE 'inf'::DOUBLE END AS value
            FROM ({parsed})
        """).fetchnumpy()
        values = np.asarray(found["value"]).reshape(-1, len(columns))
        if (refused := np.isinf(values)).any():
            row, position = divmod(int(refused.argmax()), len(columns))
            raise self._bad_cell(row, columns[position], marks)
        missing = np.isnan(values)
        return values, missing if missing.any() else None

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        wanted = self._record_of_row[list(rows)].tolist()
        query = "SELECT record, cells FROM data WHERE record IN (SELECT unnest(?::BIGINT[]))"
        found = dict(self._database.execute(query, [wanted]).fetchall())
        return [found[record][: self._width] for record in wanted]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._record(int(self._record_of_row[row])).line}"

    def _load(self) -> None:
        # Padding is NULL and an empty cell is '', so short rows show. One more column than the
        # table has allows for a delimiter at the end of a line.
        columns = [f"c{i}" for i in range(self._width + 1)]
        types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
        # A line of padding alone is blank, whereas `""` and `,` are rows of missing cells.
        padding = _literal(PADDING)
        blank = f"""coalesce(trim(c0, {padding}), '') = '' AND if(
            c1 IS NULL, c0 IS DISTINCT FROM '', {self._width == 1} AND trim(c1, {padding}) = '')"""
        try:
            self._database.execute(f"""
                CREATE TABLE records AS
                SELECT [trim(cell, {padding}) FOR cell IN [{", ".join(columns)}]] AS cells,
                       {blank} AS blank
                FROM read_csv(
                    {_literal(str(self._copy))}, columns = {{{types}}}, auto_detect = false,
                    delim = {_literal(self._layout.delimiter)}, quote = '"', escape = '"',
                    header = false, null_padding = true, nullstr = chr(10), parallel = false,
                    allow_quoted_nulls = false, max_line_size = {LONGEST_LINE_BYTES})
            """)
        except duckdb.InvalidInputException:
            self._refuse_first_misshapen_record()
            raise
        shapes = self._database.execute(f"""
            SELECT coalesce(list_max(cells), '') != '' AS filled,
                   cells[-2] IS NOT NULL AND coalesce(cells[-1], '') = '' AS fits,
                   coalesce(cells[1] = {_literal(END_MARK)}, false) AS is_end,
                   coalesce(list_bool_or([{_matches(TOTAL_LABEL)} FOR cell IN cells]), false)
                       AS says_total,
                   blank
            FROM records
        """).fetchnumpy()
        if not np.any(shapes["is_end"][-1:]):
            self._refuse_first_misshapen_record()
            raise ValueError(f"{self.name} has a quote that is never closed")
        kept = np.flatnonzero(np.asarray(shapes["filled"])[:-1])
        if (totals := np.flatnonzero(shapes["says_total"])).size:
            kept = self._without_total(kept, int(totals[-1]))
        if not kept.size:
            raise ValueError(f"{self.name} has no rows below its header")
        if (misfits := kept[~np.asarray(shapes["fits"])[kept]]).size:
            raise self._wrong_width(self._record(int(misfits[0])))
        self._record_of_row = np.flatnonzero(~np.asarray(shapes["blank"])[: kept[-1] + 1])
        self._database.execute(f"""
            CREATE VIEW data AS SELECT rowid AS record, cells FROM records
            WHERE rowid <= {kept[-1]} AND NOT blank
        """)

    def _without_total(self, filled: NDArray[np.intp], record: int) -> NDArray[np.intp]:
        """The `filled` records, less this one and its footnotes if it is the table's total.

        A label that other rows of its column share, or that has data below it, may be a category.
        """
        below = filled[filled > record]
        query = (
            "SELECT cells FROM records WHERE rowid IN (SELECT unnest(?::BIGINT[])) ORDER BY rowid"
        )
        found = self._database.execute(query, [[record, *below[:MOST_FOOTNOTES].tolist()]])
        total, *notes = ([cell or "" for cell in cells] for (cells,) in found.fetchall())
        column = f"SELECT cells[{(total_label_column(total) or 0) + 1}] AS cell FROM records"
        query = f"SELECT count(*) FROM ({column}) WHERE {_matches(TOTAL_LABEL)}"
        count: int = self._database.execute(query).fetchall()[0][0]
        if count > 1:
            notice(f"{self.name}: kept all {count:,} rows labelled as totals")
            return filled
        if len(below) > MOST_FOOTNOTES or not all(is_footnote(note, total) for note in notes):
            notice(f"{self.name}: kept the row labelled as a total, since data follows it")
            return filled
        footnotes = f", and {counted(len(notes), 'footnote')} below it" if notes else ""
        notice(f"{self.name}: left out the last row, which is a total{footnotes}")
        return filled[filled < record]

    def _cells_of(self, columns: Sequence[int]) -> str:
        """A query for these columns' cells, row by row."""
        positions = [column + 1 for column in columns]
        return (  # A row of empty cells may be short.
            f"SELECT unnest({positions}) - 1 AS position, "
            f"coalesce(unnest(list_select(cells, {positions})), '') AS cell FROM data"
        )

    def _count_kinds(self) -> dict[int, Counter[Kind]]:
        cases = " ".join(
            f"WHEN {_matches(pattern)} THEN '{kind}'" for kind, pattern in numerals.PATTERNS.items()
        )
        kinds: dict[int, Counter[Kind]] = defaultdict(Counter)
        for column, kind, count in self._database.execute(f"""
            SELECT position, CASE {cases} ELSE '{Kind.TEXT}' END, count(*)
            FROM ({self._cells_of(range(self._width))}) GROUP BY ALL
        """).fetchall():
            kinds[column][Kind(kind)] = count
        return kinds

    def _bad_cell(self, row: int, column: int, marks: Marks) -> ValueError:
        cell = self.cells([row])[0][column]
        problem = numerals.why_refused(cell, marks)
        if row == 0 and numerals.kind_of(cell) == Kind.TEXT:
            problem += "; if the numbers start on a later line, give --skip-rows"
        name = quoted(self.column_names[column])
        return ValueError(f"{self.place(row)}, column {name}: {quoted(cell)} {problem}")

    def _records(self, *, strict: bool = False) -> Iterator[Record]:
        """DuckDB does not number lines, so a message finds its line by reading the copy again."""
        with self._copy.open(encoding="utf-8") as lines:
            layout = self._layout
            yield from records(lines, layout.delimiter, layout.first_data_line, strict=strict)

    def _record(self, index: int) -> Record:
        return next(islice(self._records(), index, None))

    def _refuse_first_misshapen_record(self) -> None:
        for record in self._records(strict=True):
            if len(record.cells) > self._width + 1:
                raise self._wrong_width(record)

    def _wrong_width(self, record: Record) -> MisshapenError:
        return MisshapenError(
            record.line,
            f"{quoted(self._layout.delimiter.join(record.cells))} has "
            f"{counted(len(record.cells), 'cell')}, but the table has "
            f"{counted(self._width, 'column')}; if its cells are split wrongly, give --delimiter",
        )
