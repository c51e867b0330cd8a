"""Collective calls, on ranks that mpirun starts on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import warptally as wt
from spread_cases import CUTS

SETTINGS = dict(
    line.split("=") for line in (Path(__file__).parents[1] / "open-mpi.env").read_text().split()
)


@pytest.mark.skipif(shutil.which("mpirun") is None, reason="needs mpirun")
@pytest.mark.parametrize("num_ranks", CUTS)
def test_ranks(num_ranks, device):
    pytest.importorskip("mpi4py")
    program = [sys.executable, "-m", "mpi4py", Path(__file__).with_name("mpi_program.py"), device]
    done = subprocess.run(
        ["mpirun", "-n", str(num_ranks), *program],
        env=os.environ | SETTINGS,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    print(done.stdout, done.stderr)
    assert (done.returncode, done.stdout.count("passed")) == (0, num_ranks)


def test_what_is_no_communicator_is_refused():
    with pytest.raises(TypeError, match="sum: comm must be an mpi4py intracommunicator, got 4"):
        wt.sum([1], comm=4)
