"""Times warptally beside its fastest peers, checks its answers, and prints the ratios.

The ratio is to the first peer named; those in brackets are for comparison. "MiB" is our working
memory, and "bound" is twice the input, eight times the result and 256 MiB.

The CPU's peers need scikit-learn, fast-histogram, faiss-cpu and kmodes.
The GPU's need PyTorch, CuPy, JAX, flashlib and nvcc.
"""

import argparse
import os
import sys
from pathlib import Path

# These would hold the peers to slower BLAS kernels, and are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# Otherwise JAX takes three quarters of the GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import numpy as np

import histogram_cases
import kmeans_cases
import symbol_cases
import totals_cases
from harness import format_cell, machine, print_row


def read_rows(path):
    if path.suffix == ".npy":
        return np.load(path)
    from PIL import Image

    return np.asarray(Image.open(path).convert("RGB")).reshape(-1, 3)


def report(case, measured):
    """Prints the case's row, and says whether it met its target and its bound."""
    speed, memory, note, is_met = ["", "", ""], ["", ""], "", True
    if measured.peers:
        fastest = min(measured.peers, key=measured.peers.get)
        ratio = measured.peers[fastest] / measured.ours
        speed = [measured.peers[fastest], ratio, case.target or ""]
        times = (measured.peers | measured.others).items()
        rest = ", ".join(f"{name} {format_cell(ms)}" for name, ms in times if name != fastest)
        note = f"{fastest} ({rest})" if rest else fastest
        is_met = ratio >= (case.target or 0)
    if measured.working_bytes is not None:
        memory = [f"{n / 2**20:,.0f}" for n in (measured.working_bytes, measured.allowed_bytes)]
        is_met &= measured.working_bytes <= measured.allowed_bytes
    print_row(case.name, measured.ours, *speed, *memory, note=note)
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        help="real rows too: .npy files, images, or .txt of one-hot DNA",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--only", action="append", help="run the cases with this in their name; may be repeated"
    )
    parser.add_argument("--skip-peers", action="store_true", help="time only warptally")
    arguments = parser.parse_args()

    files = {path.stem: read_rows(path) for path in arguments.files if path.suffix != ".txt"}
    sequences = [path for path in arguments.files if path.suffix == ".txt"]
    print(machine(arguments.device))
    print_row("", "ours, ms", "peer, ms", "ratio", "target", "MiB", "bound", note="peer")
    cases = [
        *totals_cases.cases(arguments.device),
        *histogram_cases.cases(arguments.device),
        *kmeans_cases.cases(arguments.device, files),
        *symbol_cases.cases(arguments.device, sequences),
    ]
    missed = [
        case.name
        for case in cases
        if any(text in case.name for text in arguments.only or [""])
        and not report(case, case.measure(not arguments.skip_peers))
    ]
    if missed:
        sys.exit("Below the target, or over the bound: " + "; ".join(missed))


if __name__ == "__main__":
    main()
