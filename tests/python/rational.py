"""The totals and k-means in rational arithmetic, as an oracle for small inputs."""

import itertools
import math
import operator
from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
from ml_dtypes import bfloat16, finfo
from numpy.lib.array_utils import normalize_axis_tuple


def fractions(array):
    return [tuple(map(Fraction, row)) for row in np.asarray(array, np.float64).tolist()]


def nearest_float(value, dtype):
    """Python rounds a fraction to float64 correctly. For the rest, ask the neighbours."""
    info = finfo(dtype)
    if abs(value) >= Fraction(2) ** info.maxexp * (1 - Fraction(1, 2 ** (info.nmant + 2))):
        return dtype(np.inf if value > 0 else -np.inf)
    with np.errstate(over="ignore"):
        guess = dtype(float(value))
        options = [guess, np.nextafter(guess, dtype(np.inf)), np.nextafter(guess, dtype(-np.inf))]
    return min(
        filter(np.isfinite, options),
        key=lambda f: (abs(Fraction(float(f)) - value), f.tobytes()[0] & 1),
    )


def rounded(value, dtype):
    """`value` is a fraction, or a float that is not finite."""
    if np.dtype(dtype).kind in "iu":
        return dtype(round(value))  # NumPy raises OverflowError for what does not fit
    if isinstance(value, float):
        return dtype(math.nan if math.isnan(value) else value)
    return nearest_float(value, dtype)


def result_type(*arrays, is_mean=False):
    types = {array.dtype.type for array in arrays if array is not None}
    if all(np.dtype(t).kind in "biu" for t in types):
        is_unsigned = all(np.dtype(t).kind == "u" for t in types)
        return np.float64 if is_mean else np.uint64 if is_unsigned else np.int64
    if len(types) > 1:
        types = {np.float32 if t is bfloat16 else t for t in types}
    return np.result_type(*types).type


def total(values, weights):
    """The sum of the products of two lists."""
    pairs = list(zip(values, weights, strict=True))
    if beyond := [v * w for v, w in pairs if not (math.isfinite(v) and math.isfinite(w))]:
        return sum(beyond)
    return sum((Fraction(v) * Fraction(w) for v, w in pairs), Fraction())


def mean(values, weights):
    """Raises ZeroDivisionError if there is no weight."""
    above, below = total(values, weights), total(weights, [1] * len(weights))
    if isinstance(below, float):
        return math.nan
    return above / (below if isinstance(above, Fraction) else (below > 0) - (below < 0))


def over_axes(reduce, x, weights, axis, keepdims, dtype):
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    x = np.moveaxis(x, axes, range(-len(axes), 0))
    if weights is None:
        weights = np.ones(x.shape, int)
    elif weights.ndim == x.ndim:
        weights = np.moveaxis(weights, axes, range(-len(axes), 0))
    weights = np.broadcast_to(weights, x.shape)
    result = np.empty(x.shape[: x.ndim - len(axes)], dtype)
    for i in np.ndindex(result.shape):
        result[i] = rounded(reduce(*(np.ravel(a[i]).tolist() for a in (x, weights))), dtype)
    return np.expand_dims(result, axes) if keepdims else result


def unweighted(reduce, skip_nan, nothing):
    def reduce_kept(values, _):
        kept = [v for v in values if not (skip_nan and math.isnan(v))]
        return reduce(kept, [1] * len(kept)) if kept else nothing

    return reduce_kept


def exact_sum(x, axis=None, *, dtype=None, keepdims=False, skip_nan=False):
    reduce = unweighted(total, skip_nan, Fraction())
    return over_axes(reduce, x, None, axis, keepdims, dtype or result_type(x))


def exact_mean(x, axis=None, *, dtype=None, keepdims=False, skip_nan=False):
    reduce = unweighted(mean, skip_nan, math.nan)
    return over_axes(reduce, x, None, axis, keepdims, dtype or result_type(x, is_mean=True))


def exact_dot(x, y, *, dtype=None):
    return over_axes(total, x, y, None, False, dtype or result_type(x, y))


def exact_average(x, axis=None, weights=None, *, dtype=None, keepdims=False):
    dtype = dtype or result_type(x, weights, is_mean=True)
    return over_axes(mean, x, weights, axis, keepdims, dtype)


def over_groups(reduce, values, keys, num_groups, weights, dtype):
    """Leaves out the rows whose keys are out of range."""
    keys = keys.tolist()
    if num_groups is None:
        num_groups = max([-1, *keys]) + 1
    weights = np.ones(len(keys), int) if weights is None else weights
    result = np.empty((num_groups, *values.shape[1:]), dtype)
    for group in range(num_groups):
        rows = [row for row, key in enumerate(keys) if key == group]
        for i in np.ndindex(values.shape[1:]):
            column = values[rows][:, *i].tolist()
            result[group, *i] = rounded(reduce(column, weights[rows].tolist()), dtype)
    return result


def exact_group_sum(values, keys, num_groups=None, *, weights=None, dtype=None, invalid=None):
    dtype = dtype or result_type(values, weights)
    return over_groups(total, values, keys, num_groups, weights, dtype)


def exact_group_mean(
    values, keys, num_groups=None, *, weights=None, dtype=None, invalid=None, empty=math.nan
):
    def mean_or_empty(column, factors):
        try:
            return mean(column, factors)
        except ZeroDivisionError:
            return Fraction(empty) if math.isfinite(empty) else empty

    dtype = dtype or result_type(values, weights, is_mean=True)
    return over_groups(mean_or_empty, values, keys, num_groups, weights, dtype)


def exact_bincount(x, weights=None, *, length=None, dtype=None, invalid=None):
    weights = np.ones(len(x), int) if weights is None else weights
    dtype = dtype or (np.int64 if weights.dtype.kind in "biu" else np.float64)
    return over_groups(total, weights, x, length, None, dtype)


