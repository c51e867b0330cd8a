"""How each array library lends its memory, names its stream and receives results.

None of them is imported here: a caller who passes one of their arrays has done that.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from warptally._core import ELEMENT_TYPES

# DLPack's device types for GPU memory: plain and managed.
_DLPACK_GPU = (2, 13)
# DLPack calls CUDA's default stream 1, since 0 would be ambiguous.
_DLPACK_DEFAULT_STREAM = 1


@functools.lru_cache(maxsize=128)
def type_name(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    return name if name in ELEMENT_TYPES else np.dtype(dtype).name


@functools.lru_cache(maxsize=128)
def _may_have_gaps(kind: type) -> bool:
    """DLPack has no place for a mask or for nulls."""
    return issubclass(kind, np.ndarray) or hasattr(kind, "null_count")


class Library:
    """NumPy, and the behaviour that the others refine. Made from the call's first argument."""

    stream = 0
    """The handle of the CUDA stream on which the call's work is ordered."""

    gpu: int | None = None
    """The GPU that the stream belongs to, if results are allocated on one."""

    has_borrowed = False
    """Whether the call reads another library's GPU memory, which may be reused once it returns."""

    empty: Any = staticmethod(np.empty)
    """Takes a shape and the name of a type, and gives an array for the core to fill."""

    def finished(self, filled: Any) -> Any:
        """The result for an array that came from `empty`."""
        return filled[()] if filled.ndim == 0 else filled

    def from_numpy(self, values: NDArray[Any]) -> Any:
        return values

    def example(self) -> Any:
        """An empty array that `library_of` gives this library and device for."""
        return self.from_numpy(np.empty(0, np.uint8))

    def export_own(self, array: Any) -> object:
        """`export` for an array of this library and device, which is already on its stream."""
        return array.__dlpack__()

    def export(self, array: Any) -> object:
        """Any library's array as DLPack, ready to be read on this library's stream.

        Gives None for a container that must go by way of NumPy.
        """
        kind: type = type(array)
        if _may_have_gaps(kind) or not hasattr(array, "__dlpack__"):
            return None
        is_torch = array_api_compat.is_torch_array(array)
        if is_torch:
            array = array.detach().resolve_neg()
        device_type, index = array.__dlpack_device__()
        if device_type not in _DLPACK_GPU:
            return array.__dlpack__()
        self.has_borrowed = True
        stream = (self.stream if index == self.gpu else 0) or _DLPACK_DEFAULT_STREAM
        if is_torch:
            with sys.modules["torch"].cuda.device(index):  # it exports only from the current GPU
                return array.__dlpack__(stream=stream)
        return array.__dlpack__(stream=stream)


class _Torch(Library):
    def __init__(self, torch: Any, tensor: Any) -> None:
        self._torch = torch
        self._first = tensor
        self._device = tensor.device
        if tensor.is_cuda:
            self.gpu = self._device.index
            # As Triton asks. The public way takes longer than a small sum does.
            self.stream = torch._C._cuda_getCurrentRawStream(self.gpu)

    def export_own(self, array: Any) -> object:
        return array

    def export(self, array: Any) -> object:
        if array is self._first or (
            isinstance(array, self._torch.Tensor) and array.device == self._device
        ):
            return array.resolve_neg() if array.is_neg() else array
        return super().export(array)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        kind = getattr(self._torch, dtype)
        try:
            if kind is self._first.dtype:  # each keyword costs a microsecond
                return self._first.new_empty(shape)
            return self._torch.empty(shape, dtype=kind, device=self._device)
        except self._torch.OutOfMemoryError as error:
            raise MemoryError(f"{self._device} has no room for {dtype}{list(shape)}") from error

    def finished(self, filled: Any) -> Any:
        if self.has_borrowed and self.gpu is not None:
            self._torch.cuda.current_stream(self.gpu).synchronize()
        return filled

    def from_numpy(self, values: NDArray[Any]) -> Any:
        return self._torch.from_numpy(values).to(self._device)


class _CuPy(Library):
    def __init__(self, array: Any) -> None:
        self._cupy = sys.modules["cupy"]
        self._device = array.device
        self.gpu = self._device.id
        self._stream = self._cupy.cuda.get_current_stream(self.gpu)
        self.stream = self._stream.ptr

    def export(self, array: Any) -> object:
        if not isinstance(array, self._cupy.ndarray) or array.device != self._device:
            return super().export(array)
        return self.export_own(array)

    def export_own(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)  # which asks it not to wait for anything

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        with self._device:
            return self._cupy.empty(shape, dtype)

    def finished(self, filled: Any) -> Any:
        if self.has_borrowed:
            self._stream.synchronize()
        return filled

    def from_numpy(self, values: NDArray[Any]) -> Any:
        with self._device:
            return self._cupy.asarray(values, blocking=True)


class _Jax(Library):
    """Its arrays cannot be written to, so results pass through NumPy."""

    def __init__(self, array: Any) -> None:
        self._jax = sys.modules["jax"]
        self._device = array.device

    def finished(self, filled: Any) -> Any:
        return self.from_numpy(filled)

    def from_numpy(self, values: NDArray[Any]) -> Any:
        if (
            self._jax.dtypes.canonicalize_dtype(values.dtype) != values.dtype
        ):  # it would narrow them
            return super().finished(values)
        return self._jax.device_put(values, self._device)


_NUMPY = Library()  # calls can share it, since it never asks whether it has borrowed


def library_of(first: object) -> Library:
    if type(first) is np.ndarray:
        return _NUMPY
    if (torch := sys.modules.get("torch")) is not None and isinstance(first, torch.Tensor):
        return _Torch(torch, first)
    if array_api_compat.is_cupy_array(first):
        return _CuPy(first)
    # One that is being traced, or is spread over devices, is refused when it is read.
    if array_api_compat.is_jax_array(first) and hasattr(first, "device"):
        return _Jax(first)
    return _NUMPY
