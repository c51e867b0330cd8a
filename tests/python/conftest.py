"""The fixtures and the awkward inputs that the tests share."""

import itertools
import json
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from ml_dtypes import bfloat16, finfo

import rational
import warptally as wt
from warptally import _core
from warptally.cli import main

# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

FLOATS = [np.float16, bfloat16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
ELEMENT_TYPES = [np.bool_, *INTEGERS, *FLOATS]

KEYED_STRATEGIES = [
    "staged",
    "partitioned",
    "scattered",
    "expansions",
    "listed",
    "by column",
    "by row",
]
AXIS_STRATEGIES = ["along", "across", "split along", "split across"]

FINITE_KINDS = ["normal", "wide range", "same sign", "any magnitude", "huge", "subnormal", "ties"]
KEY_PATTERNS = ["uniform", "Zipf", "sorted", "all equal"]

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="cpu or cuda")
    parser.addoption("--calls", type=int, default=2_000, help="how many random calls to compare")
    parser.addoption("--first-seed", type=int, default=0, help="that of the first random call")
    parser.addoption("--ways", type=int, help="the most ways to run each; by default, all")


def pytest_generate_tests(metafunc):
    if "strategy" in metafunc.fixturenames:
        names = ["default", "searched", "grid", "small shards", "no staging"]
        if metafunc.config.getoption("--device") == "cpu":
            names += _core.vector_targets()[1:]
        metafunc.parametrize("strategy", names, indirect=True)


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


@pytest.fixture
def gpu(device):
    if device == "cpu":
        pytest.skip("needs --device cuda")
    return device


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def rng():
    return np.random.default_rng(1729)


@pytest.fixture
def tuning():
    yield _core.tuning()
    _core.tuning().reset()


@pytest.fixture
def strategy(request, tuning):
    """Forces a path that otherwise only a huge input or another machine would reach."""
    if request.param != "default":
        tuning.forbid_direct_labels()
    if request.param == "grid":
        tuning.force_grid(True)
        tuning.cpu_grid.min_rows_per_cell = tuning.gpu_grid.min_rows_per_cell = 1
    elif request.param == "small shards":
        tuning.shard_rows, tuning.spare_far_rows = 13, 0
    elif request.param == "no staging":
        tuning.cpu_staged_limbs = tuning.gpu_staged_limbs = 4
    elif request.param not in ("default", "searched"):
        tuning.vector_target = request.param
    return request.param


@pytest.fixture
def always_gives(device, tuning):
    """Checks a total, or the type of its error, under each strategy and each vector target."""
    targets = _core.vector_targets() if device == "cpu" else _core.vector_targets()[:1]

    def check(expected, function, *arguments, **options):
        is_keyed = function in (wt.bincount, wt.group_sum, wt.group_mean)
        names = ["", *(KEYED_STRATEGIES if is_keyed else AXIS_STRATEGIES)]
        for name, target in itertools.product(names, targets):
            tuning.totals_strategy, tuning.vector_target = name, target
            try:
                if isinstance(expected, type):
                    with pytest.raises(expected):
                        function(*arguments, device=device, **options)
                else:
                    actual = function(*arguments, device=device, **options)
                    rational.assert_same_bits(actual, expected)
            except BaseException as error:
                error.add_note(f"{function.__name__}, strategy {name!r}, vector target {target}")
                raise

    return check


@pytest.fixture
def is_exact(always_gives):
    """Checks a total against its namesake in rational.py."""

    def check(function, *arguments, **options):
        try:
            expected = getattr(rational, f"exact_{function.__name__}")(*arguments, **options)
        except (OverflowError, ZeroDivisionError) as error:
            expected = type(error)
        always_gives(expected, function, *arguments, **options)

    return check


@pytest.fixture
def repeated(device, request):
    """Makes a vector of one value on the device, which takes no memory however long it is."""
    if device == "cpu":
        return lambda value, length: np.broadcast_to(value, length)
    torch = request.getfixturevalue("torch")
    return lambda value, length: torch.from_numpy(np.array([value])).to(device).expand(length)


def any_finite(rng, shape, dtype):
    bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize), dtype)
    with np.errstate(invalid="ignore"):  # for signalling NaNs
        return np.where(np.isfinite(bits), bits, dtype(0)).reshape(shape)


def make_integers(rng, kind, shape, dtype):
    if dtype is np.bool_:
        return rng.random(shape) < 0.6
    info = np.iinfo(dtype)
    if kind == "any magnitude":
        return any_finite(rng, shape, dtype)
    if kind == "huge":
        return rng.choice(np.array([info.min, info.min + 1, info.max], dtype), shape)
    top = min(info.max, 2**56 if kind == "wide range" else 100)
    return rng.integers(0 if kind == "same sign" else max(info.min, -top), top, shape, dtype)


def make_numbers(rng, kind, shape, dtype):
    """`kind` is one of FINITE_KINDS, or "special" for a few NaNs, infinities and zeros."""
    if dtype not in FLOATS:
        return make_integers(rng, kind, shape, dtype)
    if kind == "any magnitude":
        return any_finite(rng, shape, dtype)
    info, x = finfo(dtype), rng.standard_normal(shape)
    if kind == "wide range":
        reach = min(info.maxexp // 2, 70)
        x = np.ldexp(x, rng.integers(-reach, reach, shape))
    elif kind == "same sign":  # with most bits set, so that limbs fill as fast as they can
        x = rng.choice([-1, 1]) * (2 - rng.random(shape) / 64)
    elif kind == "huge":
        x = np.tanh(x) * float(info.max)
    elif kind == "subnormal":
        x = x * 9 * float(info.smallest_subnormal)
    elif kind == "ties":  # totals halfway between two floats, or a speck away from that
        sizes = [1, float(info.eps) / 2, float(info.smallest_subnormal), 0]
        x = np.sign(x) * rng.choice(sizes, shape)
    elif kind == "special":
        specials = rng.choice([np.nan, -np.nan, np.inf, np.inf, -np.inf, 0.0, -0.0], shape)
        x = np.where(rng.random(shape) < min(0.3, 3 / max(x.size, 1)), specials, x)
    return np.asarray(x).astype(dtype)


def make_keys(rng, pattern, length, groups):
    if pattern == "all equal":
        return np.full(length, rng.integers(groups), np.int32)
    if pattern == "Zipf":
        ranks = ((groups + 1) ** rng.random(length)).astype(np.int64)
        return (ranks * 1_000_003 % groups).astype(np.int32)
    keys = rng.integers(groups, size=length, dtype=np.int32)
    return np.sort(keys) if pattern == "sorted" else keys


def misaligned(x):
    return np.frombuffer(b"?" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def in_records(x):
    records = np.zeros(len(x), [("flag", "u1"), ("point", x.dtype, x.shape[1:])])
    records["point"] = x
    return records["point"]


LAYOUTS = {
    "by column": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, -1)[..., ::3][::2],
    "backwards": lambda x: np.flip(np.flip(x).copy()),
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
    "misaligned": misaligned,
    "in records": in_records,
}


@pytest.fixture
def report(capsys):
    """Runs a command that must succeed, and gives its JSON."""

    def report(*arguments):
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return report


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail, and gives its message."""

    def refusal(*arguments):
        assert main(list(map(str, arguments))) == 2
        printed = capsys.readouterr()
        assert (printed.out, printed.err.count("error:")) == ("", 1)
        return printed.err.splitlines()[-1]

    return refusal