def quick_totals(values, keys, num_groups):
    """Group sums of float32 or float64 by math.fsum, for inputs too long for fractions."""
    order = np.argsort(keys, kind="stable")
    present, starts = np.unique(keys[order], return_index=True)
    terms, bounds = values[order].tolist(), [*starts.tolist(), len(keys)]
    groups = [terms[begin:end] for begin, end in itertools.pairwise(bounds)]
    sums = np.array([math.fsum(group) for group in groups])
    if values.dtype == np.float32:
        # Rounding twice is harmless if the first rounding moves inexact sums to an odd last bit.
        rest = np.array([math.fsum([*g, -s]) for g, s in zip(groups, sums.tolist(), strict=True)])
        moves = (rest != 0) & (sums.view(np.int64) % 2 == 0)
        sums = np.where(moves, np.nextafter(sums, np.copysign(np.inf, rest)), sums)
    result = np.zeros(num_groups, values.dtype)
    with np.errstate(over="ignore"):
        result[present] = sums + 0.0  # an exact zero is positive
    return result


def center_type(dtype):
    is_narrow = dtype.itemsize == 1 or (dtype.kind not in "iu" and dtype.itemsize <= 4)
    return np.float32 if is_narrow else np.float64


def distance(a, b):
    return sum((p - q) ** 2 for p, q in zip(a, b, strict=True))


def mean_of(column, weights, dtype):
    return nearest_float(sum(map(operator.mul, column, weights)) / sum(weights), dtype)


def mode_of(column, weights, _dtype=None):
    totals = Counter()
    for value, weight in zip(column, weights, strict=True):
        totals[value] += weight
    return min(totals, key=lambda value: (-totals[value], value))


def majority_of(column, weights, dtype):
    bits = range(8 * dtype.itemsize)
    return sum(mode_of([value >> bit & 1 for value in column], weights) << bit for bit in bits)


def integers(array):
    return [tuple(map(int, row)) for row in array.tolist()]


# How to read rows, measure a distance, and find one coordinate of a centre.
METRICS = {
    "euclidean": (fractions, distance, mean_of),
    "hamming": (
        integers,
        lambda a, b: sum(map(int.bit_count, map(operator.xor, a, b))),
        majority_of,
    ),
    "categorical": (integers, lambda a, b: sum(map(operator.ne, a, b)), mode_of),
}


def label(rows, centers, distance=distance):
    return [min(range(len(centers)), key=lambda j: distance(row, centers[j])) for row in rows]


def owners_for_update(rows, weights, centers, labels, distance):
    gaps = {
        row: distance(row, centers[j]) for row, w, j in zip(rows, weights, labels, strict=True) if w
    }
    far = sorted((row for row, gap in gaps.items() if gap), key=lambda row: (-gaps[row], row))
    occupied = {j for j, w in zip(labels, weights, strict=True) if w}
    takers = dict(zip(far, (j for j in range(len(centers)) if j not in occupied), strict=False))
    return [takers.get(row, j) for row, j in zip(rows, labels, strict=True)]


def kmeans(x, init, weights=None, max_iter=300, tol=1e-3, metric="euclidean"):
    read, distance, center_of = METRICS[metric]
    dtype, rows, k = center_type(x.dtype) if metric == "euclidean" else x.dtype, read(x), len(init)
    weights = [1] * len(x) if weights is None else fractions([weights])[0]
    centers = np.array(init).astype(dtype)
    labels, moved, converged = label(rows, read(centers), distance), [len(x)], False
    while not converged and len(moved) <= max_iter:
        owners = owners_for_update(rows, weights, read(centers), labels, distance)
        for j in range(k):
            members = [i for i, owner in enumerate(owners) if owner == j]
            if any(masses := [weights[i] for i in members]):
                columns = zip(*(rows[i] for i in members), strict=True)
                centers[j] = [center_of(column, masses, dtype) for column in columns]
        before, labels = labels, label(rows, read(centers), distance)
        movers = [weights[i] for i in range(len(x)) if before[i] != labels[i]]
        moved.append(len(movers))
        is_full = len({j for j, w in zip(labels, weights, strict=True) if w}) == k
        converged = not any(movers) or (is_full and sum(movers) <= Fraction(tol) * sum(weights))
    final = read(centers)
    inertia = sum(w * distance(r, final[j]) for r, w, j in zip(rows, weights, labels, strict=True))
    return SimpleNamespace(
        centers=centers,
        labels=np.array(labels, np.int32),
        counts=np.bincount(labels, minlength=k),
        inertia=float(nearest_float(inertia, np.float64)),
        moved=moved,
        converged=converged,
    )


def assert_same_bits(actual, expected):
    found, wanted = ((array.dtype, array.shape) for array in (actual, expected))
    assert found == wanted, f"got {found}, expected {wanted}"
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError(f"a zero's sign or a NaN's bits differ: {actual!r}, {expected!r}")


def assert_same_fit(actual, expected):
    assert (actual.moved, actual.converged) == (expected.moved, expected.converged)
    for name in ("labels", "counts", "centers"):
        assert_same_bits(getattr(actual, name), getattr(expected, name))
    assert actual.inertia == expected.inertia


def bins_of(samples, edges):
    """Each sample's bin, or -1. A long double holds any element exactly."""
    with np.errstate(invalid="ignore"):  # for signalling NaNs
        samples = samples.astype(np.float32) if samples.dtype.name == "bfloat16" else samples
        samples, edges = samples.astype(np.longdouble), edges.astype(np.longdouble)
    bins = np.searchsorted(edges[1:-1], samples, side="right")
    return np.where((edges[0] <= samples) & (samples <= edges[-1]), bins, -1)
