"""sum, mean, dot and average on small, hostile inputs, against rational arithmetic."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16, finfo

import rational
import warptally as wt
from conftest import ELEMENT_TYPES, FINITE_KINDS, FLOATS, INTEGERS, make_numbers
from rational import assert_same_bits

KINDS = [*FINITE_KINDS, "special"]
INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_every_type_and_kind_of_value(is_exact, rng, dtype):
    for kind, length in itertools.product(KINDS, [1, 2, 5, 131]):
        x, y = (make_numbers(rng, kind, length, dtype) for _ in range(2))
        is_exact(wt.sum, x)
        is_exact(wt.mean, x)
        is_exact(wt.dot, x, y)
        is_exact(wt.average, x, weights=y)


@pytest.mark.parametrize("first", ELEMENT_TYPES)
def test_every_pair_of_types(is_exact, rng, first):
    for second, kind in itertools.product(ELEMENT_TYPES, ["normal", "any magnitude"]):
        x, y = make_numbers(rng, kind, 19, first), make_numbers(rng, kind, 19, second)
        is_exact(wt.dot, x, y)
        is_exact(wt.dot, x, y, dtype=np.float64)
        is_exact(wt.average, x, weights=y)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (np.bool_, np.bool_, np.int64),
        (np.uint8, np.uint32, np.uint64),
        (np.uint64, np.int8, np.int64),
        (np.int8, np.float16, np.float16),
        (np.int32, np.float32, np.float64),
        (bfloat16, bfloat16, bfloat16),
        (bfloat16, np.float16, np.float32),
        (np.uint8, bfloat16, np.float32),
        (bfloat16, np.int64, np.float64),
    ],
)
def test_promotion(device, first, second, expected):
    product = wt.dot(np.ones(3, first), np.ones(3, second), device=device)
    assert (type(product), product) == (expected, 3)


@pytest.mark.parametrize("result", INTEGERS + FLOATS)
def test_every_result_type(is_exact, rng, result):
    sources = ELEMENT_TYPES if result in FLOATS else [np.bool_, *INTEGERS]
    for source, kind in itertools.product(sources, ["normal", "wide range", "ties"]):
        x, y = (make_numbers(rng, kind, 6, source) for _ in range(2))
        is_exact(wt.sum, x, dtype=result)
        is_exact(wt.mean, x, dtype=result)
        is_exact(wt.dot, x, y, dtype=result)
        is_exact(wt.average, x, weights=y, dtype=result)


@st.composite
def arrays_and_axes(draw, shortest):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = list(rng.integers(shortest, 5, rng.integers(1, 5)))
    shape[rng.integers(len(shape))] = rng.choice([1, 3, 8, 33])
    axes = rng.permutation(len(shape))[: rng.integers(len(shape) + 1)].tolist()
    axis = draw(st.sampled_from([tuple(axes), int(rng.integers(-len(shape), len(shape))), None]))
    kind, dtype = draw(st.sampled_from(KINDS)), draw(st.sampled_from(FLOATS * 2 + ELEMENT_TYPES))
    # Stored with its axes in any order.
    order = rng.permutation(len(shape))
    x = make_numbers(rng, kind, np.take(shape, order), dtype).transpose(np.argsort(order))
    return rng, x, axis


@settings(max_examples=150)
@given(problem=arrays_and_axes(shortest=0), keepdims=st.booleans(), skip_nan=st.booleans())
def test_axes(is_exact, problem, keepdims, skip_nan):
    _, x, axis = problem
    is_exact(wt.sum, x, axis, keepdims=keepdims, skip_nan=skip_nan)
    is_exact(wt.mean, x, axis, keepdims=keepdims, skip_nan=skip_nan)


@settings(max_examples=100)
@given(
    problem=arrays_and_axes(shortest=1),
    kind=st.sampled_from(KINDS),
    dtype=st.sampled_from(FLOATS + ELEMENT_TYPES),
    keepdims=st.booleans(),
)
def test_weights_for_each_value_or_along_the_axes(is_exact, problem, kind, dtype, keepdims):
    rng, x, axis = problem
    shapes = [x.shape]
    if axis is not None and 0 < np.size(axis) < x.ndim:
        shapes.append(np.take(x.shape, np.ravel(axis)))
    for shape in shapes:
        is_exact(wt.average, x, axis, make_numbers(rng, kind, shape, dtype), keepdims=keepdims)
    is_exact(wt.average, x, axis, keepdims=keepdims)


@pytest.mark.parametrize("keepdims", [False, True])
def test_returned_weights_are_exact_and_have_the_shape_of_the_average(device, rng, keepdims):
    x, along = rng.standard_normal((4, 3), np.float32), np.float32([2**30, 3, -(2**30)])
    for weights, sums in [(None, 3), (along, 3), (along * np.float32([[1], [2], [4], [8]]), None)]:
        average, weight = wt.average(x, 1, weights, True, keepdims=keepdims, device=device)
        assert_same_bits(average, rational.exact_average(x, 1, weights, keepdims=keepdims))
        assert_same_bits(
            weight, np.float32([sums] * 4 if sums else [3, 6, 12, 24]).reshape(average.shape)
        )
    assert wt.average([1, 4], weights=[2, 1], returned=True, device=device) == (2, 3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_smallest_value_breaks_a_tie_behind_the_largest(always_gives, dtype):
    info = finfo(dtype)
    top, step, speck = float(info.max), float(info.eps), float(info.smallest_subnormal)
    for terms, expected in [
        ([1, step / 2], 1),
        ([1, step / 2, speck], 1 + step),
        ([1 + step, step / 2], 1 + 2 * step),
        ([1 + step, step / 2, -speck], 1 + step),
        ([speck], speck),
    ]:
        x = np.array([top, top, *terms, -top, -top], dtype)
        always_gives(dtype(expected), wt.sum, x)
        always_gives(dtype(-expected), wt.sum, -x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_float_total_overflows_from_half_a_step_above_the_largest(always_gives, dtype):
    info = finfo(dtype)
    top, half_step = float(info.max), 2.0 ** (info.maxexp - info.nmant - 2)
    always_gives(dtype(INF), wt.sum, np.array([top, half_step], dtype))
    always_gives(dtype(-INF), wt.sum, np.array([-top, -half_step], dtype))
    always_gives(info.max, wt.sum, np.array([top, half_step, -info.smallest_subnormal], dtype))
    always_gives(info.max, wt.mean, np.full(77, top, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_only_a_negative_result_rounds_to_negative_zero(always_gives, dtype):
    speck = finfo(dtype).smallest_subnormal
    always_gives(dtype(0), wt.sum, np.full(40, -0.0, dtype))
    always_gives(dtype(0), wt.dot, np.array([-1], dtype), np.zeros(1, dtype))
    always_gives(dtype(0), wt.average, np.zeros(2, dtype), weights=-np.ones(2, dtype))
    always_gives(dtype(-0.0), wt.mean, np.array([-speck, 0], dtype))
    always_gives(dtype(-0.0), wt.dot, np.array([-speck]), np.array([speck]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_meeting_of_special_values(is_exact, dtype):
    specials = [-NAN, INF, -INF, 0, -3, finfo(dtype).smallest_subnormal]
    pairs = np.array(list(itertools.product(specials, repeat=2)), dtype)
    for skip_nan in (False, True):
        is_exact(wt.sum, pairs, 1, skip_nan=skip_nan)
        is_exact(wt.mean, pairs.T.copy(), 0, skip_nan=skip_nan)
    for value, weight in pairs:
        x, weights = np.array([value, 1], dtype), np.array([weight, 2], dtype)
        is_exact(wt.dot, x, weights)
        is_exact(wt.average, x, weights=weights)


def test_products_beyond_the_range_of_float64(always_gives):
    top, speck = np.finfo(np.float64).max, 5e-324
    always_gives(np.float64(speck), wt.dot, [top, speck, top], [top, 1, -top])
    always_gives(np.float64(top), wt.average, [top, top], weights=[top, top / 3])
    always_gives(np.float64(2 * speck), wt.average, [speck, 3 * speck], weights=[speck, speck])
    # Each product is a 1,024th of the smallest float.
    always_gives(np.float64(3 * speck), wt.dot, *np.full((2, 3_072), 2.0**-542))
    # The smallest product of all decides a tie.
    always_gives(np.float64(1 + 2**-52), wt.dot, [1, 2**-53, speck], [1, 1, speck])


def test_integers_are_not_read_as_floats(always_gives):
    odd = np.array([2**64 - 1, 2**64 - 4], np.uint64)
    always_gives(np.float32(3), wt.dot, odd, np.float32([1, -1]), dtype=np.float32)
    always_gives(np.int64(3), wt.dot, np.int8([1, -1]), odd)
    always_gives(np.uint64(2**64 - 2), wt.mean, odd, dtype=np.uint64)
    always_gives(np.float64(2**62 + 1), wt.average, [1.0, 0.0], weights=[2**62 + 1, -(2**62)])
    always_gives(np.int64(0), wt.dot, [-(2**63)] * 3, [-(2**63), 2**63 - 1, 1])


def test_an_integer_mean_rounds_ties_to_even(always_gives):
    pairs = np.array([[0, 1], [1, 2], [2, 3], [-1, 0], [-2, -1], [-3, -2]])
    always_gives(np.int8([0, 2, 2, 0, -2, -2]), wt.mean, pairs, 1, dtype=np.int8)
    always_gives(np.uint8(0), wt.mean, [-1, 0], dtype=np.uint8)
    always_gives(OverflowError, wt.mean, [127, 128], dtype=np.int8)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_total_may_reach_its_limits_and_no_further(always_gives, dtype):
    info, unit = np.iinfo(dtype), np.int8([1, 1, -1])
    for limit, outwards in [(info.max, 1), (info.min, -1)]:
        always_gives(dtype(limit), wt.dot, np.full(3, limit, dtype), unit, dtype=dtype)
        beyond = np.array([limit, 1], dtype), np.int8([1, outwards])
        always_gives(OverflowError, wt.dot, *beyond, dtype=dtype)
    always_gives(OverflowError, wt.sum, np.array([[0, info.max], [0, 1]], dtype), 0, dtype=dtype)
