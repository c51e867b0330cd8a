"""The peers of each total, by name. An entry takes the inputs, and returns a call to time."""

from functools import partial

import numpy as np

import cuda_peers


def torch_bincount(keys, groups, values=None):
    return partial(keys.bincount, values, minlength=groups)


def index_add(keys, groups, values, weights=None):
    def call():
        terms = values if weights is None else values * weights[:, None]
        return values.new_zeros(groups, *values.shape[1:]).index_add_(0, keys, terms)

    return call


def cupy_bincount(keys, groups):
    import cupy

    return partial(cupy.bincount, cupy.from_dlpack(keys), minlength=groups)


def cupy_average(values, weights):
    import cupy

    return partial(cupy.average, cupy.from_dlpack(values), weights=cupy.from_dlpack(weights))


def segment_sum(keys, groups, values):
    import jax

    compiled = jax.jit(partial(jax.ops.segment_sum, num_segments=groups))
    values, keys = jax.dlpack.from_dlpack(values), jax.dlpack.from_dlpack(keys)
    return lambda: compiled(values, keys).block_until_ready()


SUM = {"NumPy": lambda x: x.sum, "PyTorch": lambda x: x.sum, "CUB": cuda_peers.cub_sum}

DOT = dict.fromkeys(["NumPy", "PyTorch"], lambda x, y: partial(x.dot, y))

AVERAGE = {"NumPy": lambda x, w: partial(np.average, x, weights=w), "CuPy": cupy_average}

# These take keys and the number of groups, and then values and weights unless they only count.
KEYED = {
    "NumPy": lambda keys, groups, values=None: partial(np.bincount, keys, values, groups),
    "torch.bincount": torch_bincount,
    "index_add_": index_add,
    "CuPy": cupy_bincount,
    "JAX": segment_sum,
    "CUB": cuda_peers.cub_count,
    "global atomics": partial(cuda_peers.atomics, is_shared=False),
    "shared atomics": partial(cuda_peers.atomics, is_shared=True),
}
