"""Calls peers.cu on PyTorch tensors. Each function returns a call to time.

Their results and scratch are allocated ahead of the call, which favours them.
"""

import ctypes
import functools
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("peers.cu")
LIBRARY = SOURCE.parent.parent / "build" / "bench" / "peers.so"


@functools.cache
def library():
    if not LIBRARY.exists() or LIBRARY.stat().st_mtime < SOURCE.stat().st_mtime:
        LIBRARY.parent.mkdir(parents=True, exist_ok=True)
        options = ["-O3", "-std=c++17", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *options, SOURCE, "-o", LIBRARY], check=True)
    return ctypes.CDLL(str(LIBRARY))


def bind(name, result, *arguments):
    function = getattr(library(), name)
    converted = [ctypes.c_void_p(a.data_ptr()) if hasattr(a, "data_ptr") else a for a in arguments]

    def call():
        if status := function(*converted):
            raise RuntimeError(f"{name} failed with CUDA error {status}")
        return result

    call.arguments = arguments  # keeps the memory behind the pointers alive
    return call


def bind_cub(name, result, *arguments):
    import torch

    size = ctypes.c_size_t()
    bind(name, result, None, ctypes.byref(size), *arguments)()
    scratch = result.new_empty(size.value, dtype=torch.uint8)
    return bind(name, result, scratch, ctypes.byref(size), *arguments)


def cub_sum(values):
    total = values.new_empty(())
    return bind_cub(f"cub_sum_float{8 * values.itemsize}", total, values, len(values), total)


def cub_count(keys, groups):
    counts = keys.new_empty(groups)
    return bind_cub("cub_count", counts, keys, len(keys), counts, groups)


def atomics(keys, groups, values=None, *, is_shared):
    if values is None:
        counts = keys.new_empty(groups)
        return bind("atomic_count", counts, keys, len(keys), counts, groups, is_shared)
    totals = values.new_empty(groups)
    return bind("atomic_sum", totals, keys, values, len(keys), totals, groups, is_shared)


def popcount_labels(rows, centers):
    """For rows of bytes."""
    import torch

    labels = rows.new_empty(len(rows), dtype=torch.int32)
    arguments = rows, len(rows), rows.shape[1] // 4, centers, len(centers), labels
    return bind("popcount_labels", labels, *arguments)
