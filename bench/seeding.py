"""Compares the default seeding with scikit-learn's greedy k-means++: its time, and the mean
inertia that the same Lloyd loop reaches from each."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.cluster import kmeans_plusplus

import warptally as wt
from harness import machine, median_ms, mix, print_row


def islands():
    """One big cloud, and small groups at many distances that a uniform sample would miss."""
    rng = np.random.default_rng(0)
    places = rng.standard_normal((12, 2)) * np.logspace(2, 7, 12)[:, None]
    x = rng.standard_normal((200_000, 2))
    x[:60] += np.repeat(places, 5, axis=0)
    return x


def lattice():
    """A hundred separate clusters, where one bad seed costs a whole cluster."""
    rng = np.random.default_rng(0)
    return 8.0 * rng.integers(0, 10, (100_000, 2)) + rng.standard_normal((100_000, 2))


def compare(name, x, k, runs):
    floats = x if x.dtype.kind == "f" else x.astype(np.float64)

    def theirs(seed):
        return kmeans_plusplus(floats, k, random_state=seed)[0]

    ours = np.array([wt.kmeans(x, k, seed=seed).inertia for seed in range(runs)])
    peer = np.array([wt.kmeans(x, k, init=theirs(seed)).inertia for seed in range(runs)])
    error = np.sqrt((ours.var() + peer.var()) / runs) / peer.mean()
    print_row(
        f"{name}, k={k}",
        f"{ours.mean() / peer.mean():.4f}",
        f"{error:.4f}",
        median_ms(lambda: wt.kmeans(x, k, max_iter=0), "cpu", 0.1),
        median_ms(lambda: theirs(0), "cpu", 0.1),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--file", nargs=2, action="append", default=[], metavar=("NPY", "K"))
    arguments = parser.parse_args()

    print(machine("cpu"))
    print_row("", "inertia", "+-", "ours, ms", "peer, ms")
    problems = [(Path(path).stem, np.load(path), int(k)) for path, k in arguments.file] or [
        ("mix 100,000 x 3", mix(100_000, 3, "float32", "cpu"), 256),
        ("mix 100,000 x 8", mix(100_000, 8, "float32", "cpu"), 20),
        ("islands", islands(), 20),
        ("lattice", lattice(), 100),
    ]
    for problem in problems:
        compare(*problem, arguments.runs)


if __name__ == "__main__":
    main()
