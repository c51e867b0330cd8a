"""What test_mpi.py runs on each rank. Its argument is the device."""

import sys

import numpy as np
import pytest
from mpi4py import MPI

import warptally as wt
from spread_cases import CASES, CUTS, assert_same_results

comm = MPI.COMM_WORLD
where = {"comm": comm, "device": sys.argv[1], "threads": 1}
lengths = CUTS[comm.size]
own = slice(sum(lengths[: comm.rank]), sum(lengths[: comm.rank + 1]))
is_last = comm.rank == comm.size - 1


def every_call_gives_the_bits_of_one_process():
    for name, case in CASES.items():
        expected = comm.bcast(case.run() if comm.rank == 0 else None)
        try:
            assert_same_results(case.run(lambda array: array[own], **where), expected, own)
        except AssertionError as error:
            error.add_note(f"{name} on rank {comm.rank}")
            raise


def no_rows_anywhere():
    none = np.empty(0, np.float32)
    assert np.isnan(wt.mean(none, **where))
    assert_same_results(wt.histogram(none, 7, **where), wt.histogram(none, 7))


def a_callback_on_one_rank_reaches_all():
    x = CASES["a callback"].rows["x"][own]
    fit = wt.kmeans(x, 9, callback=(lambda i, moved: i == 1) if is_last else None, **where)
    assert (fit.n_iter, fit.converged) == (1, False)
    with pytest.raises(KeyError, match="7"):
        wt.kmeans(x, 9, callback=lambda i, moved: is_last and {}[7], **where)


def bad_arguments_on_one_rank_reach_all():
    x, odd = np.ones((4, 2)), int(is_last)
    with pytest.raises(TypeError, match="sum: x must hold"):
        wt.sum(x.astype(complex) if is_last else x, **where)
    with pytest.raises(ValueError, match="comm must not be given"):
        wt.kmeans(x[None], 1, batched=True, **where)
    with pytest.raises(TypeError, match="bins must be a count or edges"):
        wt.histogram(x, "auto", **where)
    if comm.size == 1:
        return
    for words, call in [
        ("k must be alike", lambda: wt.kmeans(x, 1 + odd, **where)),
        ("seed must be alike", lambda: wt.kmeans(x, 1, seed=odd, **where)),
        ("init must be alike", lambda: wt.kmeans(x, 1, init=[[0, odd]], **where)),
        ("init must be alike", lambda: wt.kmeans(x, 1, init=x[:1] if odd else "random", **where)),
        ("centers must be alike", lambda: wt.assign(x, x * odd, **where)),
        ("x must be alike", lambda: wt.sum(x[:, odd:], **where)),
        ("x must be alike", lambda: wt.sum(x.astype("f4") if odd else x, **where)),
        ("weights must be alike", lambda: wt.bincount([0], [1] if odd else None, **where)),
        ("bins must be alike", lambda: wt.histogram(x, [0, 1 + odd], **where)),
        ("range must be alike", lambda: wt.histogram(x, 2, (0, 1 + odd), **where)),
        ("same call", lambda: wt.histogram(x, 2, (0, 1) if odd else None, **where)),
        ("function must be alike", lambda: (wt.sum if odd else wt.mean)(x, **where)),
        ("function must be alike", lambda: wt.bincount([0], length=1 if odd else None, **where)),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


every_call_gives_the_bits_of_one_process()
no_rows_anywhere()
a_callback_on_one_rank_reaches_all()
bad_arguments_on_one_rank_reach_all()
print("passed", wt.sum([1], **where))
