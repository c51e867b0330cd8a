"""One call's arguments: `_core.Call` reads them, and this brings arrays to NumPy."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warptally import _core
from warptally._containers import to_numpy


@functools.cache
def numpy_type(name: str) -> np.dtype[Any]:
    """NumPy has no bfloat16 of its own, so that becomes float32."""
    return np.dtype(name.replace("bfloat16", "float32"))


class Call(_core.Call):
    __slots__ = ()

    def on_host(self, argument: str, value: Any) -> NDArray[Any]:
        """`value` for NumPy to read, which may be `value` itself."""
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            array = to_numpy(value, functools.partial(self.message, argument))
            return np.asarray(array, numpy_type(self.array(argument, array).type))
        own = Call(self.function, value)  # so that it is read on its own library's stream
        return own.copy_to_host(own.array(argument, value))

    def copy_to_host(self, view: _core.Array) -> NDArray[Any]:
        is_bfloat = view.type == "bfloat16"
        copy = np.empty(view.shape, np.uint16 if is_bfloat else numpy_type(view.type))
        _core.copy_to_host(view, self.array("copy", copy), self.run_options("auto", None))
        # Its bits are the upper half of a float32's.
        return np.asarray(copy.astype(np.uint32) << 16).view(np.float32) if is_bfloat else copy
