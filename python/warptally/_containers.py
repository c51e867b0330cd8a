"""Lists, pandas and Arrow as NumPy arrays, without NumPy's silent changes to their values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Message = Callable[[str, str], str]
"""Words an error about the argument, from the rule that it broke and what was found."""

NUMBERS = "bool, integers, float16, bfloat16, float32 or float64"
_LARGEST_SAFE_INTEGER = 2**53


def to_numpy(value: Any, message: Message) -> NDArray[Any]:
    _refuse_missing(value, message)
    if hasattr(value, "isna") and value.ndim == 2 and value.shape[1] > 0:
        array = _stack_columns(value, message)
    else:
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(message("have rows of one length", "ragged rows")) from error
    if array.dtype == object and array.ndim == 0:
        raise TypeError(message(f"be an array of {NUMBERS}", type(value).__name__))
    if array.dtype == object or (array.dtype == np.float64 and isinstance(value, list | tuple)):
        _refuse_changed_integers(value, array, message)
    return array


def _refuse_missing(value: Any, message: Message) -> None:
    """NumPy would make them NaN, or drop the mask."""
    missing: Any = []
    if hasattr(value, "null_count") and hasattr(value, "is_null"):
        missing = np.flatnonzero(value.is_null())
    elif hasattr(value, "isna"):
        for column in [c for _, c in value.items()] if value.ndim == 2 else [value]:
            # In a column of plain floats, NaN is a value.
            if not isinstance(column.dtype, np.dtype):
                missing = [*missing, *np.flatnonzero(column.isna())[:1]]
    elif isinstance(value, list | tuple) and value and _has_masked_rows(value):
        raise TypeError(message("have no mask", "a masked array"))
    if len(missing) > 0:
        raise ValueError(message("have no missing values", f"one in row {min(missing)}"))


def _has_masked_rows(rows: Any) -> bool:
    return isinstance(rows[0], np.ndarray) and any(map(np.ma.isMaskedArray, rows))


def _stack_columns(table: Any, message: Message) -> NDArray[Any]:
    columns = [np.asarray(column) for _, column in table.items()]
    for name, column in zip(table.columns, columns, strict=True):
        if column.dtype.kind not in "biuf":
            raise TypeError(message(f"hold {NUMBERS}", f"{column.dtype} in column {name!r}"))
    if all(dtype == columns[0].dtype for dtype in table.dtypes):
        return np.asarray(table)  # which needs no copy
    array = np.column_stack(columns)
    for column, converted in zip(columns, array.T, strict=True):
        if column.dtype.kind in "iu" and array.dtype.kind == "f":
            _refuse_changed_integers(column, converted, message)
    return array


def _refuse_changed_integers(value: Any, array: NDArray[Any], message: Message) -> None:
    """NumPy rounds a mix of integers and floats to float64, and keeps huge integers as objects."""
    is_float = array.dtype != object
    suspects = np.argwhere(np.abs(array) >= _LARGEST_SAFE_INTEGER if is_float else array == array)
    originals = np.asarray(value, object) if len(suspects) > 0 else array
    for position in map(tuple, suspects):
        original = originals[position]
        if not isinstance(original, int | np.integer):
            continue
        if int(original) != int(array[position]) or (not is_float and abs(int(original)) >= 2**63):
            rule = "have only integers that " + ("float64" if is_float else "64 bits") + " can hold"
            raise ValueError(message(rule, f"{original} in row {position[0]}"))
