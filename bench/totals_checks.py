"""Checks of totals that are tight enough to see one wrong bit, and quick on a billion bytes."""

import math

import numpy as np

from harness import on_host


def split_totals(inputs, terms, add_up):
    """The totals of float64 terms of ordinary size, as a coarse part and a fine one.

    The coarse terms are multiples of 2^-20, whose float64 sums are exact in any order. The fine
    ones are so small that the error of their sum is far below the last bit of the whole.
    """
    coarse = inputs.xp.round(terms * 2.0**20) / 2.0**20
    return add_up(coarse), add_up(terms - coarse)


def check_nearest(inputs, result, coarse, fine=0.0, slack=0.0):
    size = abs(result)
    last_bit = inputs.cast(inputs.xp.nextafter(size, 2 * size + 1) - size, "float64")
    error = abs(inputs.cast(result, "float64") - coarse - fine)
    assert (error <= last_bit / 2 + slack).all(), "a total is not the nearest to the true one"


def exact_terms(inputs, values, weights):
    """Products of float32 or narrower are exact in float64."""
    terms = inputs.cast(values, "float64")
    return terms if weights is None else terms * weights.reshape(-1, *[1] * (terms.ndim - 1))


def check_totals(inputs, result, terms, add_up):
    terms_per_total = math.prod(terms.shape) / math.prod(result.shape)
    check_nearest(inputs, result, *split_totals(inputs, terms, add_up), 2.0**-70 * terms_per_total)


def check_sum(inputs, result, values, weights=None):
    check_totals(inputs, result, exact_terms(inputs, values, weights), inputs.xp.sum)


def check_average(inputs, result, values, weights):
    above, below = (
        sum(split_totals(inputs, exact_terms(inputs, weights, factor), inputs.xp.sum))
        for factor in (values, None)
    )
    check_nearest(inputs, result, above / below)


def check_counts(inputs, result, keys, groups):
    assert (result == inputs.xp.bincount(keys, minlength=groups)).all(), "a count is wrong"


def check_group_sums(inputs, result, keys, groups, values, weights=None):
    def add_up(terms):
        if terms.ndim == 1:
            return inputs.xp.bincount(keys, terms, minlength=groups)
        return terms.new_zeros(groups, terms.shape[1]).index_add_(0, keys, terms)

    check_totals(inputs, result, exact_terms(inputs, values, weights), add_up)


def check_some_groups(result, keys, values):
    """For float64 of any size, in small groups."""
    step = len(result) // 300
    is_sampled = keys % step == 0
    keys, values = on_host(keys[is_sampled]), on_host(values[is_sampled])
    expected = [math.fsum(values[keys == key]) for key in range(0, len(result), step)]
    assert np.array_equal(on_host(result[::step]), expected), "a total differs from math.fsum"
