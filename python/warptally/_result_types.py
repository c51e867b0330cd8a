"""The type that a total has unless the caller names one."""

import functools
from typing import Any

import numpy as np

from warptally._core import ElementType


@functools.cache
def numpy_type(kind: ElementType) -> np.dtype[Any]:
    """NumPy has no bfloat16 of its own, so that becomes float32."""
    return np.dtype(kind.name.replace("bfloat16", "float32"))


@functools.cache
def total_type(*inputs: ElementType, is_mean: bool = False) -> str:
    names = {kind.name for kind in inputs}
    if not any("float" in name for name in names):
        if is_mean:
            return "float64"
        return "uint64" if all(name.startswith("uint") for name in names) else "int64"
    if len(names) == 1:
        return names.pop()
    return np.result_type(*map(numpy_type, inputs)).name


def count_type(*weights: ElementType) -> str:
    return "float64" if any("float" in kind.name for kind in weights) else "int64"
