"""Turns a column of cells into numbers.

Every cell is checked, since a reader that guesses types turns a column with a typo into text.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warptally.cli import numerals
from warptally.cli.cell_bytes import CellBytes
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
    is_unusual, floats = _read_usual(text, usual)
    rows = np.flatnonzero(is_unusual)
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
            if found.all():
                break
            rows, rest = rows[~found], rest.filter(~found)
    is_plain = kinds.keys() <= {Kind.MISSING}
    kinds += Counter({usual: len(text) - kinds.total()})
    return Cells(text, kinds, missing, floats if is_plain else None)


def _read_usual(text: Any, usual: Kind) -> tuple[NDArray[np.bool_], NDArray[np.float64] | None]:
    """Which cells may be of another kind, and the floats with 0 for those."""

    def cast(is_unusual: NDArray[np.bool_], to: Any) -> NDArray[np.float64]:
        cells = pc.if_else(is_unusual, "0", text) if is_unusual.any() else text
        return np.asarray(cells.cast(to), np.float64)

    if usual in (Kind.UNMARKED, Kind.DECIMAL_POINT):
        is_whole = usual == Kind.UNMARKED
        is_unusual = _look_unusual(CellBytes(text), is_whole)
        # The cast refuses the right characters in a wrong order, such as 1.2.3 or 4-5.
        with suppress(pa.ArrowInvalid):
            return is_unusual, cast(is_unusual, pa.int64() if is_whole else pa.float64())
    is_unusual = ~_matching(text, _USUAL_CELLS[usual])
    return is_unusual, None if usual == Kind.DECIMAL_COMMA else cast(is_unusual, pa.float64())


def _look_unusual(cells: CellBytes, is_whole: bool) -> NDArray[np.bool_]:
    """Those that are empty, have a leading zero, or have more than digits, a minus and a point."""
    first, second = cells.at(0), cells.at(1)
    is_unusual = (cells.lengths == 0) | ((first == ord("0")) & (second >= ord("0")))
    is_other = (cells.all - np.uint8(ord("0")) > 9) & (cells.all != ord("-"))
    if is_whole:
        is_unusual |= (first == ord("-")) & (second == ord("0"))  # No integer keeps the sign of -0.
    else:
        is_other &= cells.all != ord(".")
    is_unusual[cells.cells_with(is_other)] = True
    return np.asarray(is_unusual)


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
    """Reads one column, piece by piece, and gives what it would for the column whole."""

    def __init__(self) -> None:
        self.best_form = Form.AS_WRITTEN  # that the cells so far allow
        self._scale = self._whole_digits = 0
        self._is_first = True
        self._has_floats = self._has_long_integers = False

    def read(self, cells: Cells, marks: Marks, form: Form) -> Numbers:
        """Raises BadCellError, or ValueError if earlier pieces prove to need another form."""
        text, floats = cells.text, cells.floats
        has_marks = not cells.kinds.keys() <= {Kind.UNMARKED, Kind.MISSING}
        if floats is None or (has_marks and marks.decimal != "."):
            text = _with_plain_marks(cells, marks)
            floats = np.asarray(text.cast(pa.float64()))
        _refuse_first(np.isinf(floats))
        is_first, self._is_first = self._is_first, False
        if min(form, self.best_form) == Form.AS_WRITTEN:
            if written := _as_written(text, floats, self._scale):
                integers, self._scale = written
                digits = len(str(np.abs(integers).max())) - self._scale
                self._whole_digits = max(self._whole_digits, digits)
                if self._whole_digits + self._scale <= MOST_DIGITS:
                    return Numbers(integers, cells.missing, self._scale)
            self.best_form = Form.NATURAL
            if not is_first:
                raise ValueError("the column must be read again")
        if min(form, self.best_form) == Form.FLOATS:
            return Numbers(_checked_floats(text, floats), cells.missing)
        values = _whole_numbers(text, floats)
        self._has_floats |= values is None
        self._has_long_integers |= values is not None and bool(np.abs(floats).max() >= 2**53)
        if self._has_floats and self._has_long_integers:
            self.best_form = Form.FLOATS
            raise ValueError("the column must be read again")
        return Numbers(_checked_floats(text, floats) if values is None else values, cells.missing)


class NumberReaders(defaultdict[int, NumberReader]):
    """By column."""

    def __init__(self) -> None:
        super().__init__(NumberReader)
        self._num_steps_down = 0

    def have_changed_form(self) -> bool:
        """Since this was last asked."""
        before = self._num_steps_down
        self._num_steps_down = sum(Form.AS_WRITTEN - reader.best_form for reader in self.values())
        return self._num_steps_down > before


def values_of(distinct: Any, marks_for: Callable[[Counter[Kind]], Marks]) -> list[Any]:
    """Numbers if all the cells that are not missing are, and otherwise the text."""
    cells = survey(distinct)
    if is_numeric(cells.kinds) and not cells.kinds[Kind.TEXT]:
        with suppress(BadCellError):
            numbers = NumberReader().read(cells, marks_for(cells.kinds), Form.NATURAL)
            values = numbers.values.astype(object)
            if numbers.missing is not None:
                values[numbers.missing] = None
            return list(values)
    return list(pc.utf8_trim(distinct, PADDING).to_pylist())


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
    # Arrow refuses to lose a digit, but only of the 38 digits and places that its decimals have.
    for scale in scales if lengths.max() <= 38 else []:
        with suppress(pa.ArrowInvalid):
            decimals = text.cast(pa.decimal128(MOST_DIGITS, scale))
            integers = np.frombuffer(decimals.buffers()[1], np.int64)[: 2 * len(text) : 2]
            is_right = np.allclose(integers / 10.0**scale, floats, rtol=1e-15, atol=0)
            return (integers, scale) if is_right else None
    return None


def _whole_numbers(text: Any, floats: NDArray[np.float64]) -> NDArray[np.int64] | None:
    if np.abs(floats).max() < 2**53:
        is_whole = np.array_equal(floats, np.rint(floats))
        return floats.astype(np.int64) if is_whole else None
    with suppress(pa.ArrowInvalid):
        return np.asarray(text.cast(pa.int64()))
    return None


def _checked_floats(text: Any, floats: NDArray[np.float64]) -> NDArray[np.float64]:
    """A whole number must keep every digit."""
    large = np.flatnonzero(np.abs(floats) >= 2**53)
    large = large[_matching(text.take(large), "-?[0-9]+")] if len(large) else large
    for row in large.tolist():
        if int(text[row].as_py()) != int(floats[row]):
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
