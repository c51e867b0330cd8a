"""Inputs too large for the rational oracle, on which every way of running must agree."""

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_bits, assert_same_fit


def make_rows(rng, kind, n, d):
    x = 3 * rng.standard_normal((30, d))[rng.integers(0, 30, n)] + rng.standard_normal((n, d))
    if kind == "pixels":
        return (x * 3 + 128).astype(np.uint8)
    if kind == "missing as -9999":
        x[rng.random(n) < 0.3, 0] = -9999
    elif kind == "heavy tails":
        x = rng.standard_cauchy((n, d)) ** 3
    elif kind == "timestamps":
        return x * 1e3 + 1.7e15
    elif kind == "constant column":
        x[:, -1] = 1e6
    return x.astype(np.float32) if kind != "float64" else x


def plain_fit(tuning, x, k, **options):
    tuning.reset()
    tuning.force_grid(False)
    return wt.kmeans(x, k, device="cpu", threads=1, **options)


@pytest.mark.filterwarnings("ignore:kmeans. the number of distinct")
@pytest.mark.parametrize(("d", "k"), [(1, 70), (2, 20), (2, 700), (3, 300), (6, 33), (19, 270)])
@pytest.mark.parametrize(
    "kind",
    ["float64", "pixels", "missing as -9999", "heavy tails", "timestamps", "constant column"],
)
def test_every_strategy(device, strategy, tuning, rng, kind, d, k):
    if strategy == "small shards":
        tuning.shard_rows = 9_001
    x = make_rows(rng, kind, 30_011, d)
    options = {"weights": rng.integers(0, 4, len(x)) / 3 if d == 3 else None, "max_iter": 5}
    fit = wt.kmeans(x, k, device=device, **options)
    assert_same_fit(fit, plain_fit(tuning, x, k, **options))

    sample = rng.integers(0, len(x), 100)
    distances = ((x[sample, None].astype(np.float64) - fit.centers) ** 2).sum(2)
    own = distances[np.arange(100), fit.labels[sample]]
    assert (own <= distances.min(1) * (1 + 1e-14)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_on_the_edges_of_grid_cells(device, tuning, rng, dtype):
    """Every few floats across the range, against centres whose boundaries fall among them."""
    x = (1 + np.arange(200_000) * np.finfo(dtype).eps).astype(dtype)
    centers = rng.choice(x, 3_000, replace=False)
    tuning.force_grid(True)
    labels = wt.assign(x, centers, device=device)
    tuning.force_grid(False)
    assert_same_bits(labels, wt.assign(x, centers, device="cpu"))


@pytest.mark.parametrize("init", ["random", "spaced"])
def test_other_seedings(device, strategy, tuning, rng, init):
    x, weights = make_rows(rng, "float64", 2_003, 2), rng.integers(0, 3, 2_003)
    options = {"init": init, "weights": weights, "max_iter": 0}
    assert_same_fit(wt.kmeans(x, 40, device=device, **options), plain_fit(tuning, x, 40, **options))


def test_row_order_and_threads(device, rng):
    x = make_rows(rng, "heavy tails", 200_000, 2)
    order, init = rng.permutation(len(x)), np.zeros((25, 2))
    fit = wt.kmeans(x, 25, init=init, max_iter=40, device=device)
    for threads in (1, 5):
        other = wt.kmeans(x[order], 25, init=init, max_iter=40, device="cpu", threads=threads)
        assert_same_bits(other.centers, fit.centers)
        assert_same_bits(other.labels, fit.labels[order])
        assert (other.inertia, other.moved) == (fit.inertia, fit.moved)


def test_limbs_carry_when_every_piece_is_full(device):
    value = np.nextafter(2.0, 0)  # 53 ones
    x = np.repeat([value, -value], 1_500_000)
    fit = wt.kmeans(x, 2, init=[1, -1], device=device)
    assert (fit.centers.ravel().tolist(), fit.inertia) == ([value, -value], 0)
