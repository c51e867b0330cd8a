"""The rows of the benchmark for sums, counts and grouped sums.

Keyed totals are given their size and invalid="drop", since the peers check no keys either.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import totals_checks as checks
import totals_peers as peers
import warptally as wt
from harness import Measurement, median_ms, run_watching_memory
from totals_inputs import Inputs

LENGTHS = {"cpu": 5 * 10**7, "cuda": 2**28}
SECONDS_PER_TIMING = {"cpu": 0.3, "cuda": 0.05}


@dataclass
class Work:
    arguments: tuple
    ours: Callable[[], object]
    check: Callable[[object], None]
    peers: dict[str, Callable]


def total(inputs, length, dtype):
    x = inputs.normal(length, dtype)
    return Work((x,), partial(wt.sum, x), lambda r: checks.check_sum(inputs, r, x), peers.SUM)


def dot(inputs, length):
    x, y = inputs.normal(length), inputs.normal(length)
    check = partial(checks.check_sum, inputs, values=x, weights=y)
    return Work((x, y), partial(wt.dot, x, y), check, peers.DOT)


def average(inputs, length):
    x, weights = inputs.normal(length), inputs.fractions(length)
    check = partial(checks.check_average, inputs, values=x, weights=weights)
    return Work((x, weights), partial(wt.average, x, weights=weights), check, peers.AVERAGE)


def count(inputs, length, groups, make_keys=Inputs.uniform_keys, invalid="drop"):
    keys = make_keys(inputs, length, groups)
    ours = partial(wt.bincount, keys, length=groups, invalid=invalid)
    check = partial(checks.check_counts, inputs, keys=keys, groups=groups)
    return Work((keys, groups), ours, check, peers.KEYED)


def keyed_sum(inputs, ours, *arguments):
    return Work(
        arguments, ours, lambda r: checks.check_group_sums(inputs, r, *arguments), peers.KEYED
    )


def weighted_count(inputs, length, groups):
    keys, weights = inputs.uniform_keys(length, groups), inputs.normal(length, "float64")
    ours = partial(wt.bincount, keys, weights, length=groups, invalid="drop")
    return keyed_sum(inputs, ours, keys, groups, weights)


def group_sum(inputs, length, groups, make_keys=Inputs.uniform_keys, row=()):
    values = inputs.normal(length).reshape(-1, *row)
    keys = make_keys(inputs, len(values), groups)
    ours = partial(wt.group_sum, values, keys, groups, invalid="drop")
    return keyed_sum(inputs, ours, keys, groups, values)


def weighted_rows(inputs, length):
    rows = length // 4_096
    values, weights = inputs.normal((rows, 4_096), "bfloat16"), inputs.fractions(rows, "bfloat16")
    groups = rows // 8
    keys = inputs.balanced_keys(rows, groups)
    ours = partial(wt.group_sum, values, keys, groups, weights=weights, invalid="drop")
    return keyed_sum(inputs, ours, keys, groups, values, weights)


def every_magnitude(inputs, length, groups=10**7):
    keys, values = inputs.uniform_keys(length, groups), inputs.every_magnitude(length)
    ours = partial(wt.group_sum, values, keys, groups, invalid="drop")
    check = partial(checks.check_some_groups, keys=keys, values=values)
    return Work((keys, groups, values), ours, check, peers.KEYED)


@dataclass
class Case:
    name: str
    make_work: Callable[[Inputs, int], Work]
    target: float | None
    peers: tuple[str, ...]  # the target is a ratio to the fastest of these
    others: tuple[str, ...]
    device: str
    length: int

    def measure(self, with_peers):
        work = self.make_work(Inputs(self.device), self.length)
        result, working_bytes = run_watching_memory(work.ours, self.device)
        work.check(result)
        input_bytes = sum(getattr(argument, "nbytes", 0) for argument in work.arguments)
        timed = partial(
            median_ms, device=self.device, budget_seconds=SECONDS_PER_TIMING[self.device]
        )

        def times(names):
            return {n: timed(work.peers[n](*work.arguments)) for n in names if with_peers}

        return Measurement(
            timed(work.ours),
            times(self.peers),
            times(self.others),
            working_bytes,
            allowed_bytes=2 * input_bytes + 8 * result.nbytes + 2**28,
        )


def cpu_cases(case):
    for dtype in ("float32", "float64"):
        yield case(f"sum, {dtype}", partial(total, dtype=dtype), 1)
    yield case("dot, float32", dot)
    yield case("weighted average, float32", average)
    for groups, target in [(20, 5), (65_536, 3)]:
        yield case(f"count, {groups:,} bins", partial(count, groups=groups), target)
    for groups, target in [(20, 2), (65_536, 1.5)]:
        work = partial(weighted_count, groups=groups)
        yield case(f"weighted count, float64, {groups:,} bins", work, target)
    yield case("group sum, float32, 4,096 groups", partial(group_sum, groups=4_096))
    yield case("float64 of every magnitude, 10^7 groups", every_magnitude, length=10**7)
    yield case("10,000 values, sum", partial(total, dtype="float32"), length=10_000)
    yield case("10,000 values, count", partial(count, groups=64, invalid="raise"), length=10_000)


def gpu_cases(case):
    bincount, scattered, staged = "torch.bincount", "global atomics", "shared atomics"
    patterns = {"uniform": Inputs.uniform_keys, "Zipf": Inputs.zipf_keys}

    for dtype, target in [("float32", 0.9), ("float64", 0.95)]:
        yield case(f"sum, {dtype}", partial(total, dtype=dtype), target, ["CUB"], ["PyTorch"])
    yield case("dot, float32", dot, 0.87, ["PyTorch"])
    yield case("weighted average, float32", average, 2.5, ["CuPy"])
    for groups, pattern, *comparison in [
        (20, "uniform", 1.6, ["CUB"], [bincount, staged]),
        (256, "uniform", 1.6, ["CUB"], [bincount, staged]),
        (4_096, "uniform", 4.5, [bincount], ["CUB", scattered, staged]),
        (50_000, "uniform", 9, [scattered], ["CUB", bincount, staged]),
        (2**20, "uniform", 3, [scattered], [bincount]),
        (2**20, "Zipf", 10, [scattered, bincount, "CUB", "CuPy"]),
    ]:
        work = partial(count, groups=groups, make_keys=patterns[pattern])
        yield case(f"count, {groups:,} bins, {pattern}", work, *comparison)
    for groups, pattern, *comparison in [
        (20, "uniform", 5, [bincount], [staged]),
        (4_096, "uniform", 3, [bincount], [scattered, staged]),
        (4_096, "Zipf", 2, [bincount], [staged]),
        (2**20, "uniform", 1.5, ["index_add_"], [scattered]),
        (2**20, "Zipf", 6, ["index_add_"], [scattered]),
    ]:
        work = partial(group_sum, groups=groups, make_keys=patterns[pattern])
        yield case(f"group sum, {groups:,} groups, {pattern}", work, *comparison)
    for groups in (1_024, 2**17):
        work = partial(group_sum, groups=groups, row=(128,))
        yield case(f"rows of 128 float32, {groups:,} groups", work, 1.5, ["JAX"], ["index_add_"])
    yield case("rows of 4,096 bfloat16, weighted", weighted_rows, 1.5, ["index_add_"])
    yield case("float64 of every magnitude, 10^7 groups", every_magnitude, None, ["index_add_"])
    work = partial(total, dtype="float32")
    yield case("10,000 values, sum", work, 0.8, ["PyTorch"], length=10_000)
    work = partial(count, groups=64, invalid="raise")
    yield case("10,000 values, count", work, 2, [bincount], length=10_000)


def cases(device):
    def case(name, make_work, target=None, peers=("NumPy",), others=(), length=LENGTHS[device]):
        return Case(f"totals: {name}", make_work, target, peers, others, device, length)

    return (cpu_cases if device == "cpu" else gpu_cases)(case)
