"""Rows of many columns, which are labelled through 16-bit sketches."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import rational
import warptally as wt
from rational import assert_same_bits, assert_same_fit
from warptally import _core

pytestmark = pytest.mark.filterwarnings("ignore:kmeans. the number of distinct")

PRUNED = {"min_pruned_size": 1, "min_pruned_rows_per_center": 0}
CPU_WAYS = [
    {},
    {"sketches_are_whole": True},
    PRUNED | {"sketches_are_whole": False},
    {"min_pruned_size": 2**40, "shard_rows": 301},
    *(PRUNED | {"vector_target": target} for target in _core.vector_targets()),
]
GPU_WAYS = [
    {},
    {"min_wgmma_centers": 65},
    {"min_wgmma_centers": 1, "most_unsorted_values": 0},
    {"min_wgmma_centers": 2**40, "shard_rows": 301, "gpu_staged_limbs": 4},
]


@pytest.fixture
def each_way(device, tuning):
    """Gives a call's result under each way of searching that the device has."""

    def results(function, *arguments, **options):
        for way in CPU_WAYS if device == "cpu" else GPU_WAYS:
            if way:
                tuning.forbid_direct_labels()
            for name, value in way.items():
                setattr(tuning, name, value)
            yield function(*arguments, device=device, **options)
            tuning.reset()

    return results


def nearest(x, centers):
    """Long doubles, and fractions for the close calls."""
    wide = x.astype(np.float64).astype(np.longdouble)
    table = np.stack([((wide - center) ** 2).sum(1) for center in centers], axis=1)
    is_close = table <= table.min(1, keepdims=True) * (1 + np.longdouble(1e-15))
    labels = table.argmin(1).astype(np.int32)
    for row in np.flatnonzero(is_close.sum(1) > 1):
        rivals = np.flatnonzero(is_close[row])
        rivals = np.sort(rivals[np.unique(centers[rivals], axis=0, return_index=True)[1]])
        [place] = rational.label(rational.fractions(x[[row]]), rational.fractions(centers[rivals]))
        labels[row] = rivals[place]
    return labels


def clumps(rng, n, d):
    return 2 * rng.standard_normal((12, d))[rng.integers(0, 12, n)] + rng.standard_normal((n, d))


def trapped(rng, trap, n, d):
    x = clumps(rng, n, d)
    if trap == "offset":
        x += 30_000
    elif trap == "flag":
        x[:, 1] = 100 * rng.integers(0, 2, n)
    elif trap == "missing in three columns":
        x[:, 2:5][rng.random((n, 3)) < 0.2] = -9999
    elif trap == "missing anywhere":
        x[rng.random((n, d)) < 0.01] = -9999
    elif trap == "two sentinels in a column":
        x[:, 0] = np.select([rng.random(n) < 0.3, rng.random(n) < 0.01], [-9999, -9998], x[:, 0])
    elif trap == "huge cells":
        x[rng.integers(0, n, 6), rng.integers(0, d, 6)] = 1e30, -1e30, 1e12, 1e6, 300, 40
    elif trap == "duplicates":
        x = x[rng.integers(0, 90, n)]
    elif trap == "small integers":
        x = rng.integers(0, 2, (n, d)) * 1.0
    elif trap == "heavy tails":
        x = rng.standard_cauchy((n, d)) ** 3
    elif trap == "tight clusters":
        x = 1000 * rng.standard_normal((5, d))[rng.integers(0, 5, n)] + x
    return x.astype(np.float32)


TRAPS = [
    "none",
    "offset",
    "flag",
    "missing in three columns",
    "missing anywhere",
    "two sentinels in a column",
    "huge cells",
    "duplicates",
    "small integers",
    "heavy tails",
    "tight clusters",
]


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize(("d", "k"), [(9, 70), (40, 300), (150, 20)])
def test_every_label_is_the_nearest(each_way, rng, trap, d, k):
    x = trapped(rng, trap, 1_500, d)
    first, *others = each_way(wt.kmeans, x, k, init="random", max_iter=6, tol=0)
    assert_same_bits(first.labels, nearest(x, first.centers))
    for fit in others:
        assert_same_fit(fit, first)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float16, bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("weighted", [False, True])
