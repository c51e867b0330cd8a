"""What the package imports, and what it says of itself."""

import doctest
import importlib
import inspect
import subprocess
import sys

import pytest

import warptally as wt

OPTIONAL = ["cupy", "dask", "jax", "mpi4py", "pandas", "polars", "pyarrow", "sklearn", "torch"]


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_using_it_imports_no_array_library():
    done = run("import sys, warptally as w; w.sum([1]); w.kmeans([1], 1); print(*sys.modules)")
    assert "warptally" in done.stdout.split()
    assert not set(OPTIONAL) & set(done.stdout.split())


@pytest.mark.parametrize("name", ["sklearn", "torch"])
def test_a_missing_package_is_named(name):
    done = run(f"import sys; sys.modules[{name!r}] = None; import warptally.{name}")
    assert done.stderr.splitlines()[-1].startswith(f"ModuleNotFoundError: warptally.{name} needs")


@pytest.mark.parametrize("name", ["numpy", "sklearn", "torch"])
def test_each_public_name_has_examples_that_hold(name):
    pytest.importorskip(name)
    package = wt if name == "numpy" else importlib.import_module(f"warptally.{name}")
    runner = doctest.DocTestRunner()
    for public in package.__all__:
        member = getattr(package, public)
        names = dict(vars(inspect.getmodule(member)))
        tests = doctest.DocTestFinder().find(member, public, globs=names)
        results = [runner.run(test) for test in tests]
        assert sum(result.attempted for result in results) > 0, public
        assert sum(result.failed for result in results) == 0, public
