"""The k-means rows of the benchmark: 20 iterations from the same random rows, with tol=0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import warptally as wt
from harness import Measurement, median_ms, mix, on_host, place, random_rows

ITERATIONS = 20
# For one assignment. Above it, the CPU checks a sample of a GPU's labels, not the whole run.
MOST_CPU_PRODUCTS = 2 * 10**10

# Rows, columns, k, element type, and the ratio to beat if there is one.
SHAPES = {
    "cpu": [
        (10**6, 2, 20, "float64", 5),
        (10**6, 3, 256, "float32", 5),
        (3_001, 2, 7, "float64", None),
        (300_007, 1, 100, "float32", None),
        (300_007, 2, 2_000, "float32", None),
        (700_001, 5, 37, "float64", None),
        (500_009, 8, 256, "float32", None),
        (10**6, 32, 256, "float32", 2),
        (200_000, 128, 1_024, "float32", 2),
        (50_000, 768, 1_024, "float32", 2),
        (500_009, 9, 256, "float32", None),
        (300_007, 16, 500, "float64", None),
        (200_003, 64, 10, "float32", None),
        (100_003, 100, 300, "float32", None),
        (20_011, 1_536, 200, "float32", None),
    ],
    "cuda": [
        (10**6, 2, 20, "float64", 5),
        (10**8, 2, 20, "float32", 8),
        (10**7, 3, 256, "float32", 4),
        (3_001, 2, 7, "float64", None),
        (3_000_017, 2, 2_000, "float32", None),
        (7_000_003, 5, 37, "float64", None),
        (5_000_011, 8, 256, "float32", None),
        (20_000, 64, 10, "float32", 5),
        (10**7, 32, 256, "float32", 2),
        (10**6, 128, 1_024, "float32", 2),
        (10**6, 128, 1_024, "float16", 1.2),
        (10**6, 128, 16_384, "float16", 1),
        (10**6, 768, 4_096, "float32", 2),
        (10**6, 768, 4_096, "float16", 1),
        (5_000_011, 9, 256, "float32", None),
        (3_000_017, 16, 500, "float32", None),
        (1_000_003, 100, 300, "float32", None),
        (200_003, 1_536, 1_000, "float32", None),
    ],
}


@dataclass
class Case:
    name: str
    make_rows: Callable[[], object]
    k: int
    device: str
    target: float | None = None

    @property
    def peer_name(self):
        return "scikit-learn" if self.device == "cpu" else "FlashLib"

    def measure(self, with_peers):
        x = self.make_rows()
        start = random_rows(x, self.k)

        def ours(iterations=ITERATIONS):
            return wt.kmeans(x, self.k, init=start, max_iter=iterations, tol=0)

        fit = ours()
        check_fit(on_host(x), on_host(start), fit, ours(fit.n_iter - 1), self.device)
        if not with_peers:
            return Measurement(median_ms(ours, self.device), {})
        # A run that converges early is compared with a peer that does as few iterations.
        peer = (scikit_learn if self.device == "cpu" else flashlib)(x, start, fit.n_iter)
        return Measurement(
            median_ms(ours, self.device), {self.peer_name: median_ms(peer, self.device)}
        )


def scikit_learn(x, start, iterations):
    from sklearn.cluster import KMeans

    x, start = (a if a.dtype.kind == "f" else a.astype("float32") for a in (x, start))
    return lambda: KMeans(len(start), init=start, max_iter=iterations, tol=0).fit(x)


def flashlib(x, start, iterations):
    from flashlib.primitives.kmeans import flash_kmeans

    x, start = (a if a.is_floating_point() else a.float() for a in (x, start))
    # It overwrites the starting centres.
    return lambda: flash_kmeans(x, len(start), max_iters=iterations, init_centroids=start.clone())


def check_fit(x, start, fit, previous, device):
    """Checks labels and a centre in long double, and a GPU's bits against the CPU's."""
    centers, labels = on_host(fit.centers), on_host(fit.labels)
    rng = np.random.default_rng(2)
    for row in rng.integers(0, len(x), np.clip(10**7 // centers.size, 5, 500)):
        distances = ((x[row].astype(np.longdouble) - centers) ** 2).sum(1)
        assert distances[labels[row]] <= distances.min() * (1 + 1e-17), "a label is not the nearest"

    if on_host(previous.counts).min() > 0:  # otherwise an empty cluster took some rows
        members = np.asfortranarray(x[on_host(previous.labels) == 0], np.longdouble)
        error = np.abs(members.mean(0) - centers[0])
        slack = 1e-17 * np.abs(members).max()
        assert (error <= np.spacing(np.abs(centers[0])) / 2 + slack).all(), "a centre is off"

    if device != "cpu" and len(x) * centers.size > MOST_CPU_PRODUCTS:
        sample = rng.integers(0, len(x), 50_000)
        assert np.array_equal(wt.assign(x[sample], centers), labels[sample]), "the CPU disagrees"
    elif device != "cpu":
        twin = wt.kmeans(x, len(start), init=start, max_iter=ITERATIONS, tol=0)
        assert (twin.moved, twin.inertia) == (fit.moved, fit.inertia), "the CPU disagrees"
        assert twin.centers.tobytes() == centers.tobytes(), "the CPU's centres differ"
        assert np.array_equal(twin.labels, labels), "the CPU's labels differ"


def cases(device, files):
    """`files` maps a name to real rows, which are clustered with a small and a large k."""
    for rows, columns, k, dtype, target in SHAPES[device]:
        name = f"k-means {rows:,} x {columns}, k={k}, {dtype}"
        yield Case(name, lambda a=(rows, columns, dtype): mix(*a, device), k, device, target)
    for name, x in files.items():
        for k in (20, 256):
            yield Case(f"k-means {name}, k={k}", lambda x=x: place(x, device), k, device)
