"""bincount, group_sum and group_mean on small, hostile inputs, against rational arithmetic."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import finfo

import warptally as wt
from conftest import (
    ELEMENT_TYPES,
    FINITE_KINDS,
    FLOATS,
    INTEGERS,
    KEY_PATTERNS,
    make_keys,
    make_numbers,
)

KINDS = [*FINITE_KINDS, "special"]
INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_every_type_and_kind_of_value(is_exact, rng, dtype):
    for kind in KINDS:
        keys = make_keys(rng, "Zipf", 67, 6)
        values, weights = (make_numbers(rng, kind, len(keys), dtype) for _ in range(2))
        is_exact(wt.bincount, keys, values)
        for function, factors in itertools.product([wt.group_sum, wt.group_mean], [None, weights]):
            is_exact(function, values, keys, 7, weights=factors)


@pytest.mark.parametrize("first", ELEMENT_TYPES)
def test_every_pair_of_types(is_exact, rng, first):
    keys = make_keys(rng, "uniform", 12, 3)
    for second in ELEMENT_TYPES:
        values, weights = (make_numbers(rng, "wide range", 12, t) for t in (first, second))
        is_exact(wt.group_sum, values, keys, weights=weights)
        is_exact(wt.group_mean, values, keys, weights=weights)


@pytest.mark.parametrize("result", INTEGERS + FLOATS)
def test_every_result_type(is_exact, rng, result):
    keys = make_keys(rng, "uniform", 9, 3)
    is_exact(wt.bincount, keys, dtype=result)
    for source in ELEMENT_TYPES if result in FLOATS else [np.bool_, *INTEGERS]:
        values = make_numbers(rng, rng.choice(["normal", "wide range"]), len(keys), source)
        is_exact(wt.bincount, keys, values, dtype=result)
        is_exact(wt.group_sum, values, keys, dtype=result)
        is_exact(wt.group_mean, values, keys, 4, dtype=result, empty=7)


numbers = st.tuples(st.sampled_from(KINDS), st.sampled_from(FLOATS * 2 + ELEMENT_TYPES))


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    row=st.sampled_from([(), (), (1,), (2,), (3,), (4,), (8,), (33,), (2, 3), (0,)]),
    pattern=st.sampled_from(KEY_PATTERNS),
    values=numbers,
    weights=st.none() | numbers,
    empty=st.sampled_from([NAN, 0, -1.5, INF]),
)
def test_rows_weights_and_dropped_keys(is_exact, seed, row, pattern, values, weights, empty):
    rng = np.random.default_rng(seed)
    length, groups = int(rng.integers(40)), int(rng.integers(1, 7))
    keys = make_keys(rng, pattern, length, groups + 2) - 1
    values = make_numbers(rng, values[0], (length, *row), values[1])
    weights = weights and make_numbers(rng, weights[0], length, weights[1])
    is_exact(wt.group_sum, values, keys, groups, weights=weights, invalid="drop")
    is_exact(wt.group_mean, values, keys, groups, weights=weights, invalid="drop", empty=empty)


@pytest.mark.parametrize("dtype", [np.bool_, *INTEGERS])
def test_every_key_type(is_exact, rng, dtype):
    keys, values = make_numbers(rng, "same sign", 301, dtype), rng.standard_normal(301)
    is_exact(wt.bincount, keys)
    is_exact(wt.group_sum, values, keys)
    keys[::3] = make_numbers(rng, "huge", 101, dtype)
    # More groups than an 8-bit key has values: its -1 must not be taken for 255.
    is_exact(wt.bincount, keys, length=300, invalid="drop")
    is_exact(wt.group_mean, values, keys, 50, invalid="drop")


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_stay_in_their_own_total(is_exact, dtype):
    specials = [-NAN, INF, -INF, -0.0, -3, finfo(dtype).smallest_subnormal, finfo(dtype).max]
    pairs = np.array(list(itertools.product(specials, repeat=2)), dtype)
    keys, ones = np.repeat(np.arange(len(pairs)), 2), np.ones(len(pairs), dtype)
    values, weights = (np.stack([column, ones], 1).ravel() for column in pairs.T)
    for function in (wt.group_sum, wt.group_mean):
        is_exact(function, pairs.ravel(), keys)
        is_exact(function, values, keys, weights=weights)
        is_exact(function, np.stack([values, weights, -values], 1), keys)


def test_a_dropped_row_leaves_no_trace(always_gives):
    keys, values = [0, 2, -1, 1], [1.5, NAN, INF, 2]
    options = {"invalid": "drop", "weights": [2, INF, NAN, 3]}
    always_gives(np.array([3.0, 6.0]), wt.group_sum, values, keys, 2, **options)
    always_gives(np.array([1.5, 2.0]), wt.group_mean, values, keys, 2, **options)
    always_gives(np.array([5]), wt.group_sum, [5, 2**62, 2**62], [0, 1, 1], 1, invalid="drop")


def test_weights_that_cancel_leave_a_group_empty(always_gives):
    keys, weights = [0, 0, 1, 1, 1, 3], [1e300, -1e300, 1e300, 5e-324, -1e300, 0]
    expected = np.array([-1.0, 9.0, -1.0, -1.0])
    always_gives(expected, wt.group_mean, [1, 2, 4, 9, 4, 5], keys, weights=weights, empty=-1)


def test_products_beyond_the_range_of_float64(always_gives):
    top, speck = np.finfo(np.float64).max, 5e-324
    values, weights = [top, 1, top, 2**-53, speck, -speck], [top, 1, -top, 1, speck, speck]
    expected = np.array([1 + 2**-52, -0.0])
    always_gives(expected, wt.group_sum, values, [0, 0, 0, 0, 0, 1], weights=weights)


def test_integers_beyond_float64(always_gives):
    keys, odd = [1, 1, 0], np.array([2**64 - 1, 2**64 - 4, 2**53 + 1], np.uint64)
    always_gives(np.array([2**53 + 1, 3]), wt.group_sum, [1, -1, 1], keys, weights=odd)
    always_gives(np.array([-(2.0**53), 3]), wt.group_sum, odd, keys, weights=[1.0, -1, -1])
    always_gives(np.array([2**63 - 1]), wt.bincount, [0] * 3, [2**63 - 1, 2**63 - 1, 1 - 2**63])


def test_overflow_in_any_one_group(always_gives):
    always_gives(OverflowError, wt.group_sum, [1, -(2**63), -1], [0, 900, 900])
    always_gives(OverflowError, wt.bincount, [0], np.array([2**63], np.uint64))
    always_gives(OverflowError, wt.bincount, [1] * 256, dtype=np.uint8)
    always_gives(np.uint8([0, 255]), wt.bincount, [1] * 255, dtype=np.uint8)
    always_gives(np.float16([INF, 1]), wt.bincount, np.arange(65_521) // 65_520, dtype=np.float16)
