"""A Parquet or Arrow file, whose columns have types of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warptally.cli import numerals
from warptally.cli.number_cells import BadCellError, NumberReaders, survey, values_of
from warptally.cli.numerals import Marks
from warptally.cli.source import Source
from warptally.cli.table import Batch, Form, Numbers, Table
from warptally.cli.terminal import progress, quoted

BATCH_ROWS = 1 << 17
PLAIN_MARKS = Marks(".")


def _is_binary_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


class TypedTable(Table):
    has_header = True

    def __init__(self, source: Source, *, is_parquet: bool, is_stream: bool) -> None:
        if source.is_zipped:
            raise ValueError(f"{source.name} is a gzipped Parquet or Arrow file; unzip it first")
        self.name, self._source = source.name, source
        self._is_parquet, self._is_stream = is_parquet, is_stream
        self._readers = NumberReaders()
        with self._open() as reader:
            self._schema = reader.schema_arrow if is_parquet else reader.schema
        self.column_names = self._schema.names

    def numeric_columns(self) -> list[int]:
        """Less an index that pandas stored with them."""
        return [
            index
            for index, field in enumerate(self._schema)
            if (_is_binary_number(field.type) or pa.types.is_decimal(field.type))
            and not field.name.startswith("__index_level_")
        ]

    def batches(self, numeric: Sequence[int], keys: Sequence[int], form: Form) -> Iterator[Batch]:
        for first_row, arrays in self._arrays([*numeric, *keys]):
            numbers = [
                self._numbers(i, a, form, first_row) for i, a in zip(numeric, arrays, strict=False)
            ]
            yield Batch(len(arrays[0]), numbers, list(map(_keys_of, arrays[len(numeric) :])))

    def key_values(self, column: int, distinct: Any) -> list[Any]:
        if pa.types.is_decimal(self._schema.types[column]):
            return values_of(distinct, lambda _: PLAIN_MARKS)
        return super().key_values(column, distinct)

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        found = {}
        for first, arrays in self._arrays(range(len(self.column_names))):
            for row in (row for row in rows if 0 <= row - first < len(arrays[0])):
                values = (array[row - first].as_py() for array in arrays)
                found[row] = ["" if value is None else str(value) for value in values]
        return [found[row] for row in rows]

    def _learn_more(self) -> bool:
        return self._readers.have_changed_form()

    def _numbers(self, index: int, array: Any, form: Form, first_row: int) -> Numbers:
        name = quoted(self.column_names[index])
        if array.type in (pa.int64(), pa.uint64()) and form == Form.FLOATS:
            with suppress(pa.ArrowInvalid):  # As text, the one that a float cannot hold is found.
                return _binary_numbers(array.cast(pa.float64()))
        elif pa.types.is_boolean(array.type) or _is_binary_number(array.type):
            return _binary_numbers(array)
        try:
            text = _as_text(array)
            return self._readers[index].read(survey(text), PLAIN_MARKS, form)
        except pa.ArrowException:
            raise ValueError(
                f"{self.name}, column {name} holds {array.type}, not numbers"
            ) from None
        except BadCellError as error:
            cell = text[error.row].as_py()
            problem = f"{quoted(cell)} {numerals.why_refused(cell, PLAIN_MARKS)}"
            raise ValueError(
                f"{self.place(first_row + error.row)}, column {name}: {problem}"
            ) from None

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with pa.OSFile(str(self._source.path)) as file:
                if self._is_parquet:
                    from pyarrow.parquet import ParquetFile

                    yield ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
                else:
                    yield (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError):
                raise
            raise ValueError(f"{self.name} is damaged: {str(error).splitlines()[0]}") from error

    def _record_batches(self, reader: Any, columns: Sequence[int]) -> Iterator[list[Any]]:
        names = self.column_names
        if self._is_parquet and len(set(names)) == len(names):
            wanted = [names[column] for column in columns]
            for batch in reader.iter_batches(BATCH_ROWS, columns=list(set(wanted))):
                yield list(map(batch.column, wanted))
            return
        if self._is_parquet:
            reader = reader.iter_batches(BATCH_ROWS)
        elif not self._is_stream:
            reader = map(reader.get_batch, range(reader.num_record_batches))
        for batch in reader:
            batch.validate(full=True)  # Arrow trusts a file's offsets.
            yield list(map(batch.column, columns))

    def _arrays(self, columns: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        first_row = 0
        with self._open() as reader:
            for arrays in self._record_batches(reader, columns):
                progress.show(f"reading {self.name}: {first_row:,} rows", None)
                if len(arrays[0]):
                    yield first_row, list(map(_decoded, arrays))
                first_row += len(arrays[0])
        if first_row == 0:
            raise ValueError(f"{self.name} has no rows")


def _as_text(array: Any) -> Any:
    if pa.types.is_duration(array.type) or isinstance(array.type, pa.BaseExtensionType):
        raise pa.ArrowTypeError("the cast would give the integers that it is stored as")
    return array.cast(pa.string()).fill_null("")


def _decoded(array: Any) -> Any:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _binary_numbers(array: Any) -> Numbers:
    """A NaN is missing, as in text."""
    missing = np.asarray(pc.is_null(array, nan_is_null=True))
    if not missing.any():
        return Numbers(np.asarray(array))
    return Numbers(np.asarray(pc.if_else(missing, pa.scalar(0).cast(array.type), array)), missing)


def _keys_of(array: Any) -> Any:
    """A null is a missing number, or else empty text."""
    if pa.types.is_integer(array.type):
        return array
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
        return pc.if_else(pc.is_nan(array), None, array)
    try:
        return _as_text(array)
    except pa.ArrowException:
        raise ValueError(f"a column of {array.type} cannot be counted or grouped by") from None
