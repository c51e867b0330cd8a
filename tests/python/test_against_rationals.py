"""Small, hostile problems, on which every bit must match rational arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rational
import warptally as wt
from conftest import any_finite
from rational import assert_same_bits, assert_same_fit

pytestmark = pytest.mark.filterwarnings("ignore:kmeans. the number of distinct")

FLOATS = [np.float16, np.float32, np.float64]
INTEGERS = [np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]


def make_values(rng, kind, shape, dtype):
    if dtype in INTEGERS:
        top = 3 if kind in ("lattice", "last bits") else 2**52
        return rng.integers(-top, top, shape).astype(dtype)
    info = np.finfo(dtype)
    if kind == "any magnitude":
        return any_finite(rng, shape, dtype)
    if kind == "lattice":  # ties that are not between whole numbers
        return (rng.integers(-2, 3, shape) * 0.375).astype(dtype)
    if kind == "last bits":
        return (1 + rng.integers(0, 6, shape) * float(info.eps)).astype(dtype)
    scale = {"normal": 1, "huge": float(info.max) / 8, "subnormal": info.smallest_subnormal * 9}
    return (rng.standard_normal(shape) * scale[kind]).astype(dtype)


@st.composite
def problems(draw):
    """Rows, and a few centres of the same kind, of which some are rows and some repeat."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from(FLOATS * 4 + INTEGERS))
    kinds = ["normal", "any magnitude", "lattice", "last bits", "huge", "subnormal"]
    kind = draw(st.sampled_from(kinds))
    n, d = int(rng.integers(1, 45)), draw(st.sampled_from([1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 14]))
    pool = make_values(rng, kind, (n + 4, d), dtype)
    return rng, pool[:n], pool[rng.integers(0, n + 4, rng.integers(1, min(n, 7) + 1))]


def make_weights(rng, kind, n):
    if kind is None:
        return None
    weights = {
        "counts": rng.integers(0, 3, n),
        "float32": rng.exponential(size=n).astype(np.float32),
        "any magnitude": np.abs(any_finite(rng, n, np.float64)),
    }[kind]
    weights[rng.integers(n)] = 1
    return weights


@given(
    problem=problems(),
    weighting=st.sampled_from([None, None, "counts", "float32", "any magnitude"]),
    max_iter=st.sampled_from([0, 1, 4, 12]),
    tol=st.sampled_from([0, 1e-3, 0.1, 0.25, 2]),
)
def test_kmeans(device, strategy, problem, weighting, max_iter, tol):
    rng, x, init = problem
    options = {"weights": make_weights(rng, weighting, len(x)), "max_iter": max_iter, "tol": tol}
    fit = wt.kmeans(x, len(init), init=init, device=device, **options)
    assert_same_fit(fit, rational.kmeans(x, init, **options))


@given(problem=problems(), widens=st.booleans())
def test_assign_and_representatives(device, strategy, problem, widens):
    _, x, centers = problem
    if widens:  # centres that the rows' own type cannot hold
        centers = np.nextafter(centers.astype(np.float64), 0)
    dtype = np.result_type(*(rational.center_type(a.dtype) for a in (x, centers))).type
    rows, exact_centers = rational.fractions(x), rational.fractions(centers)
    expected = rational.label(rows, exact_centers)
    gaps = [rational.distance(r, exact_centers[j]) for r, j in zip(rows, expected, strict=True)]

    labels, distances = wt.assign(x, centers, return_distances=True, device=device)
    assert labels.tolist() == expected
    assert_same_bits(distances, np.array([rational.nearest_float(gap, dtype) for gap in gaps]))
    assert wt.representatives(x, centers, device=device).tolist() == [
        min((i for i in range(len(x)) if expected[i] == j), key=gaps.__getitem__, default=-1)
        for j in range(len(centers))
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 2, 3, 8, 40])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_rows_a_hair_from_the_boundary(device, strategy, rng, dtype, columns, offset):
    """Each row is off the bisector by 2^-10 to 2^-60: around the filter's bound, and far inside."""
    centers = (rng.standard_normal((2, columns)) + offset).astype(dtype)
    axis = centers[1].astype(np.float64) - centers[0]
    along = rng.standard_normal((120, columns))
    along -= np.outer(along @ axis, axis) / (axis @ axis)
    nudges = rng.choice([-1, 1], 120) * 2.0 ** -rng.uniform(10, 60, 120)
    near = centers.mean(0, np.float64) + along + np.outer(nudges, axis)
    # Most rows are elsewhere, so that the filter's origin is far from the close calls.
    x = np.vstack([near, rng.standard_normal((200, columns))]).astype(dtype)
    expected = rational.label(rational.fractions(x[:120]), rational.fractions(centers))
    assert wt.assign(x, centers, device=device)[:120].tolist() == expected
    assert wt.assign(x[:120], centers, device=device).tolist() == expected  # with no filter


def test_float32_rounding_that_reverses_the_order(device, strategy, rng):
    """Shuffles of one centre are equally far from a flat row, but their float32 sums differ."""
    x = np.repeat(rng.standard_normal((50, 1)), 600, axis=1).astype(np.float32)
    center = rng.standard_normal(600).astype(np.float32)
    centers = np.array([rng.permutation(center) for _ in range(20)])
    assert not wt.assign(x, centers, device=device).any()
    assert not wt.assign(x[:5], centers, device=device).any()


def test_the_tolerance_is_compared_exactly(device):
    x, init = np.arange(10.0)[:, None], [[0.0], [1.0]]
    assert wt.kmeans(x, 2, init=init, tol=0, device=device).moved[:2] == [10, 2]
    # The float nearest 0.2 is just above it, and the one before is just below.
    assert wt.kmeans(x, 2, init=init, tol=0.2, device=device).n_iter == 1
    assert wt.kmeans(x, 2, init=init, tol=np.nextafter(0.2, 0), device=device).n_iter > 1


def test_very_many_rows_tie_as_the_farthest(device, tuning):
    tuning.spare_far_rows = 0
    corners = np.array(np.meshgrid(*[[-1.0, 1.0]] * 7)).reshape(7, -1).T
    init = np.zeros((4, 7))
    fit = wt.kmeans(corners, 4, init=init, max_iter=1, device=device)
    assert_same_fit(fit, rational.kmeans(corners, init, max_iter=1))


def test_a_cluster_that_loses_many_weighted_rows_is_empty(device, tuning, rng):
    """On a GPU their weights carry on the way in, so the limbs need not be zero once they leave."""
    tuning.gpu_staged_limbs = 60  # one copy, whose words overflow often
    x = rng.choice([0.0, 10.0], (400_000, 1))
    options = {"init": [[-1.0], [10.0], [99.0]], "weights": rng.uniform(1, 2, len(x))}
    fit = wt.kmeans(x, 3, max_iter=1, device=device, **options)
    assert fit.centers.tolist() == [[-1], [10], [0]]
