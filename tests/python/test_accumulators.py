"""Sum, GroupSum and Histogram give the one-shot call's bits, however the data is cut."""

import copy
import multiprocessing
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16

import warptally as wt
from conftest import (
    AXIS_STRATEGIES,
    ELEMENT_TYPES,
    FINITE_KINDS,
    KEYED_STRATEGIES,
    make_keys,
    make_numbers,
)
from rational import assert_same_bits

KINDS = [*FINITE_KINDS, "special"]


def filled(make, rng, *arrays):
    """Deals random pieces to three accumulators, and merges them, one by way of bytes."""
    parts = [make() for _ in range(3)]
    cuts = np.sort(rng.integers(0, len(arrays[0]), 6))
    for rows in np.split(rng.permutation(len(arrays[0])), cuts):
        parts[rng.integers(3)].add(*(array[rows] for array in arrays))
    parts[0].merge(parts[1])
    parts[0].merge(pickle.loads(pickle.dumps(parts[2])))
    whole = make()
    whole.add(*arrays)
    assert parts[0].to_bytes() == whole.to_bytes()
    return parts[0]


def assert_same_outcome(ours, expected):
    try:
        value = expected()
    except OverflowError:
        with pytest.raises(OverflowError):
            ours()
    else:
        assert_same_bits(ours(), value)


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_sum(device, tuning, rng, dtype, kind):
    x = make_numbers(rng, kind, (700, 3), dtype)
    for tuning.totals_strategy in ["", *AXIS_STRATEGIES]:
        total = filled(lambda: wt.Sum(dtype, device=device), rng, x)
        assert_same_outcome(total.result, lambda: wt.sum(x))
        assert_same_bits(total.result(dtype="float64"), wt.sum(x, dtype="float64"))
        assert_same_bits(total.mean(), wt.mean(x))
        assert total.count == x.size


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("groups", "row"), [(5, ()), (900, ()), (70, (2, 5))])
def test_group_sum(device, tuning, rng, dtype, kind, groups, row):
    values, keys = (
        make_numbers(rng, kind, (1500, *row), dtype),
        make_keys(rng, "Zipf", 1500, groups),
    )
    keys[::2] = make_keys(rng, "uniform", 750, groups)
    for tuning.totals_strategy in ["", *KEYED_STRATEGIES, "split across"]:
        totals = filled(lambda: wt.GroupSum(groups, dtype, device=device), rng, values, keys)
        assert_same_outcome(totals.result, lambda: wt.group_sum(values, keys, groups))
        assert_same_bits(totals.mean(empty=-1), wt.group_mean(values, keys, groups, empty=-1))
        assert_same_bits(totals.counts, np.bincount(keys, minlength=groups))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bins", [600, np.float32([0, 0.5, 2]), np.arange(-2, 3)])
def test_histogram(device, rng, kind, bins):
    x, weights = rng.standard_normal(3000), make_numbers(rng, kind, 3000, np.float64)
    for arrays in [(x,), (x, weights)]:
        found = filled(lambda: wt.Histogram(bins, (-2, 2), device=device), rng, *arrays).result()
        expected = wt.histogram(x, bins, (-2, 2), False, *arrays[1:])
        assert_same_bits(found[0], expected[0])
        assert_same_bits(found[1], expected[1])


def test_small_pieces_into_many_totals(device, rng):
    """They wait in a buffer, which copies share, and which a piece of other types cannot join."""
    groups, bins = wt.GroupSum(100, device=device), wt.Histogram(100, (0, 100), device=device)
    values, keys = rng.integers(-99, 99, (900, 2)), rng.integers(0, 100, 900)
    for first in range(0, 900, 9):
        twin, piece = copy.copy(groups), slice(first, first + 9)
        dtype = np.int16 if first < 400 else rng.choice([*"bhilefd", ">f4"])
        groups.add(values[piece].astype(dtype), keys[piece].astype(rng.choice([*"bi"])))
        bins.add(keys[piece], values[piece, 0] if first >= 450 else None)
        if first % 5 == 0:
            twin.add(np.ones((1, 2), dtype), [0])
            assert twin.counts.sum() == first + 1
            with pytest.raises(ValueError, match="got -1 in row 1"):
                groups.add(np.ones((2, 2), dtype), [0, -1])
    assert_same_bits(groups.result(), wt.group_sum(values, keys, 100, dtype="float64"))
    weights = np.where(np.arange(900) >= 450, values[:, 0], 1.0)
    assert_same_bits(bins.result()[0], np.bincount(keys, weights, 100))


def test_a_histogram_counts_until_weights_arrive(device):
    counted, weighted = (wt.Histogram(2, (0, 2), device=device) for _ in range(2))
    counted.add(np.float32([0, 1, 1]))
    weighted.add([0], weights=[2**53 + 1])
    assert_same_bits(counted.result()[0], np.array([1, 2]))
    counted.merge(weighted)
    assert_same_bits(counted.result()[0], np.array([2.0**53 + 2, 2]))


def test_empty_accumulators(device):
    assert_same_bits(wt.Sum("int8", device=device).result(), np.int64(0))
    assert_same_bits(wt.Sum("float32", device=device).mean(), np.float32("nan"))
    assert_same_bits(wt.GroupSum(2, device=device).mean(), np.full(2, np.nan))
    assert_same_bits(wt.Histogram([0, 1], device=device).result()[0], np.array([0]))
    for groups, shape in [(0, (0, 3)), (2, (1, 0))]:
        totals = wt.GroupSum(groups, device=device)
        totals.add(np.zeros(shape), [0] * shape[0])
        assert copy.copy(pickle.loads(pickle.dumps(totals))).mean().shape == (groups, shape[1])
    assert len(wt.GroupSum(2**31 - 1).to_bytes()) < 100


