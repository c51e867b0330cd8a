"""The rows of the benchmark for histograms and accumulators.

Samples are standard normal, and unless a row says otherwise, even bins run from -4 to 4.
"""

from functools import partial

import numpy as np

import totals_checks as checks
import warptally as wt
from harness import place
from totals_cases import LENGTHS, Case, Work

RANGE = (-4, 4)


def bins_of(inputs, x, edges):
    """By binary search. A sample in no bin gets one past the last."""
    edges = inputs.cast(edges, "float64")
    x = inputs.cast(x, "float64")
    bins = inputs.xp.searchsorted(edges[1:-1], x, side="right")
    return inputs.xp.where((x >= edges[0]) & (x <= edges[-1]), bins, len(edges) - 1)


def numpy_peer(name, *arguments, **options):
    return partial(getattr(np, name), *arguments, **options)


def cupy_peer(name, *arguments, **options):
    import cupy

    def borrowed(value):
        return cupy.from_dlpack(value) if hasattr(value, "is_cuda") else value

    options = {key: borrowed(value) for key, value in options.items()}
    return partial(getattr(cupy, name), *map(borrowed, arguments), **options)


def fast_peer(name, *arguments, **options):
    import fast_histogram

    return partial(getattr(fast_histogram, name), *arguments, **options)


def plain(inputs, length, bins, dtype="float32", span=RANGE, is_weighted=False, make_edges=None):
    x = inputs.normal(length, dtype)
    weights = inputs.normal(length, dtype) if is_weighted else None
    cut = bins if make_edges is None else make_edges(bins)
    ours = partial(wt.histogram, x, cut, span, weights=weights)

    def check(totals):
        keys = bins_of(inputs, x, ours()[1])
        kept = keys < bins
        if weights is None:
            checks.check_counts(inputs, totals, keys[kept], bins)
        else:
            checks.check_group_sums(inputs, totals, keys[kept], bins, weights[kept])

    given = cut if make_edges is None else place(cut, inputs.device)
    peers = {
        "NumPy": lambda *_: numpy_peer("histogram", x, cut, span, weights=weights),
        "CuPy": lambda *_: cupy_peer("histogram", x, given, span, weights=weights),
        "fast-histogram": lambda *_: fast_peer("histogram1d", x, bins, span, weights),
        "torch.histc": lambda *_: partial(x.histc, bins, *(span or (0, 0))),
        "our even bins": lambda *_: partial(wt.histogram, x, bins, span, weights=weights),
    }
    return Work((x, weights), lambda: ours()[0], check, peers)


def grid(inputs, length, bins, dtype="float32"):
    x, y = inputs.normal(length, dtype), inputs.normal(length, dtype)
    arguments = (x, y, bins, [RANGE, RANGE])

    def check(totals):
        _, x_edges, y_edges = wt.histogram2d(*arguments)
        rows, columns = bins_of(inputs, x, x_edges), bins_of(inputs, y, y_edges)
        keys = (rows * bins + columns)[(rows < bins) & (columns < bins)]
        checks.check_counts(inputs, totals.reshape(-1), keys, bins**2)

    peers = {
        "CuPy": lambda *_: cupy_peer("histogram2d", *arguments),
        "fast-histogram": lambda *_: fast_peer("histogram2d", *arguments),
    }
    return Work((x, y), lambda: wt.histogram2d(*arguments)[0], check, peers)


def random_edges(bins):
    return np.sort(np.random.default_rng(0).uniform(*RANGE, bins + 1))


def logarithmic_edges(bins):
    return np.geomspace(1e-6, RANGE[1], bins + 1)


