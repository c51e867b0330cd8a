"""Numbers the distinct values of some key columns as a file is read, and sorts them at the end."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warptally.cli.cell_bytes import CellBytes
from warptally.cli.table import Batch, Table
from warptally.cli.terminal import notice, quoted

Key = tuple[Any, ...]
# Each numbering hashes the known values again, so it waits for this many new rows for each.
ROWS_PER_KNOWN_GROUP = 8


class _Numbering:
    """In order of first appearance."""

    def __init__(self) -> None:
        self.values: Any = []

    def of(self, pieces: Sequence[Any]) -> NDArray[np.int32]:
        known = [self.values] if len(self.values) else []
        cells = pa.concat_arrays([*known, *map(pa.array, pieces)])
        is_text = cells.type == pa.string() and not cells.null_count
        integers = CellBytes(cells).as_integers() if is_text else None  # far quicker to hash
        hashed = cells if integers is None else pa.array(integers)
        encoded = hashed.dictionary_encode(null_encoding="encode")
        numbers, num_known = np.asarray(encoded.indices), len(self.values)
        if integers is None:
            self.values = encoded.dictionary
        elif len(encoded.dictionary) > num_known:
            rows = np.empty(len(encoded.dictionary), np.intp)
            rows[numbers] = np.arange(len(numbers))
            self.values = cells.take(rows)
        return numbers[num_known:]


class Groups:
    """With no columns, all the rows are one group."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self._table, self._columns = table, columns
        self._cells = [_Numbering() for _ in columns]
        # For each column after the first: the group so far, and then that column's cell.
        self._pairs = [_Numbering() for _ in columns[1:]]

    def __len__(self) -> int:
        return len((self._pairs or self._cells)[-1].values) if self._columns else 1

    def numbered(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, NDArray[np.int32]]]:
        """Each batch, with its rows' groups."""
        waiting, num_rows = [], 0
        for batch in batches:
            waiting.append(batch)
            num_rows += batch.size
            if num_rows >= ROWS_PER_KNOWN_GROUP * len(self):
                yield from self._number(waiting)
                waiting, num_rows = [], 0
        if waiting:
            yield from self._number(waiting)

    def sorted(self, is_used: NDArray[np.bool_]) -> tuple[list[Key], NDArray[np.intp]]:
        """The keys in order, and each group's place among them, or -1.

        Groups that stand for the same values, such as 1 and 1.0, share a place.
        """
        values = [
            list(map(_plain, self._table.key_values(column, numbering.values)))
            for column, numbering in zip(self._columns, self._cells, strict=True)
        ]
        for name, column in zip(self._table.names_of(self._columns), values, strict=True):
            _point_out_lookalikes(name, column)
        keys: list[Key] = [(value,) for value in values[0]] if values else [()]
        for later, pairs in zip(values[1:], self._pairs, strict=True):
            keys = [(*keys[pair >> 32], later[pair % 2**32]) for pair in pairs.values.to_pylist()]
        # In the order of the file, which is often nearly sorted.
        used = {key: None for key, wanted in zip(keys, is_used.tolist(), strict=True) if wanted}
        has_gaps = any(None in column or math.nan in column for column in values)
        ordered = sorted(used, key=_with_gaps_last if has_gaps else None)
        places = {key: place for place, key in enumerate(ordered)}
        return ordered, np.array([places.get(key, -1) for key in keys], np.intp)

    def _number(self, batches: list[Batch]) -> Iterator[tuple[Batch, NDArray[np.int32]]]:
        ends = np.cumsum([batch.size for batch in batches])
        columns = zip(*(batch.keys for batch in batches), strict=True)
        groups, *others = [*map(_Numbering.of, self._cells, columns)] or [
            np.zeros(ends[-1], np.int32)
        ]
        for other, pairs in zip(others, self._pairs, strict=True):
            groups = pairs.of([groups.astype(np.int64) << 32 | other])
        return zip(batches, np.split(groups, ends[:-1]), strict=True)


def _plain(value: Any) -> Any:
    """The same for equal values in any file. Containers find one NaN object equal to itself."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, float) and math.isnan(value):
        return math.nan
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if is_whole or isinstance(value, bool) else value


def _point_out_lookalikes(name: str, values: list[Any]) -> None:
    """They may be slips of typing, or different codes. Only the user knows."""
    first_spellings: dict[str, str] = {}
    for value in values if isinstance(values[0], str) else []:
        loosely = " ".join(unicodedata.normalize("NFKC", value).casefold().rstrip(".").split())
        if (first := first_spellings.setdefault(loosely, value)) != value:
            notice(
                f"column {quoted(name)} has values that differ only in case, spacing or a full "
                f"stop, such as {quoted(first)} and {quoted(value)}; they are kept apart"
            )
            return


def _with_gaps_last(key: Key) -> list[tuple[bool, Any]]:
    return [(True, 0) if value is None or value is math.nan else (False, value) for value in key]