@pytest.mark.parametrize("source", ELEMENT_TYPES)
@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_only_values_that_the_type_holds_are_taken(device, source, dtype):
    def exactly(number, kind):
        """An array of the number, or None."""
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                array = np.array([float(number) if kind is bfloat16 else number]).astype(kind)
        except OverflowError:
            return None
        held = float(array[0]) if kind is bfloat16 else array.item()
        return array if held == number or (np.isnan(held) and number != number) else None

    powers = [
        sign * 2**bits for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63) for sign in (1, -1)
    ]
    numbers = [n + step for n in powers for step in (-1, 0, 1) if n + step >= -(2**63)]
    numbers += [2**64 - 1, 0.5, 2.0**-24, 2.0**-25, 2.0**-149, 2.0**-150, 2.0**128, np.inf, np.nan]
    total = wt.Sum(dtype, device=device)
    for number in numbers:
        if (x := exactly(number, source)) is None:
            continue
        if exactly(number, dtype) is not None:
            total.add(x)
        else:
            with pytest.raises(ValueError, match="holds exactly"):
                total.add(x)
    assert total.count > 0


def test_a_failure_changes_nothing(device):
    totals, values = wt.GroupSum(3, "float32", device=device), np.ones((9000, 2))
    with pytest.raises(ValueError, match="got 3 in row 1"):
        totals.add(np.ones((2, 7)), [0, 3])
    totals.add(values, np.zeros(9000, int))
    before = totals.to_bytes()
    values[8000:, 1] = 0.1
    other_rows = wt.GroupSum(3, "float32")
    other_rows.add([1], [0])
    for call, error, words in [
        (lambda: totals.add(values, [1] * 9000), ValueError, r"0.1 at index \(8000, 1\)"),
        (lambda: totals.add([1], [0]), ValueError, r"rows of shape \(2,\), got \(\)"),
        (lambda: totals.add([[1, 2]], [0.0]), TypeError, "keys must be integers"),
        (lambda: totals.merge(other_rows), ValueError, "rows of shape"),
        (lambda: totals.merge(wt.GroupSum(3)), ValueError, "dtype float32, got float64"),
        (lambda: totals.merge(wt.Sum("float32")), ValueError, "be a GroupSum, got Sum"),
        (lambda: totals.merge([1]), TypeError, "be a GroupSum, got list"),
    ]:
        with pytest.raises(error, match=words):
            call()
        assert totals.to_bytes() == before


def test_an_interrupted_add_changes_nothing():
    totals = wt.Histogram(4, (0, 4))
    totals.add([1])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        totals.add(np.broadcast_to(2.0, 2**34))
    signal.signal(signal.SIGALRM, previous)
    assert totals.result()[0].tolist() == [0, 1, 0, 0]


def test_histogram_refusals():
    for arguments, words in [
        ((5,), "range must be given"),
        (([1],), "two edges"),
        (([2, 1],), "incr"),
    ]:
        with pytest.raises(ValueError, match=words):
            wt.Histogram(*arguments)
    for edges, words in [([0, 1], "2 bins, got 1"), ([0, 1, 2**60 + 1], "same edges")]:
        with pytest.raises(ValueError, match=words):
            wt.Histogram([0, 1, 2**60]).merge(wt.Histogram(edges))
    with pytest.raises(ValueError, match="int64 edges, got float64"):
        wt.Histogram([0, 1]).merge(wt.Histogram(1, (0, 1)))
    assert wt.Histogram([-0.0, 1]).to_bytes() == wt.Histogram([0.0, 1]).to_bytes()
    with pytest.raises(RuntimeError, match="no usable GPU"):
        wt.Sum(device="cuda:99")


def test_doubling_is_exact_until_it_is_refused(device):
    total, groups = wt.Sum(device=device), wt.GroupSum(1, device=device)
    total.add([0.1])
    groups.add([1e308, 1e-308], [0, 0])
    for _ in range(62):
        total.merge(total)
    assert (total.count, total.result(), total.mean()) == (2**62, 0.1 * 2**62, 0.1)
    with pytest.raises(OverflowError, match="count"):
        total.merge(total)
    for _ in range(76):
        groups.merge(groups)
    with pytest.raises(OverflowError, match="2\\^1100"):
        groups.merge(groups)
    assert wt.GroupSum.from_bytes(groups.to_bytes()).mean().tolist() == [5e307]


def test_threads_share_one_and_copies_are_independent(device):
    total = wt.Sum(device=device)
    twin = copy.deepcopy(total)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.add, [np.ones(50_000)] * 200))
    assert (total.result(), total.count, twin.count) == (10**7, 10**7, 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_adds_though_its_parent_was_adding():
    total = wt.Sum()
    with total._writing():
        child = multiprocessing.get_context("fork").Process(target=total.add, args=([1.0],))
        child.start()
        child.join(20)
        child.kill()
    assert child.exitcode == 0


def test_totals_follow_the_pieces_between_devices(gpu, torch, rng):
    values, keys = make_numbers(rng, "any magnitude", 9000, np.float64), rng.integers(0, 900, 9000)
    totals = wt.GroupSum(900)
    for i, rows in enumerate(np.split(np.arange(9000), 4)):
        with torch.cuda.stream(torch.cuda.Stream()):
            piece = torch.from_numpy(values[rows])
            totals.add(piece if i == 2 else piece.to(gpu), keys[rows])
    assert totals.result().is_cuda
    assert_same_bits(totals.result().cpu().numpy(), wt.group_sum(values, keys, 900))