def in_pieces(inputs, length, kind, size=None, piece_length=10**6):
    """The peer is our own call for the same results."""
    x = inputs.normal(length)
    if kind is wt.Sum:
        arrays, make, one_call = [x], partial(wt.Sum, "float32"), partial(wt.sum, x)
    elif kind is wt.GroupSum:
        arrays = [x, inputs.uniform_keys(length, size)]
        make, one_call = partial(kind, size, "float32"), partial(wt.group_mean, *arrays, size)
    else:
        edges = np.linspace(*RANGE, size + 1)
        arrays, make, one_call = [x], partial(kind, edges), lambda: wt.histogram(x, edges)[0]
    pieces = [[a[i : i + piece_length] for a in arrays] for i in range(0, length, piece_length)]

    def ours():
        totals = make()
        for piece in pieces:
            totals.add(*piece)
        if kind is wt.GroupSum:
            return totals.mean()
        return totals.result() if kind is wt.Sum else totals.result()[0]

    def check(result):
        assert (result == one_call()).all(), "the pieces differ from the whole"

    def with_torch():
        total = 0
        for piece in pieces:
            if kind is wt.GroupSum:
                total += piece[1].bincount(piece[0], size)
            else:
                total += piece[0].sum() if kind is wt.Sum else piece[0].histc(size, *RANGE)

    peers = {"our one call": lambda *_: one_call, "PyTorch in pieces": lambda *_: with_torch}
    return Work(arrays, ours, check, peers)


def cpu_cases(case):
    fast = ["fast-histogram"]
    for dtype in ("float64", "float32"):
        yield case(f"{dtype}, 256 bins", partial(plain, bins=256, dtype=dtype), 3, fast)
        yield case(f"{dtype}, 512 x 512 bins", partial(grid, bins=512, dtype=dtype), 3, fast)
    yield case("16,384 bins", partial(plain, bins=16_384), 3, fast)
    yield case("weighted, 256 bins", partial(plain, bins=256, is_weighted=True), None, fast)
    yield case(
        "256 bins, range from the data", partial(plain, bins=256, span=None), None, ["NumPy"]
    )
    work = partial(plain, bins=10, span=None)
    yield case("10,000 values, default bins", work, None, ["NumPy"], length=10_000)


def gpu_cases(case):
    histc = "torch.histc"
    yield case("256 bins", partial(plain, bins=256), 2.5, [histc], ["CuPy"])
    yield case("16,384 bins", partial(plain, bins=16_384), 8, ["CuPy"], [histc])
    for bins, target in [(256, 20), (16_384, 3)]:
        work = partial(plain, bins=bins, is_weighted=True)
        yield case(f"weighted, {bins:,} bins", work, target, ["CuPy"])
    yield case("512 x 512 bins", partial(grid, bins=512), 20, ["CuPy"])
    yield case("float64, 256 bins", partial(plain, bins=256, dtype="float64"), None, [histc])
    yield case("256 bins, range from the data", partial(plain, bins=256, span=None), None, [histc])
    work = partial(plain, bins=10, span=None)
    yield case("10,000 values, default bins", work, None, [histc], ["CuPy"], length=10_000)


def cases(device):
    def case(name, make_work, target, peers, others=(), length=LENGTHS[device]):
        return Case(f"histogram: {name}", make_work, target, peers, others, device, length)

    yield from (cpu_cases if device == "cpu" else gpu_cases)(case)
    for bins in (256, 16_384):
        for name, make_edges in [("random", random_edges), ("logarithmic", logarithmic_edges)]:
            work = partial(plain, bins=bins, make_edges=make_edges)
            yield case(f"{bins:,} {name} edges", work, 1 / 3, ["our even bins"])

    others = [] if device == "cpu" else ["PyTorch in pieces"]
    for name, kind, size in [
        ("Sum", wt.Sum, None),
        ("GroupSum of 20", wt.GroupSum, 20),
        ("GroupSum of 4,096", wt.GroupSum, 4_096),
        ("GroupSum of 65,536", wt.GroupSum, 65_536),
        ("Histogram of 256", wt.Histogram, 256),
        ("Histogram of 16,384", wt.Histogram, 16_384),
    ]:
        for piece_length in [10**6] if device == "cpu" else [10**6, 2**26]:
            work = partial(in_pieces, kind=kind, size=size, piece_length=piece_length)
            target = 0.5 if piece_length == 10**6 else None
            title = f"pieces of {piece_length:,}: {name}"
            yield Case(title, work, target, ["our one call"], others, device, LENGTHS[device])
