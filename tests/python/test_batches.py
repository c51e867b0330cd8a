import os
import signal
import threading
import time

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_bits


@pytest.mark.parametrize(
    ("metric", "d"), [("euclidean", 8), ("euclidean", 20), ("cosine", 5), ("hamming", 3)]
)
@pytest.mark.parametrize("given", [False, True])
def test_each_result_is_that_of_its_problem(device, rng, metric, d, given):
    x = rng.integers(1, 256, (700, 7, d), np.uint8).transpose(1, 0, 2)
    own = {"init": x[:, :6], "weights": rng.random((7, 700))} if given else {}
    options = {"metric": metric, "seed": 3, "n_init": 2}
    fit = wt.kmeans(x, 6, batched=True, threads=3, device=device, **own, **options)
    labels, distances = wt.assign(
        x, fit.centers, metric=metric, return_distances=True, batched=True, device=device
    )
    assert_same_bits(labels, fit.labels)
    for i, rows in enumerate(x):
        alone = wt.kmeans(rows, 6, **{name: array[i] for name, array in own.items()}, **options)
        for field in ("centers", "labels", "counts"):
            assert_same_bits(getattr(fit, field)[i], getattr(alone, field))
        for field in ("inertia", "moved", "converged", "n_iter"):
            assert getattr(fit, field)[i] == getattr(alone, field)
        expected = wt.assign(rows, alone.centers, metric=metric, return_distances=True)[1]
        assert_same_bits(distances[i], expected)


def test_a_batch_of_none(device):
    fit = wt.kmeans(np.empty((0, 9, 4)), 2, batched=True, device=device)
    assert (fit.centers.shape, fit.labels.shape, fit.counts.shape) == ((0, 2, 4), (0, 9), (0, 2))
    assert (fit.moved, fit.inertia.shape, fit.n_iter.shape) == ([], (0,), (0,))


def test_the_first_bad_problem_is_named(device):
    x = np.random.default_rng(0).random((40, 50, 3))
    x[17:, 30, 1] = np.nan
    with pytest.raises(ValueError, match=r"row 30, column 1 \(problem 17 of the batch\)"):
        wt.kmeans(x, 2, batched=True, threads=8, device=device)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((9, 2), {}, "x must have the axes"),
        ((3, 9, 2), {"init": np.ones((2, 2))}, "init must have a first axis for the 3 problems"),
        ((3, 9, 2), {"init": np.ones((3, 2, 5))}, "init must have as many columns"),
        ((3, 9, 2), {"weights": np.ones(3)}, "weights must have a first axis"),
        ((3, 9, 2), {"callback": print}, "callback must not be given"),
        ((3, 1, 2), {}, "k must be from 1 to the number of rows"),
    ],
)
def test_bad_arguments(device, shape, options, message):
    with pytest.raises(ValueError, match=message):
        wt.kmeans(np.ones(shape), 2, batched=True, device=device, **options)


def test_too_few_distinct_rows_name_their_problem(device, rng):
    x = rng.random((4, 9, 2))
    x[2:] = 1
    with pytest.warns(UserWarning, match=r"is 1 in problem 2 \(2 have too few\)"):
        wt.kmeans(x, 3, batched=True, device=device)


def test_ctrl_c_ends_every_problem(device, rng):
    x = rng.random((6, 5_000, 12))
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        wt.kmeans(x, 50, n_init=10**9, batched=True, device=device)
    before = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - before < 0.15


def test_tensors_written_on_the_callers_stream(gpu, torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(5, 2_000, 16, device=gpu)
        torch.cuda._sleep(50_000_000)
        x.normal_()
        fit = wt.kmeans(x, 8, batched=True)
        expected = wt.kmeans(x.cpu().numpy(), 8, batched=True)
        assert_same_bits(fit.centers.cpu().numpy(), expected.centers)
