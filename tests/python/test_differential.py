"""Random calls, each run in many ways, which must agree with each other and with rationals.

--calls and --first-seed choose the calls, and --ways shortens each. `pytest -n` shares them out.
"""

import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import warptally as wt
from conftest import AXIS_STRATEGIES, KEYED_STRATEGIES, LAYOUTS
from outcomes import assert_same_outcome
from random_calls import DRAWERS, draw_call
from warptally import _core

pytestmark = [
    pytest.mark.filterwarnings("ignore:kmeans. the number of distinct"),
    pytest.mark.filterwarnings("ignore:Converting input from bool"),
]

SEEDS_PER_TEST = 100
NEVER = 2**40

# The values of each field of the tuning that a kind of call reads. None leaves it alone.
BY_POSITION = {"totals_strategy": [None, *AXIS_STRATEGIES]}
BY_KEY = {"totals_strategy": [None, *KEYED_STRATEGIES], "most_counted_rows": [None, 0]}
BY_BIN = BY_KEY | {"bins_use_cells": [None, True], "cells_per_bin": [None, None, 0]}
BY_CENTER = {
    "grid": [None, True, False],
    "direct": [None, False, False],
    "cpu_staged_limbs": [None, 4, 60],
    "gpu_staged_limbs": [None, 4, 60],
    "spare_far_rows": [None, 0],
    "sketched": [None, None, True],
    "min_pruned_size": [None, 1, 1, NEVER],
    "min_pruned_rows_per_center": [0],
    "sketches_are_whole": [None, False],
    "min_wgmma_centers": [None, 1, NEVER],
    "most_unsorted_values": [None, 0],
    "symbols_are_portable": [None, None, True],
    "gpu_slab_limbs": [None, 100],
}
CHOICES = {
    **dict.fromkeys(["sum", "mean", "dot", "average", "Sum"], BY_POSITION),
    **dict.fromkeys(["bincount", "group_sum", "group_mean", "GroupSum"], BY_KEY),
    **dict.fromkeys(["histogram", "histogram2d", "histogramdd", "Histogram"], BY_BIN),
    **dict.fromkeys(["kmeans", "assign", "representatives", "distances"], BY_CENTER),
}


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        first, count = map(metafunc.config.getoption, ["--first-seed", "--calls"])
        seeds = range(first, first + count)
        runs = [seeds[i : i + SEEDS_PER_TEST] for i in range(0, count, SEEDS_PER_TEST)]
        metafunc.parametrize("seeds", runs, ids=[f"{run[0]}-{run[-1]}" for run in runs])


def draw_ways(rng, call, device):
    """Each value of each choice is in some way, and which of them meet is left to chance."""
    axis = 1 if call.options.get("batched") else 0
    num_rows = max(np.atleast_1d(array).shape[axis] for array in call.inputs())
    # A histogram's shards are runs of samples, whatever its shape.
    num_keys = max(a.size for a in call.inputs()) if CHOICES[call.name] is BY_BIN else num_rows
    shards, pieces = (1 + count // int(rng.integers(2, 6)) for count in (num_keys, num_rows))
    tensors = ["tensor"] * (1 if device == "cpu" else 3)
    choices = CHOICES[call.name] | {
        "vector_target": _core.vector_targets() if device == "cpu" else [None],
        "threads": [1, 2, 3, 7],
        "layout": ["plain", "awkward", "awkward", *tensors],
        "shard_rows": [None, None, shards],
        "piece_rows": [None, None, None, pieces],
        "min_lent_bytes": [None, 1],
    }
    ways = [{} for _ in range(max(map(len, choices.values())))]
    for name, values in choices.items():
        for way, index in zip(ways, rng.permutation(len(ways)) + rng.integers(60), strict=True):
            if (value := values[index % len(values)]) is not None:
                way[name] = value
    return ways


def force(tuning, way):
    for name, value in way.items():
        if name == "grid":
            tuning.force_grid(value)
            tuning.cpu_grid.min_rows_per_cell = tuning.gpu_grid.min_rows_per_cell = 1
        elif name == "direct":
            tuning.forbid_direct_labels()
        elif name == "sketched":
            tuning.min_sketched_rows = tuning.cpu_sketched_size = tuning.gpu_sketched_size = 1
        elif name not in ("threads", "layout"):
            setattr(tuning, name, value)


def awkward(rng, x):
    layouts = [np.asarray, *LAYOUTS.values()]
    return layouts[rng.integers(len(layouts))](x) if x.ndim > 0 else x


def as_tensor(torch, device, rng, x):
    """With its axes in any order, and an offset and gaps that hold NaNs or huge numbers."""
    strides, span = [0] * x.ndim, 1
    is_dense, offset = rng.random() < 0.5, int(rng.integers(3))
    for axis in range(x.ndim)[::-1] if rng.random() < 0.5 else rng.permutation(x.ndim):
        if x.strides[axis] != 0:
            strides[axis] = span * (1 if is_dense else int(rng.integers(1, 3)))
            span = strides[axis] * max(x.shape[axis], 1)
    bits = np.full(offset + span, -1, f"i{x.itemsize}")
    as_strided(bits[offset:], x.shape, [step * x.itemsize for step in strides])[...] = x.view(
        bits.dtype
    )
    memory = torch.from_numpy(bits).to(device).view(getattr(torch, x.dtype.name))
    return memory.as_strided(x.shape, strides, offset)


def compare(seed, device, most_ways, tuning, torch):
    call, rng = draw_call(seed), np.random.default_rng([seed, 1])
    places = {
        "plain": np.asarray,
        "awkward": functools.partial(awkward, rng),
        "tensor": functools.partial(as_tensor, torch, device, rng),
    }
    way, before = "the plain way, against rationals", [x.copy() for x in call.inputs()]
    try:
        plain = call.run(device="cpu", threads=1)
        if (expected := call.expected()) is not None:
            assert_same_outcome(plain, expected)
        for way in draw_ways(rng, call, device)[:most_ways]:
            force(tuning, way)
            found = call.run(places[way["layout"]], device=device, threads=way["threads"])
            tuning.reset()
            assert_same_outcome(found, plain)
        assert_same_outcome(call.inputs(), before)
    except BaseException as error:
        error.add_note(f"{call}\nin {way}")
        error.add_note(f"To repeat it: --device {device} --first-seed {seed} --calls 1")
        raise


def test_random_calls(request, device, tuning, torch, seeds):
    for seed in seeds:
        compare(seed, device, request.config.getoption("--ways"), tuning, torch)


def test_every_public_call_is_drawn():
    assert set(wt.__all__) - set(DRAWERS) == {"KMeansFit", "devices", "vector_target"}
