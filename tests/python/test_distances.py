"""The distance from each row to every centre."""

from fractions import Fraction

import numpy as np
import pytest

import warptally as wt
from conftest import FINITE_KINDS, make_numbers
from rational import assert_same_bits, rounded


@pytest.mark.parametrize("kind", FINITE_KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_is_exact(device, strategy, rng, kind, dtype):
    x, centers = make_numbers(rng, kind, (15, 3), dtype), make_numbers(rng, kind, (35, 3), dtype)
    centers[-1] = x[0]

    def distance(a, b):
        gaps = (Fraction(p) - Fraction(q) for p, q in zip(a.tolist(), b.tolist(), strict=True))
        return rounded(sum(gap**2 for gap in gaps), dtype)

    expected = np.array([[distance(row, center) for center in centers] for row in x], dtype)
    assert_same_bits(wt.distances(x, centers, device=device), expected)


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
