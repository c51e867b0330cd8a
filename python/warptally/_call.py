"""Turns one call's Python arguments into the core's, or says what is wrong with them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warptally import _core
from warptally._libraries import library_of

_TYPES = "bool, integers, float16, bfloat16, float32 or float64"
_ELEMENT_TYPES = {kind.name: kind for kind in _core.ElementType}
_LARGEST_SAFE_INTEGER = 2**53


class Call:
    def __init__(self, function: str, first: object) -> None:
        self._function = function
        self.library = library_of(first)

    def message(self, argument: str, rule: str, value: str) -> str:
        return f"{self._function}: {argument} must {rule}, got {value}"

    def integer(self, argument: str, value: Any, least: int, bits: int = 63) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            raise TypeError(self.message(argument, "be an integer", repr(value))) from None
        if number < least:
            raise ValueError(self.message(argument, f"be at least {least}", str(number)))
        if number >= 1 << bits:
            raise ValueError(self.message(argument, f"be below 2^{bits}", str(number)))
        return number

    def number(self, argument: str, value: Any) -> float:
        if not hasattr(value, "__float__") or isinstance(value, str):
            raise TypeError(self.message(argument, "be a number", repr(value)))
        return float(value)

    def choice(self, argument: str, value: object, names: list[str]) -> None:
        if not isinstance(value, str) or value not in names:
            rule = "be " + " or ".join(map(repr, names))
            raise ValueError(self.message(argument, rule, repr(value)))

    def run_options(self, device: object, threads: int | None) -> _core.RunOptions:
        most = 0 if threads is None else self.integer("threads", threads, 1, bits=31)
        try:
            # str() also reads a torch.device.
            return _core.RunOptions(str(device), most, self.library.stream)
        except ValueError as error:
            raise ValueError(f"{self._function}: {error}") from None

    def array(self, argument: str, value: Any) -> _core.Array:
        """A view of `value`. Only a container that is not an array is copied."""
        if isinstance(value, np.ndarray):
            return self._view_numpy(argument, value)
        if not hasattr(value, "__dlpack__") or type(value).__module__.startswith("pyarrow"):
            return self._view_numpy(argument, self._to_numpy(argument, value))
        try:
            return _core.Array.from_dlpack(self.library.capsule(value))
        except (TypeError, BufferError, ValueError, RuntimeError) as error:
            rule = f"be a dense array of {_TYPES} on the CPU or a CUDA GPU"
            found = f"{type(value).__name__} of {getattr(value, 'dtype', 'another kind')}"
            raise TypeError(self.message(argument, rule, found)) from error

    def result(self, length: int, dtype: str) -> tuple[Any, _core.Array]:
        """A new vector in the caller's library, and the core's view of it."""
        vector = self.library.empty(length, dtype)
        return vector, self.array("result", vector)

    def _view_numpy(self, argument: str, array: NDArray[Any]) -> _core.Array:
        # NumPy imports its masked arrays only when they are used, which takes time.
        if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
            raise TypeError(self.message(argument, "have no mask", "a masked array"))
        kind = _ELEMENT_TYPES.get(array.dtype.name)
        if kind is None:
            raise TypeError(self.message(argument, f"hold {_TYPES}", str(array.dtype)))
        address = array.__array_interface__["data"][0]
        swapped = not array.dtype.isnative
        return _core.Array.from_host_memory(
            array, address, kind, array.shape, array.strides, swapped
        )

    def _to_numpy(self, argument: str, value: Any) -> NDArray[Any]:
        try:
            array = np.asarray(value)
        except ValueError as error:
            rule = "have rows of one length"
            raise ValueError(self.message(argument, rule, "ragged rows")) from error
        if array.dtype == object and hasattr(value, "isna"):
            array = self._from_nullable_pandas(argument, value)
        if array.dtype == np.float64 and array.ndim > 0:
            self._refuse_rounded_integers(argument, value, array)
        return array

    def _from_nullable_pandas(self, argument: str, table: Any) -> NDArray[Any]:
        missing = np.argwhere(np.asarray(table.isna()))
        if len(missing) > 0:
            found = f"one in row {missing[0][0]}"
            raise ValueError(self.message(argument, "have no missing values", found))
        columns = [np.asarray(column) for _, column in table.items()] if table.ndim == 2 else []
        return np.column_stack(columns) if columns else np.asarray(table)

    def _refuse_rounded_integers(self, argument: str, value: Any, array: NDArray[Any]) -> None:
        """NumPy turns a mix of integers and floats into float64, rounding without a word."""
        if array.size == 0 or not max(array.max(), -array.min()) >= _LARGEST_SAFE_INTEGER:
            return
        originals = np.asarray(value.astype(object) if hasattr(value, "isna") else value, object)
        for position in map(tuple, np.argwhere(np.abs(array) >= _LARGEST_SAFE_INTEGER)):
            original = originals[position]
            if isinstance(original, int | np.integer) and int(original) != int(array[position]):
                rule = "have only integers that float64 can hold"
                raise ValueError(self.message(argument, rule, f"{original} in row {position[0]}"))
