"""docs/kmeans.md in rational arithmetic, as an oracle for small inputs."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np


def fractions(array):
    return [tuple(map(Fraction, row)) for row in np.asarray(array, np.float64).tolist()]


def nearest_float(value, dtype):
    """Python rounds a fraction to float64 correctly. For float32, ask the neighbours."""
    info = np.finfo(dtype)
    if abs(value) >= Fraction(2) ** info.maxexp * (1 - Fraction(1, 2 ** (info.nmant + 2))):
        return dtype(np.inf if value > 0 else -np.inf)
    with np.errstate(over="ignore"):
        guess = dtype(float(value))
        options = [guess, np.nextafter(guess, dtype(np.inf)), np.nextafter(guess, dtype(-np.inf))]
    return min(
        filter(np.isfinite, options),
        key=lambda f: (abs(Fraction(float(f)) - value), f.tobytes()[0] & 1),
    )


def center_type(dtype):
    is_narrow = dtype.itemsize == 1 or (dtype.kind not in "iu" and dtype.itemsize <= 4)
    return np.float32 if is_narrow else np.float64


def distance(a, b):
    return sum((p - q) ** 2 for p, q in zip(a, b, strict=True))


def label(rows, centers):
    return [min(range(len(centers)), key=lambda j: distance(row, centers[j])) for row in rows]


def owners_for_update(rows, weights, centers, labels):
    gaps = {
        row: distance(row, centers[j]) for row, w, j in zip(rows, weights, labels, strict=True) if w
    }
    far = sorted((row for row, gap in gaps.items() if gap), key=lambda row: (-gaps[row], row))
    occupied = {j for j, w in zip(labels, weights, strict=True) if w}
    takers = dict(zip(far, (j for j in range(len(centers)) if j not in occupied), strict=False))
    return [takers.get(row, j) for row, j in zip(rows, labels, strict=True)]


def kmeans(x, init, weights=None, max_iter=300, tol=1e-3):
    dtype, rows, k = center_type(x.dtype), fractions(x), len(init)
    weights = [1] * len(x) if weights is None else fractions([weights])[0]
    centers = np.array(init).astype(dtype)
    labels, moved, converged = label(rows, fractions(centers)), [len(x)], False
    while not converged and len(moved) <= max_iter:
        owners = owners_for_update(rows, weights, fractions(centers), labels)
        for j in range(k):
            members = [i for i, owner in enumerate(owners) if owner == j]
            if mass := sum(weights[i] for i in members):
                sums = (sum(weights[i] * rows[i][c] for i in members) for c in range(x.shape[1]))
                centers[j] = [nearest_float(total / mass, dtype) for total in sums]
        before, labels = labels, label(rows, fractions(centers))
        movers = [weights[i] for i in range(len(x)) if before[i] != labels[i]]
        moved.append(len(movers))
        is_full = len({j for j, w in zip(labels, weights, strict=True) if w}) == k
        converged = not any(movers) or (is_full and sum(movers) <= Fraction(tol) * sum(weights))
    final = fractions(centers)
    inertia = sum(w * distance(r, final[j]) for r, w, j in zip(rows, weights, labels, strict=True))
    return SimpleNamespace(
        centers=centers,
        labels=np.array(labels, np.int32),
        counts=np.bincount(labels, minlength=k),
        inertia=float(nearest_float(inertia, np.float64)),
        moved=moved,
        converged=converged,
    )


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.tobytes() == expected.tobytes()


def assert_same_fit(actual, expected):
    assert (actual.moved, actual.converged) == (expected.moved, expected.converged)
    for name in ("labels", "counts", "centers"):
        assert_same_bits(getattr(actual, name), getattr(expected, name))
    assert actual.inertia == expected.inertia
