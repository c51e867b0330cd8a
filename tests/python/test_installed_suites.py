"""The installed NumPy's and scikit-learn's own tests, with our code in place of theirs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

NUMPY_SUITES = [
    "test_histograms.py",
    "test_twodim_base.py::TestHistogram2d",
    "test_function_base.py::TestBincount",
    "test_function_base.py::TestAverage",
]


@pytest.fixture
def count_passes(device, tmp_path):
    """Runs another project's tests, all of which must pass but for the listed differences."""

    def run(folder, suites, *options):
        options += ("-q", "-p", "no:cacheprovider", "-c", os.devnull, "--rootdir", str(folder))
        paths = [str(Path(__file__).parent), *filter(None, sys.path)]
        environment = {"PYTHONPATH": os.pathsep.join(paths), "WARPTALLY_TEST_DEVICE": device}
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *options, *(str(folder / suite) for suite in suites)],
            env=os.environ | environment | {"PYTEST_ADDOPTS": ""},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return int(re.search(r"(\d+) passed", done.stdout)[1])

    return run


def test_numpys_tests(count_passes):
    folder = Path(np.__file__).parent / "lib" / "tests"
    assert count_passes(folder, NUMPY_SUITES, "-p", "numpy_stand_in", "--noconftest") > 80


def test_scikit_learns_tests(count_passes):
    folder = Path(pytest.importorskip("sklearn").__file__).parent
    assert count_passes(folder, ["cluster/tests/test_k_means.py"], "-p", "sklearn_stand_in") > 60
