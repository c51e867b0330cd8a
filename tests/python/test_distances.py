"""The distance from each row to every centre."""

from fractions import Fraction

import numpy as np
import pytest

import warptally as wt
from conftest import FINITE_KINDS, make_numbers
from rational import assert_same_bits, rounded


def exact_distances(x, centers):
    def distance(a, b):
        gaps = (Fraction(p) - Fraction(q) for p, q in zip(a.tolist(), b.tolist(), strict=True))
        return rounded(sum(gap**2 for gap in gaps), x.dtype.type)

    return np.array([[distance(row, center) for center in centers] for row in x], x.dtype)


@pytest.mark.parametrize("kind", FINITE_KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_is_exact(device, strategy, rng, kind, dtype):
    # A whole tile and a part each way, with too few rows in the part for vectors.
    x, centers = make_numbers(rng, kind, (35, 3), dtype), make_numbers(rng, kind, (35, 3), dtype)
    centers[-1] = x[0]
    assert_same_bits(wt.distances(x, centers, device=device), exact_distances(x, centers))


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, 12), (np.float64, 26)])
@pytest.mark.parametrize("scale", [1, 2.0**-70, 2.0**40])
def test_halfway_distances_go_to_even(device, strategy, rng, dtype, bits, scale):
    x, centers = (rng.integers(0, 2**bits, (2, 35, 20)) * scale).astype(dtype)
    expected = exact_distances(x, centers)
    assert_same_bits(wt.distances(x, centers, device=device), expected)
    assert_same_bits(
        wt.assign(x, centers, return_distances=True, device=device)[1], expected.min(1)
    )


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, 12), (np.float64, 27)])
@pytest.mark.parametrize("is_in_center", [False, True])
def test_any_small_gap_breaks_a_tie(device, strategy, dtype, bits, is_in_center):
    """The first three columns sum to halfway above an even float."""
    gaps = 2.0 ** -np.arange(1, 70)
    x = np.zeros((len(gaps), 4), dtype)
    x[:, :3], x[:, 3] = [2**bits, 1, bits % 2], gaps
    origin = np.zeros((1, 4), dtype)
    rows, centers = (origin.repeat(8, 0), x) if is_in_center else (x, origin)
    found = wt.distances(rows, centers, device=device)
    assert (found == np.nextafter(dtype(4.0**bits), dtype(np.inf))).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming", "categorical"])
@pytest.mark.parametrize("width", [1, 70])
def test_each_is_what_assign_gives(device, rng, metric, width):
    x = rng.integers(1, 200, (90, width), np.uint8)
    options = {"metric": metric, "device": device}
    each = [wt.assign(x, c[None], return_distances=True, **options)[1] for c in x[:40]]
    assert_same_bits(wt.distances(x, x[:40], **options), np.stack(each, 1))
    assert wt.distances(x[:0], x, **options).shape == (0, 90)
    with pytest.raises(ValueError, match="distances: centers must have as many columns"):
        wt.distances(x, np.ones((2, 5), np.uint8), **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", "f8"])
def test_the_layout_changes_no_bit(device, rng, metric, dtype):
    x = rng.integers(1, 100, (75, 41)).astype(dtype)
    centers, options = rng.random((3, 41)) * 100, {"metric": metric, "device": device}
    one_by_one = np.concatenate([wt.distances(row[None], centers, **options) for row in x])
    central = wt.representatives(x, centers, **options)
    swapped = x.astype(x.dtype.newbyteorder())
    for rows in (x, np.asfortranarray(x), x.repeat(2, 0)[::2], x.repeat(2, 1)[:, ::2], swapped):
        assert_same_bits(wt.distances(rows, centers, **options), one_by_one)
        nearest = wt.assign(rows, centers, return_distances=True, **options)[1]
        assert_same_bits(nearest, one_by_one.min(1))
        assert_same_bits(wt.representatives(rows, centers, **options), central)


def test_the_first_bad_value_is_named_in_any_layout(device):
    x = np.ones((75, 41))
    x[40, 37], x[41, 2] = np.nan, np.inf
    for rows in (x, np.asfortranarray(x), x.repeat(2, 0)[::2], x.repeat(2, 1)[:, ::2]):
        with pytest.raises(ValueError, match="nan in row 40, column 37"):
            wt.distances(rows, x[:1], device=device)


def test_too_many_rows_are_refused_before_their_results_are_made():
    x = np.broadcast_to(1.0, (2**50,))
    for call in (wt.distances, wt.assign, lambda x, _: wt.kmeans(x, 1)):
        with pytest.raises(ValueError, match=r"x must have at most 2\^35 rows"):
            call(x, [1.0])
    with pytest.raises(ValueError, match=r"x must have at most 2\^35 rows"):
        wt.kmeans(x[None, :, None], 1, batched=True)
