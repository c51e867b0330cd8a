"""The installed NumPy's own tests, with our functions in place of its."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SUITES = [
    "test_histograms.py",
    "test_twodim_base.py::TestHistogram2d",
    "test_function_base.py::TestBincount",
    "test_function_base.py::TestAverage",
]


def test_numpys_tests_pass_but_for_the_listed_differences(device, tmp_path):
    folder = Path(np.__file__).parent / "lib" / "tests"
    options = ["-q", "-p", "numpy_stand_in", "-p", "no:cacheprovider", "--noconftest"]
    options += ["-c", os.devnull, "--rootdir", str(folder)]
    paths = [str(Path(__file__).parent), *filter(None, sys.path)]
    environment = {"PYTHONPATH": os.pathsep.join(paths), "WARPTALLY_TEST_DEVICE": device}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *(str(folder / suite) for suite in SUITES)],
        env=os.environ | environment | {"PYTEST_ADDOPTS": ""},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
