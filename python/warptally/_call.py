"""Turns one call's Python arguments into the core's, or says what is wrong with them."""

import functools
import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from warptally import _core
from warptally._containers import NUMBERS, to_numpy
from warptally._libraries import library_of
from warptally._ranks import Ranks
from warptally._result_types import numpy_type

_ELEMENT_TYPES = {kind.name: kind for kind in _core.ElementType}


@functools.cache
def element_type_of(dtype: np.dtype[Any]) -> _core.ElementType:
    """Raises KeyError if there is none."""
    return _ELEMENT_TYPES[dtype.name]


class Call:
    def __init__(self, function: str, first: object, ranks: Ranks | None = None) -> None:
        self._function = function
        self.ranks = ranks
        self.library = library_of(first)

    def message(self, argument: str, rule: str, value: str) -> str:
        return f"{self._function}: {argument} must {rule}, got {value}"

    def integer(self, argument: str, value: Any, least: int, bits: int = 63) -> int:
        try:
            number = operator.index(value)
        except TypeError as error:
            found = f"{reprlib.repr(value)} ({error})"
            raise TypeError(self.message(argument, "be an integer", found)) from None
        if number < least:
            rule = f"be at least {least}" if least else "not be negative"
            raise ValueError(self.message(argument, rule, str(number)))
        if number >= 1 << bits:
            raise ValueError(self.message(argument, f"be below 2^{bits}", str(number)))
        return number

    def number(self, argument: str, value: Any) -> float:
        if (
            not hasattr(value, "__float__")
            or isinstance(value, str)
            or getattr(value, "ndim", 0) > 0
        ):
            raise TypeError(self.message(argument, "be a number", repr(value)))
        try:
            return float(value)
        except OverflowError:
            raise ValueError(self.message(argument, "fit float64", reprlib.repr(value))) from None

    def choice(self, argument: str, value: object, names: list[str]) -> None:
        if not isinstance(value, str) or value not in names:
            rule = "be " + " or ".join(map(repr, names))
            raise ValueError(self.message(argument, rule, repr(value)))

    def run_options(self, device: object, threads: int | None) -> _core.RunOptions:
        most = 0 if threads is None else self.integer("threads", threads, 1, bits=31)
        lender = None if self.library.gpu is None else self
        try:
            # str() also reads a torch.device.
            return _core.RunOptions(str(device), most, self.library.stream, lender, self.ranks)
        except ValueError as error:
            raise ValueError(f"{self._function}: {error}") from None

    def whole_shape(self, array: _core.Array) -> list[int]:
        """With the rows of every rank."""
        shape = array.shape
        return (
            shape if self.ranks is None else [self.ranks.total_rows(*shape[:1] or [1]), *shape[1:]]
        )

    def axes(self, axis: Any, argument: str, rank: int) -> list[int]:
        """One axis of `argument` or a tuple of them, each counted from 0."""
        try:
            return list(normalize_axis_tuple(axis, rank))
        except TypeError:
            rule = "be an integer or a tuple of them"
            raise TypeError(self.message("axis", rule, repr(axis))) from None
        except (ValueError, OverflowError) as error:
            rule = f"name different axes of the {rank} that {argument} has"
            kind = np.exceptions.AxisError if isinstance(error, IndexError) else ValueError
            raise kind(self.message("axis", rule, repr(axis))) from None

    def element_type(self, dtype: Any) -> _core.ElementType:
        """From a NumPy, PyTorch or JAX type."""
        name = str(dtype).removeprefix("torch.")
        try:
            name = name if name in _ELEMENT_TYPES else np.dtype(dtype).name
        except TypeError:
            name = repr(dtype)
        if name not in _ELEMENT_TYPES:
            raise TypeError(self.message("dtype", "be an integer or float type", name))
        return _ELEMENT_TYPES[name]

    def dtype(self, dtype: Any, default: str) -> str:
        """The name of the result's type. The core refuses one that cannot hold a total."""
        return default if dtype is None else self.element_type(dtype).name

    def empty_mean(self, empty: Any, dtype: str) -> float:
        number = self.number("empty", empty)
        if "int" in dtype and abs(number) > 2**53 - 1:  # it may have been rounded
            raise ValueError(
                self.message("empty", "be within 2^53 for an integer dtype", str(number))
            )
        return number

    def array(self, argument: str, value: Any) -> _core.Array:
        """A view of `value`. Only a container that is not an array is copied."""
        if type(value) is np.ndarray:
            return self._view_numpy(argument, value)
        # DLPack has no place for a mask or for nulls.
        may_have_gaps = isinstance(value, np.ndarray) or hasattr(type(value), "null_count")
        if may_have_gaps or not hasattr(value, "__dlpack__"):
            return self._view_numpy(
                argument, to_numpy(value, functools.partial(self.message, argument))
            )
        try:
            return _core.Array.from_dlpack(self.library.capsule(value))
        except (TypeError, BufferError, ValueError, RuntimeError, AttributeError) as error:
            rule = f"be a dense array of {NUMBERS} on the CPU or a CUDA GPU"
            found = f"{type(value).__name__} of {getattr(value, 'dtype', 'another kind')}"
            raise TypeError(self.message(argument, rule, found)) from error

    def on_host(self, argument: str, value: Any) -> NDArray[Any]:
        """`value` for NumPy to read, which may be `value` itself."""
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            array = to_numpy(value, functools.partial(self.message, argument))
            return np.asarray(array, numpy_type(self._view_numpy(argument, array).type))
        own = Call(self._function, value)  # so that it is read on its own library's stream
        return own.copy_to_host(own.array(argument, value))

    def copy_to_host(self, view: _core.Array) -> NDArray[Any]:
        is_bfloat = view.type.name == "bfloat16"
        copy = np.empty(view.shape, np.uint16 if is_bfloat else numpy_type(view.type))
        _core.copy_to_host(view, self._view_numpy("copy", copy), self.run_options("auto", None))
        # Its bits are the upper half of a float32's.
        return np.asarray(copy.astype(np.uint32) << 16).view(np.float32) if is_bfloat else copy

    def result(self, shape: Sequence[int], dtype: str) -> tuple[Any, _core.Array]:
        """A new array in the caller's library, and the core's view of it."""
        try:
            array = self.library.empty(shape, dtype)
        except TypeError as error:
            rule = "be one that the result's library has (NumPy gets bfloat16 from ml_dtypes)"
            raise TypeError(self.message("dtype", rule, dtype)) from error
        if type(array) is np.ndarray:
            return array, self._view_numpy("result", array)
        return array, _core.Array.from_dlpack(self.library.own_capsule(array))

    def finished(self, filled: Any) -> Any:
        """What to return for an array from `result`."""
        return self.library.finished(filled)

    def lend(self, num_bytes: int) -> _core.Array:
        """Scratch memory for the core, from the library's own allocator."""
        return self.result([num_bytes], "uint8")[1]

    def _view_numpy(self, argument: str, array: NDArray[Any]) -> _core.Array:
        try:
            kind = element_type_of(array.dtype)
        except KeyError:
            raise TypeError(self.message(argument, f"hold {NUMBERS}", str(array.dtype))) from None
        address = array.__array_interface__["data"][0]
        swapped = not array.dtype.isnative
        return _core.Array.from_host_memory(
            array, address, kind, array.shape, array.strides, swapped
        )
