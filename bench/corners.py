"""Times every public function on inputs that nothing was tuned for, and ranks the worst.

Each figure is the peer's time over ours, for a whole call on that many values. The peer is the
faster of NumPy and PyTorch on a CPU, and PyTorch on a GPU, unless the case names another.
"""

import argparse
import json
import os
import re
import time
import warnings
from pathlib import Path

# These would hold the peers to slower BLAS kernels, and are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from corner_cases import Arrays, cases
from harness import format_cell, machine, median_ms, print_row

SIZES = {"cpu": [10, 1_009, 100_003, 10_000_019], "cuda": [10, 10_007, 1_000_003, 100_000_007]}
BUDGET_SECONDS = 0.01
GOAL = 0.8


def time_alone(call, device):
    if device == "cpu":
        time.sleep(0.03)  # until the threads of the library before have stopped spinning
    return median_ms(call, device, BUDGET_SECONDS)


def time_case(prepare, device, size):
    """Our milliseconds, and the fastest peer's."""
    ours, *peers = (time_alone(call, device) for call in prepare(Arrays(device), size))
    return ours, min(peers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--times", action="store_true", help="show our milliseconds too")
    parser.add_argument("--save", type=Path, help="a JSON file of the ratios, for chart.py")
    arguments = parser.parse_args()
    device = arguments.device
    sizes = arguments.sizes or SIZES[device]
    warnings.simplefilter("ignore")  # the peers overflow, and ten rows make few clusters

    print(machine(device))
    print_row("", *(f"{size:,}" for size in sizes))
    ratios = {}
    for name, prepare in cases():
        if not re.search(arguments.only, name):
            continue
        ours, peers = zip(*(time_case(prepare, device, size) for size in sizes), strict=True)
        ratios[name] = [peer / own for own, peer in zip(ours, peers, strict=True)]
        note = " ".join(map(format_cell, ours)) if arguments.times else ""
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios[name]), note=note)

    for i, size in enumerate(sizes):
        found = sorted((row[i], name) for name, row in ratios.items())
        num_short = sum(ratio < GOAL for ratio, _ in found)
        print(f"\n{size:,} values: the median is {found[len(found) // 2][0]:.2f}", end="")
        print(f", and {num_short} of {len(found)} are below {GOAL}. The worst:")
        print("; ".join(f"{name} {ratio:.2f}" for ratio, name in found[:5]))
    if arguments.save:
        run = {"machine": machine(device), "sizes": sizes, "ratios": ratios}
        arguments.save.write_text(json.dumps(run))


if __name__ == "__main__":
    main()
