"""k-means on long rows: the cost of awkward values, of seeding and of batches, and the memory."""

import argparse

import numpy as np

import warptally as wt
from harness import machine, median_ms, mix, place, print_row, random_rows, run_watching_memory

ITERATIONS = 20
SHAPES = {
    "cpu": [(10**6, 32, 256), (200_000, 128, 1_024), (50_000, 768, 1_024)],
    "cuda": [(10**7, 32, 256), (10**6, 128, 1_024), (10**6, 768, 4_096)],
}
BATCH_ROWS = {"cpu": [16_384], "cuda": [65_536, 10**6]}


def awkward_forms(clean, device):
    rng = np.random.default_rng(3)

    def some(share, shape=None):
        return place(rng.random(shape or len(clean), np.float32) < share, device)

    def changed(where, value):
        x = clean + 0
        x[where] = value
        return x

    yield "an offset of 30,000", clean + 30_000
    yield "a 0/100 flag column", changed((slice(None), 3), 100 * some(0.5))
    yield "-9999 in 5% of a column", changed((some(0.05), 3), -9999)
    yield "-9999 in 30% of a column", changed((some(0.3), 3), -9999)
    yield "-9999 in 1% of all cells", changed(some(0.01, clean.shape), -9999)
    yield "-9999 in 0.1% of all cells", changed(some(0.001, clean.shape), -9999)
    yield "one cell of 1e30", changed((777, 5), 1e30)
    yield "each row 100 times", clean[place(rng.integers(0, len(clean) // 100, len(clean)), device)]
    yield "half the rows alike", changed(some(0.5), clean[0] + 0)
    yield "small integers", (2 * clean).round()
    yield "zeros and ones", (clean > 0) + 0 * clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    print(machine(device))

    def run_ms(x, k, iterations=ITERATIONS, **options):
        options = {"init": random_rows(x, k), "max_iter": iterations, "tol": 0} | options
        return median_ms(lambda: wt.kmeans(x, k, **options), device, 0)

    print_row("", "run, ms", "seeding", "iterations", "cosine", "B a row")
    for rows, columns, k in SHAPES[device]:
        x = mix(rows, columns, "float32", device)
        start = random_rows(x, k)
        _, held = run_watching_memory(
            lambda x=x, start=start: wt.kmeans(x, len(start), init=start, max_iter=3).labels, device
        )
        whole, first = run_ms(x, k), run_ms(x, k, 0)
        seeding = run_ms(x, k, 0, init="k-means++") - first
        steps = ITERATIONS * seeding / (whole - first)
        cosine = run_ms(x, k, metric="cosine")
        name = f"{rows:,} x {columns}, k={k}"
        print_row(name, whole, seeding, steps, cosine, held / rows - 2 * columns)

    rows, columns, k = SHAPES[device][1]
    clean = mix(rows, columns, "float32", device)
    usual = run_ms(clean, k)
    print_row(f"{rows:,} x {columns}, k={k}, with", "run, ms", "/ clean")
    for name, x in awkward_forms(clean, device):
        spent = run_ms(x, k)
        print_row(name, spent, spent / usual)

    print_row("96 problems of 8 columns, k=256", "batch, ms", "in turn")
    for rows in BATCH_ROWS[device]:
        x = mix(rows, 768, "float32", device).reshape(rows, 96, 8).swapaxes(0, 1)
        options = {"init": x[:, :256], "max_iter": ITERATIONS, "tol": 0, "batched": True}
        batch = median_ms(lambda x=x, options=options: wt.kmeans(x, 256, **options), device, 0)
        print_row(f"{rows:,} rows", batch, 96 * run_ms(x[0], 256, init=x[0, :256]))


if __name__ == "__main__":
    main()
