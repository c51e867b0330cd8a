"""Turns a column of cells into numbers.

Every cell is checked, since a reader that guesses types turns a column with a typo into text.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warptally.cli import numerals
from warptally.cli.numerals import Kind, Marks
from warptally.cli.records import PADDING
from warptally.cli.table import Form, Numbers

MOST_DIGITS = 18
_WHOLE = "-?(?:0|[1-9][0-9]*)"
# Once a cell of one of these kinds has been seen, more cells of its pattern say nothing new.
_USUAL_CELLS = {
    Kind.DECIMAL_POINT: f"{_WHOLE}(?:[.][0-9]+)?",
    Kind.DECIMAL_COMMA: f"{_WHOLE}(?:,[0-9]+)?",
    Kind.EITHER_POINT: f"{_WHOLE}|-?[1-9][0-9]{{0,2}}[.][0-9]{{3}}",
    Kind.UNMARKED: _WHOLE,
}
_FIRST_CELLS, _SAMPLED_CELLS = 16, 256


class BadCellError(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


@dataclass(frozen=True)
class Cells:
    """Some of a column's cells, before the table's marks are known."""

    text: Any  # with 0 for a missing one
    kinds: Counter[Kind]
    missing: NDArray[np.bool_] | None
    floats: NDArray[np.float64] | None  # if all are usual, with a point for a decimal mark


def survey(text: Any) -> Cells:
    first_kinds = set(map(numerals.kind_of, text[:_FIRST_CELLS].to_pylist()))
    usual = next((kind for kind in _USUAL_CELLS if kind in first_kinds), Kind.UNMARKED)
    rows = np.flatnonzero(~_matching(text, _USUAL_CELLS[usual]))
    kinds, missing = Counter[Kind](), None
    if len(rows):
        text = pc.utf8_trim(text, PADDING)
        rest = text.take(rows)
        for kind, pattern in {Kind.TEXT: numerals.ANY_NUMBER, **numerals.PATTERNS}.items():
            found = _matching(rest, pattern) != (kind == Kind.TEXT)
            if not found.any():
                continue
            kinds[kind] = int(found.sum())
            if kind == Kind.MISSING:
                missing = np.zeros(len(text), bool)
                missing[rows[found]] = True
                text = pc.if_else(missing, "0", text)
            rows, rest = rows[~found], rest.filter(~found)
    is_plain = usual != Kind.DECIMAL_COMMA and kinds.keys() <= {Kind.MISSING}
    kinds += Counter({usual: len(text) - kinds.total()})
    return Cells(text, kinds, missing, np.asarray(text.cast(pa.float64())) if is_plain else None)


def kinds_of_unread(text: Any) -> Counter[Kind]:
    """Enough to tell whether a column is numeric. Words are common, and slow to survey in full."""
    if len(text) > 4 * _SAMPLED_CELLS:
        sample = np.random.default_rng(0).integers(0, len(text), _SAMPLED_CELLS)
        if survey(text.take(sample)).kinds.keys() == {Kind.TEXT}:
            return Counter({Kind.TEXT: len(text)})
    return survey(text).kinds


def is_numeric(kinds: Counter[Kind]) -> bool:
    numbers = sum(kinds[kind] for kind in numerals.NUMBER_KINDS)
    return not kinds[Kind.CODE] and numerals.mostly_numbers(numbers, kinds[Kind.TEXT])


class NumberReader:
    """Reads one column, piece by piece."""

    def __init__(self) -> None:
        self.fits_as_written = True
        self._scale = 0
        self._whole_digits: int | None = None

    def read(self, cells: Cells, marks: Marks, form: Form) -> Numbers:
        """Raises BadCellError, or ValueError if earlier pieces prove to need another form."""
        text, floats = cells.text, cells.floats
        has_marks = not cells.kinds.keys() <= {Kind.UNMARKED, Kind.MISSING}
        if floats is None or (has_marks and marks.decimal != "."):
            text = _with_plain_marks(cells, marks)
            floats = np.asarray(text.cast(pa.float64()))
        _refuse_first(np.isinf(floats))
        if form == Form.AS_WRITTEN and self.fits_as_written:
            is_first = self._whole_digits is None
            if written := _as_written(text, floats, self._scale):
                integers, self._scale = written
                digits = len(str(np.abs(integers).max())) - self._scale
                self._whole_digits = max(self._whole_digits or 0, digits)
                if self._whole_digits + self._scale <= MOST_DIGITS:
                    return Numbers(integers, cells.missing, self._scale)
            self.fits_as_written = False
            if not is_first:
                raise ValueError("the column must be read again, as floats")
        return Numbers(_as_binary(text, floats, form), cells.missing)


def _as_written(
    text: Any, floats: NDArray[np.float64], least_scale: int
) -> tuple[NDArray[np.int64], int] | None:
    """Integers, and the power of ten that divides them."""
    scales = range(least_scale, MOST_DIGITS + 1)
    lengths = np.asarray(pc.binary_length(text))
    # Numbers of up to 15 digits have different floats, unless one such as 1e-999 has underflowed.
    if lengths.max() <= 15 and not (lengths[floats == 0] > 5).any():
        largest = float(np.abs(floats).max())
        for scale in (scale for scale in scales if largest * 10.0**scale < 1e15):
            scaled = np.rint(floats * 10.0**scale)
            if np.array_equal(scaled / 10.0**scale, floats):
                return scaled.astype(np.int64), scale
    for scale in scales:
        try:  # The cast refuses to lose a digit.
            decimals = text.cast(pa.decimal128(MOST_DIGITS, scale))
        except pa.ArrowInvalid:
            continue
        return np.frombuffer(decimals.buffers()[1], np.int64)[: 2 * len(text) : 2], scale
    return None


def _as_binary(text: Any, floats: NDArray[np.float64], form: Form) -> NDArray[Any]:
    """A whole number must keep every digit."""
    large = np.flatnonzero(np.abs(floats) >= 2**53)
    if form != Form.FLOATS and len(large) == 0 and np.array_equal(floats, np.rint(floats)):
        return floats.astype(np.int64)
    if form != Form.FLOATS and len(large) and _matching(text, "-?[0-9]+").all():
        try:
            return np.asarray(text.cast(pa.int64()))
        except pa.ArrowInvalid:
            pass  # and float64 may hold them
    large = large[_matching(text.take(large), "-?[0-9]+")]
    for row, cell in zip(large.tolist(), text.take(large).to_pylist(), strict=True):
        if int(cell) != int(floats[row]):
            raise BadCellError(row)
    return floats


def _with_plain_marks(cells: Cells, marks: Marks) -> Any:
    text = cells.text
    is_bad = ~_matching(text, marks.pattern)
    if cells.kinds[Kind.CODE]:
        is_bad |= _matching(text, numerals.PATTERNS[Kind.CODE])
    _refuse_first(is_bad)
    changes = [(mark, "") for mark in marks.thousands] + [(numerals.MINUS_SIGN, "-")]
    for mark, plain in changes + [(",", ".")] * (marks.decimal == ","):
        text = pc.replace_substring(text, mark, plain)
    return pc.ascii_ltrim(text, "+")


def _matching(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _refuse_first(refused: NDArray[np.bool_]) -> None:
    if refused.any():
        raise BadCellError(int(refused.argmax()))
