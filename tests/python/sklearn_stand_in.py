"""A pytest plugin that puts our `KMeans` in scikit-learn's place, and keeps the tests of it."""

import functools
import inspect
import os
import re

import pytest
import scipy.sparse
import sklearn.cluster

import warptally.sklearn

# docs/scikit-learn.md gives the reasons. Each of these must fail.
DIFFERENCES = {"test_kmeans_verbose", "test_relocating_with_duplicates"}

# Another estimator, a private name, or a sparse matrix.
NOT_OURS = re.compile(r"MiniBatch|\._[a-z]|(?<![\w.])_(?!check_fit|sort|get_thread)[a-z]|X_csr")


def pytest_configure():
    ours = warptally.sklearn.KMeans
    ours.__init__.__kwdefaults__["device"] = os.environ["WARPTALLY_TEST_DEVICE"]
    sklearn.cluster.KMeans = ours


def is_foreign(value):
    if inspect.isclass(value):
        return value is sklearn.cluster.MiniBatchKMeans or value.__module__.startswith("scipy")
    return scipy.sparse.issparse(value)


@functools.cache
def code_of(function):
    body = inspect.getsource(function).partition(f"def {function.__name__}")[2]
    return re.sub(r'""".*?"""|#[^\n]*|is MiniBatchKMeans', "", body, flags=re.DOTALL)


def pytest_collection_modifyitems(items):
    def is_ours(item):
        code = code_of(item.function)
        values = item.callspec.params.values() if hasattr(item, "callspec") else []
        uses_it = re.search(r"\b(KMeans|Estimator|Klass)\(", code)
        return uses_it and not NOT_OURS.search(code) and not any(map(is_foreign, values))

    items[:] = filter(is_ours, items)
    for item in items:
        if item.originalname in DIFFERENCES:
            item.add_marker(pytest.mark.xfail(raises=AssertionError, strict=True))
