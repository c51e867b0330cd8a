import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from warptally import _core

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


def pytest_generate_tests(metafunc):
    if "strategy" in metafunc.fixturenames:
        names = ["default", "grid", "small shards", "no staging"]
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
def rng():
    return np.random.default_rng(1729)


@pytest.fixture
def tuning():
    yield _core.tuning()
    _core.tuning().reset()


@pytest.fixture
def strategy(request, tuning):
    """Forces a path that otherwise only a huge input or another machine would reach."""
    if request.param == "grid":
        tuning.force_grid(True)
        tuning.cpu_grid.min_rows_per_cell = tuning.gpu_grid.min_rows_per_cell = 1
    elif request.param == "small shards":
        tuning.shard_rows, tuning.spare_far_rows = 13, 0
    elif request.param == "no staging":
        tuning.cpu_staged_limbs = tuning.gpu_staged_limbs = 4
    elif request.param != "default":
        tuning.vector_target = request.param
    return request.param
