import numpy as np
import pytest

import warptally as wt
from rational import assert_same_fit


def start_of(x, k, device, **options):
    return wt.kmeans(x, k, max_iter=0, device=device, **options).centers.ravel().tolist()


def test_spaced_counts_only_rows_with_weight(device, rng):
    x, weights = np.arange(5_000.0), rng.random(5_000) < 0.2
    assert start_of(x, 7, device, init="spaced") == [i * 5_000 // 7 for i in range(7)]
    eligible = x[weights]
    expected = [eligible[i * len(eligible) // 70] for i in range(70)]
    assert start_of(x, 70, device, init="spaced", weights=weights) == expected


def test_random_draws_different_rows_by_weight(device):
    x = np.arange(100.0)
    assert sorted(start_of(x, 100, device, init="random")) == x.tolist()
    weights = np.where(x < 10, 1000, 1)
    picks = [start_of(x, 1, device, init="random", weights=weights, seed=s)[0] for s in range(60)]
    assert sum(pick < 10 for pick in picks) >= 55
    assert len(set(picks)) >= 9


@pytest.mark.parametrize("init", ["k-means++", "random", "spaced"])
def test_fewer_rows_have_weight_than_there_are_clusters(device, init):
    x, weights = np.arange(20_000.0), np.zeros(20_000)
    weights[[17, 15_000]] = 5e-324, 1e308
    with pytest.warns(UserWarning, match="with weight is 2, fewer than k = 4"):
        assert set(start_of(x, 4, device, init=init, weights=weights)) == {17, 15_000}


def test_weights_of_one_change_nothing(device, rng):
    x = rng.standard_normal((30_000, 2))
    assert_same_fit(wt.kmeans(x, 9, weights=np.ones(len(x)), device=device), wt.kmeans(x, 9))


def test_lone_far_rows_get_centres(device, rng):
    """A uniform sample would miss all of them, and one by distance alone all but the farthest."""
    x = rng.standard_normal(300_000)
    x[rng.choice(len(x), 5, replace=False)] = far = [1e4, -1e6, 1e9, 1e14, -1e20]
    for seed in range(5):
        assert set(far) <= set(start_of(x, 8, device, seed=seed))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_separate_clusters_get_one_centre_each(device, rng, scale):
    x = (100 * rng.integers(0, 30, 50_000) + rng.standard_normal(50_000)) * scale
    for seed in range(5):
        assert len({round(c / scale / 100) for c in start_of(x, 30, device, seed=seed)}) == 30


def test_as_good_as_scikit_learns(device, rng):
    cluster = pytest.importorskip("sklearn.cluster")
    x = 7.0 * rng.integers(0, 6, (20_000, 2)) + rng.standard_normal((20_000, 2))
    starts = [cluster.kmeans_plusplus(x, 36, random_state=seed)[0] for seed in range(25)]
    theirs = [wt.kmeans(x, 36, init=start, device=device).inertia for start in starts]
    ours = [wt.kmeans(x, 36, seed=seed, device=device).inertia for seed in range(25)]
    assert np.mean(ours) <= np.mean(theirs)


def test_restarts_keep_the_lowest_inertia(device, rng):
    x = rng.uniform(size=(2_000, 2))
    runs = [wt.kmeans(x, 12, seed=seed, device=device) for seed in range(8)]
    for count in range(1, 9):  # the best is sometimes the last, and sometimes not
        best = min(runs[:count], key=lambda fit: fit.inertia)
        assert_same_fit(wt.kmeans(x, 12, n_init=count, device=device), best)
