"""A pytest plugin that puts our functions in NumPy's place, before its tests import them."""

import functools
import os

import numpy as np
import pytest

import warptally as wt

# docs/histograms.md gives the reasons. Each of these must fail, and in this way.
DIFFERENCES = {
    "TestHistogram::test_exotic_weights": TypeError,
    "TestHistogram::test_datetime": TypeError,
    "TestHistogram::test_precision": TypeError,
    "TestHistogramdd::test_masked_mask_ignored": TypeError,
    "TestHistogram2d::test_dispatch": TypeError,
    "TestAverage::test_object_dtype": TypeError,
    "TestAverage::test_object_no_weights": TypeError,
    "TestAverage::test_average_class_without_dtype": TypeError,
    "TestAverage::test_returned_object_dtype": TypeError,
    "TestAverage::test_subclasses": AssertionError,
}


def pytest_configure():
    device = os.environ["WARPTALLY_TEST_DEVICE"]
    for name in ["histogram", "histogram2d", "histogramdd", "bincount", "average"]:
        setattr(np, name, functools.partial(getattr(wt, name), device=device))


def pytest_collection_modifyitems(items):
    for item in items:
        if error := DIFFERENCES.get(f"{item.cls.__name__}::{item.originalname}"):
            item.add_marker(pytest.mark.xfail(raises=error, strict=True))
