"""Totals of GPU arrays follow the caller's stream. The CPU's bits are the oracle."""

from types import SimpleNamespace

import numpy as np
import pytest

import warptally as wt
from conftest import make_keys, make_numbers
from rational import assert_same_bits

# Lengths and numbers of groups, from one block's work to totals that outgrow shared memory.
SIZES = [(1_000, 7), (300_007, 5_000), (2_500_009, 2**20)]
CYCLES_PER_MS = 2_000_000
DROP = {"invalid": "drop"}


def as_rows(x):
    return x[: len(x) // 32 * 32].reshape(-1, 32)


def group_rows(function, a, groups):
    weights = a.y[: len(a.row_keys)]
    return function(as_rows(a.x), a.row_keys, groups // 16 + 2, weights=weights, **DROP)


NEVER_WAIT = {
    "sum": lambda a, _: wt.sum(a.x),
    "sum of columns": lambda a, _: wt.sum(as_rows(a.wide), 0),
    "mean": lambda a, _: wt.mean(a.wide, skip_nan=True),
    "mean of rows": lambda a, _: wt.mean(as_rows(a.x), 1),
    "dot": lambda a, _: wt.dot(a.x, a.y),
    "strided dot": lambda a, _: wt.dot(a.x[::2], a.wide[::2]),
    "count": lambda a, groups: wt.bincount(a.keys, length=groups, **DROP),
    "weighted count": lambda a, groups: wt.bincount(a.keys, a.wide, length=groups, **DROP),
    "group sum": lambda a, groups: wt.group_sum(a.x, a.keys, groups, **DROP),
    "group mean": lambda a, groups: wt.group_mean(a.x, a.keys, groups, weights=a.y, **DROP),
    "group sum of rows": lambda a, groups: group_rows(wt.group_sum, a, groups),
    "group mean of rows": lambda a, groups: group_rows(wt.group_mean, a, groups),
}

# These read something back: an overflow, a total weight, the largest key or a bad one.
MAY_WAIT = {
    "integer sum": lambda a, _: wt.sum(a.keys),
    "average": lambda a, _: wt.average(a.x, weights=a.y),
    "count of unknown size": lambda a, _: wt.bincount(a.keys),
    "checked group sum": lambda a, groups: wt.group_sum(a.x, a.keys, groups + 1),
    "sum on the CPU": lambda a, _: wt.sum(a.x, device="cpu"),
}


def make_inputs(rng, length, groups, kind="normal", pattern="uniform", scale=1):
    """The last key is one too many, and so is dropped."""
    return SimpleNamespace(
        x=make_numbers(rng, kind, length, np.float32) * scale,
        y=make_numbers(rng, kind, length, np.float32),
        wide=make_numbers(rng, kind, length, np.float64) * scale**8,
        keys=make_keys(rng, pattern, length, groups + 1),
        row_keys=make_keys(rng, pattern, length // 32, groups // 16 + 3),
    )


class Torch:
    def __init__(self, torch):
        self._torch, self.stream = torch, torch.cuda.Stream()
        self.is_done, self.delay = self.stream.query, torch.cuda._sleep

    def current(self):
        return self._torch.cuda.stream(self.stream)

    def upload(self, array):
        return self._torch.tensor(array, device="cuda")

    def download(self, array):
        return array.cpu().numpy()

    def copy(self, target, source):
        target.copy_(source)


class CuPy:
    _SPIN = """extern "C" __global__ void spin(long long cycles) {
        for (const long long start = clock64(); clock64() - start < cycles;) {}
    }"""

    def __init__(self, cupy):
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.upload, self.download, self.copy = cupy.asarray, cupy.asnumpy, cupy.copyto
        self._spin = cupy.RawKernel(self._SPIN, "spin")

    def current(self):
        return self.stream

    def is_done(self):
        return self.stream.done

    def delay(self, cycles):
        self._spin((1,), (1,), (np.int64(cycles),))


@pytest.fixture(params=["torch", "cupy"])
def library(gpu, request):
    """The array library, with a stream of its own made current."""
    adapter = {"torch": Torch, "cupy": CuPy}[request.param](request.getfixturevalue(request.param))
    with adapter.current():
        yield adapter
    adapter.stream.synchronize()


def uploaded(library, inputs):
    return SimpleNamespace(**{name: library.upload(array) for name, array in vars(inputs).items()})


def overwrite(library, targets, sources):
    for name, target in vars(targets).items():
        library.copy(target, getattr(sources, name))


def run(calls, inputs, groups):
    return {name: call(inputs, groups) for name, call in calls.items()}


def assert_as_on_cpu(library, results, host, groups):
    for name, result in results.items():
        try:
            assert_same_bits(library.download(result), (NEVER_WAIT | MAY_WAIT)[name](host, groups))
        except AssertionError as error:
            error.add_note(name)
            raise


@pytest.mark.parametrize(("length", "groups"), SIZES)
def test_calls_return_while_the_producer_is_still_busy(library, rng, length, groups):
    host = make_inputs(rng, length, groups)
    fresh, inputs = uploaded(library, host), uploaded(library, make_inputs(rng, length, groups))
    run(NEVER_WAIT, inputs, groups)  # loading a kernel may wait for the whole GPU
    library.stream.synchronize()

    library.delay(200 * CYCLES_PER_MS)
    overwrite(library, inputs, fresh)
    results = {}
    for name, call in NEVER_WAIT.items():
        results[name] = call(inputs, groups)
        assert not library.is_done(), f"{name} waited for the stream"
    assert_as_on_cpu(library, results, host, groups)


@pytest.mark.parametrize("name", MAY_WAIT)
def test_calls_that_read_back_wait_for_the_producer(library, rng, name):
    host = make_inputs(rng, 50_021, 900)
    fresh, inputs = uploaded(library, host), uploaded(library, make_inputs(rng, 50_021, 9))
    MAY_WAIT[name](fresh, 900)  # so that loading a kernel does not do the waiting

    library.delay(20 * CYCLES_PER_MS)
    overwrite(library, inputs, fresh)
    assert_as_on_cpu(library, {name: MAY_WAIT[name](inputs, 900)}, host, 900)


def test_two_streams_do_not_share_scratch(torch, gpu, rng):
    length, groups = SIZES[1]
    libraries = [Torch(torch), Torch(torch)]
    hosts = [make_inputs(rng, length, groups, kind) for kind in ("normal", "wide range")]
    inputs = [uploaded(libraries[0], host) for host in hosts]
    run(NEVER_WAIT, inputs[0], groups)
    # Both streams wait at one gate, so that their kernels overlap.
    torch.cuda._sleep(50 * CYCLES_PER_MS)
    results = []
    for library, arrays in zip(libraries, inputs, strict=True):
        library.stream.wait_stream(torch.cuda.current_stream())
        with library.current():
            results.append(run(NEVER_WAIT, arrays, groups))
    torch.cuda.synchronize()
    for library, totals, host in zip(libraries, results, hosts, strict=True):
        assert_as_on_cpu(library, totals, host, groups)


@pytest.mark.parametrize(("length", "groups"), SIZES)
def test_a_captured_graph_serves_data_of_any_scale(torch, gpu, rng, length, groups):
    library = Torch(torch)
    inputs = uploaded(library, make_inputs(rng, length, groups))
    run(NEVER_WAIT, inputs, groups)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = run(NEVER_WAIT, inputs, groups)

    # The NaNs come first, so that a flag that is never cleared spoils the later replays.
    for kind, pattern, scale in [
        ("special", "Zipf", 2.0**90),
        ("any magnitude", "uniform", 1),
        ("same sign", "sorted", 2.0**-120),
    ]:
        host = make_inputs(rng, length, groups, kind, pattern, scale)
        overwrite(library, inputs, uploaded(library, host))
        graph.replay()
        assert_as_on_cpu(library, results, host, groups)
        # An ordinary call between replays must leave the graph's memory alone.
        assert_as_on_cpu(library, {"sum": wt.sum(inputs.x)}, host, groups)
