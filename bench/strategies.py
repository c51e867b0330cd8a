"""Times k-means with no grid and with grids of several sizes, to set src/backend/tuning.hpp.

Each figure is milliseconds for 20 iterations. The columns are the grid's cells for each centre.
"""

import argparse
import itertools

import warptally as wt
from harness import machine, median_ms, mix, print_row, random_rows
from warptally import _core

CELLS_PER_CENTER = [8, 32, 128, 512, 2048]


def time_strategies(x, k, device):
    start, tuning = random_rows(x, k), _core.tuning()

    def timed():
        time = median_ms(lambda: wt.kmeans(x, k, init=start, max_iter=20, tol=0), device, 0.02)
        tuning.reset()
        return time

    yield timed()
    tuning.force_grid(False)
    yield timed()
    for cells in CELLS_PER_CENTER:
        tuning.force_grid(True)
        grid = tuning.cpu_grid if device == "cpu" else tuning.gpu_grid
        grid.cells_per_center, grid.min_rows_per_cell = [cells] * 3, 2
        yield timed()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6])
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-k", type=int, nargs="+", default=[20, 64, 256, 1024, 4096])
    arguments = parser.parse_args()

    print(machine(arguments.device))
    print_row("", "default", "no grid", *CELLS_PER_CENTER)
    for rows, columns in itertools.product(arguments.rows, arguments.columns):
        x = mix(rows, columns, "float32", arguments.device)
        for k in arguments.k:
            print_row(f"{rows:,} x {columns}, k={k}", *time_strategies(x, k, arguments.device))


if __name__ == "__main__":
    main()
