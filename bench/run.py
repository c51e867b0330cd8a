"""Times warptally beside its fastest peers, checks its answers, and prints the ratios.

The CPU's peer needs scikit-learn. The GPU's needs PyTorch and flashlib.
"""

import argparse
import os
import sys
from pathlib import Path

# These would hold the peers to slower BLAS kernels, and are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np

import kmeans_cases
from harness import machine, print_row


def read_rows(path):
    if path.suffix == ".npy":
        return np.load(path)
    from PIL import Image

    return np.asarray(Image.open(path).convert("RGB")).reshape(-1, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="real rows too: .npy files or images")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments = parser.parse_args()

    files = {path.stem: read_rows(path) for path in arguments.files}
    print(machine(arguments.device))
    print_row("", "ours, ms", "peer, ms", "ratio", "target", "peer")
    missed = []
    for case in kmeans_cases.cases(arguments.device, files):
        if arguments.only not in case.name:
            continue
        ours, peer = case.measure()
        print_row(case.name, ours, peer, peer / ours, case.target or "", " " + case.peer_name)
        if case.target and peer / ours < case.target:
            missed.append(case.name)
    if missed:
        sys.exit("Below the target: " + "; ".join(missed))


if __name__ == "__main__":
    main()
