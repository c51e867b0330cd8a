"""Times calls on spread-out rows: over MPI, on Dask arrays, and from host memory to a GPU.

mpirun -n 2 python bench/scale.py mpi    # beside one process with a thread for each rank
python bench/scale.py dask               # beside dask-ml
python bench/scale.py host               # beside tensor.cuda()
"""

import argparse
import os
import time
from functools import partial

import numpy as np

import warptally as wt
from harness import machine, median_ms, mix, print_row, random_rows

KMEANS_SHAPES = [(4_000_000, 2, 20), (1_000_000, 32, 256), (200_000, 128, 1_024)]


def jobs():
    rng = np.random.default_rng(0)
    values, keys = rng.standard_normal(5 * 10**7), rng.integers(0, 65_536, 5 * 10**7, np.int32)
    yield "sum", wt.sum, [values]
    yield "count, 65,536 bins", partial(wt.bincount, length=65_536), [keys]
    yield "group sum, 65,536 groups", partial(wt.group_sum, num_groups=65_536), [values, keys]
    yield "histogram, 256 bins", partial(wt.histogram, bins=256), [values]
    for rows, columns, k in KMEANS_SHAPES:
        call = partial(wt.kmeans, k=k, max_iter=20, tol=0)
        yield f"k-means {rows:,} x {columns}, k={k}", call, [mix(rows, columns, "float32", "cpu")]


def over_mpi():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD

    def seconds(call):
        waiting = comm.Ibarrier()
        while not waiting.Test():  # a plain barrier would spin on a core that rank 0 is using
            time.sleep(0.002)
        comm.Barrier()
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    if comm.rank == 0:
        print_row(machine("cpu"), "ranks, ms", "alone, ms", "multiple", note="target 1.2")
    for name, call, arrays in jobs():
        own = [np.array_split(array, comm.size)[comm.rank] for array in arrays]
        alone = partial(call, *arrays, threads=comm.size) if comm.rank == 0 else lambda: None
        spread = partial(call, *own, threads=1, comm=comm)
        ranks, threads = 1e3 * np.median([(seconds(spread), seconds(alone)) for _ in range(7)], 0)
        if comm.rank == 0:
            print_row(name, ranks, threads, ranks / threads)


def on_dask():
    import dask.array as da
    from dask_ml.cluster import KMeans

    print_row(machine("cpu"), "ours, ms", "dask-ml, ms", "ratio", note="target 2")
    for rows, columns, k in KMEANS_SHAPES:
        host = mix(rows, columns, "float32", "cpu")
        x, start = da.from_array(host, (rows // 8, columns), name=False), random_rows(host, k)

        def ours(x=x, k=k, start=start):
            return wt.kmeans(x, k, init=start, max_iter=20, tol=0).labels.compute()

        def theirs(x=x, k=k, start=start):
            return KMeans(k, init=start.copy(), max_iter=20, tol=0).fit(x).labels_.compute()

        assert np.array_equal(ours(), wt.kmeans(host, k, init=start, max_iter=20, tol=0).labels)
        times = median_ms(ours, "cpu"), median_ms(theirs, "cpu")
        print_row(f"k-means {rows:,} x {columns}, k={k}", *times, times[1] / times[0])


def from_host():
    import torch

    x = np.random.default_rng(0).random(2**28, np.float32)
    assert wt.sum(x, device="cuda") == wt.sum(x)
    peer = median_ms(lambda: torch.from_numpy(x).cuda().sum(), "cuda")
    print_row(machine("cuda"), "ours, ms", "peer, ms", "ratio", note="target 2")
    for name, cap in [("whole", ""), ("a tenth at a time", str(x.nbytes // 10))]:
        os.environ["WARPTALLY_GPU_MEMORY"] = cap
        ours = median_ms(lambda: wt.sum(x, device="cuda"), "cuda")
        print_row(f"sum of 1 GiB from host memory, {name}", ours, peer, peer / ours)


if __name__ == "__main__":
    kinds = {"mpi": over_mpi, "dask": on_dask, "host": from_host}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    kinds[parser.parse_args().kind]()