def test_whole_runs_match_rationals(each_way, rng, dtype, weighted):
    x = clumps(rng, 90, 37) * 2.0 ** rng.integers(-70 if dtype != np.float16 else -9, 4, (90, 37))
    x, weights = x.astype(dtype), rng.integers(0, 5, 90) / 7 if weighted else None
    expected = rational.kmeans(x, x[:5], weights, max_iter=3)
    for layout in (x, np.asfortranarray(x)):
        for fit in each_way(wt.kmeans, layout, 5, init=x[:5], weights=weights, max_iter=3):
            assert_same_fit(fit, expected)


@pytest.mark.parametrize("d", [16, 48, 64, 80, 130, 340, 1_000])
@pytest.mark.parametrize("sign", [-1, 1])
def test_rounding_errors_that_all_point_one_way(each_way, rng, d, sign):
    """Rows sit a hair from halfway between two centres, and every coordinate is pushed along the
    line between them by up to half a unit of the sketch."""
    centers = np.sign(rng.standard_normal((2, d))) * rng.uniform(1, 2, (2, d))
    line = np.sign(centers[1] - centers[0])
    x = centers.mean(0) + rng.standard_normal((400, d)) / 2
    x = x.astype(np.float16).astype(np.float64)
    x += sign * line * np.abs(np.spacing(x.astype(np.float16))) * 0.49
    gap = centers[1] - centers[0]
    side = (x - centers.mean(0)) @ gap / (gap @ gap)
    x[:, 0] += (rng.standard_normal(400) * 1e-6 - side) * (gap @ gap) / gap[0] * (abs(side) < 0.01)
    x -= np.outer(side * (abs(side) >= 0.01) * (1 - 1e-4), gap)
    expected = nearest(x, centers)
    for labels in each_way(wt.assign, x, centers):
        assert_same_bits(labels, expected)


@pytest.mark.parametrize("copies", [2, 3, 40])
def test_near_twins_in_many_tiles(each_way, rng, copies):
    """They fall at every pairing of a tile, a group and a place, and past 255 tiles."""
    originals = clumps(rng, 67_000 // copies, 10).astype(np.float32)
    centers = np.repeat(originals, copies, axis=0)
    centers = rng.permutation(centers * (1 + 1e-6 * rng.standard_normal(centers.shape)))
    x = originals[:150] + 0.05 * rng.standard_normal((150, 10))
    expected = nearest(x, centers)
    for labels in each_way(wt.assign, x, centers):
        assert_same_bits(labels, expected)


def test_late_steps_in_which_few_centres_move(each_way, rng):
    x = clumps(rng, 6_000, 12).astype(np.float32)
    first, *others = each_way(wt.kmeans, x, 100, init="random", tol=0)
    assert first.n_iter > 12
    assert_same_bits(first.labels, nearest(x, first.centers))
    for fit in others:
        assert_same_fit(fit, first)


@pytest.mark.parametrize("d", [4, 8])
def test_short_rows_give_the_same_when_sketched(device, tuning, rng, d):
    x = trapped(rng, "huge cells", 4_000, d)
    expected = wt.kmeans(x, 90, max_iter=8)
    tuning.min_sketched_rows = tuning.cpu_sketched_size = tuning.gpu_sketched_size = 0
    assert_same_fit(wt.kmeans(x, 90, max_iter=8, device=device), expected)


@pytest.mark.parametrize("trap", ["none", "huge cells", "duplicates"])
def test_seeding_is_the_same_every_way(each_way, rng, trap):
    x, weights = trapped(rng, trap, 6_000, 70), rng.integers(0, 3, 6_000)
    expected = wt.kmeans(x, 60, weights=weights, max_iter=0, threads=1)
    assert len(np.unique(expected.centers, axis=0)) == 60
    assert set(map(bytes, expected.centers)) <= set(map(bytes, x[weights > 0]))
    for fit in each_way(wt.kmeans, x, 60, weights=weights, max_iter=0):
        assert_same_fit(fit, expected)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_seeding_finds_separate_clusters_and_lone_rows(device, rng, scale):
    groups = rng.integers(0, 40, 30_000)
    x = 1000 * rng.standard_normal((40, 20))[groups] + rng.standard_normal((30_000, 20))
    x[[5, 20_000], 3] = 1e7, -1e6
    for seed in range(4):
        fit = wt.kmeans(x * scale, 42, seed=seed, max_iter=0, device=device)
        assert sorted(fit.counts)[:2] == [1, 1]
        assert len(set(zip(groups, fit.labels, strict=True))) == 42
