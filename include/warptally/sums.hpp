// Exact sums, means and dot products. docs/totals.md defines every result.
//
// The type of the output is the type that the exact result is rounded to. An integer output needs
// integer inputs, and throws std::overflow_error if a result does not fit. A call that fails leaves
// the output as it was, unless it was interrupted.
//
// With all arrays on one GPU and a floating-point output, every call but `average`
// returns without waiting, and can be captured in a CUDA graph.
#pragma once

#include <optional>
#include <span>
#include <vector>
#include <warptally/array.hpp>
#include <warptally/options.hpp>

namespace warptally {

struct SumOptions {
  // The axes to sum over, counted from the end if negative. By default, all of them. The output
  // holds the other axes, with the last varying fastest.
  std::optional<std::vector<int>> axes{};
  // Leaves NaNs out of both the sum and the count. Not with weights.
  bool skip_nan = false;

  WARPTALLY_RUN_OPTIONS
};

WARPTALLY_API void sum(const ArrayView& x, const OutputView& out, const SumOptions& options = {});

// The mean of nothing is NaN.
WARPTALLY_API void mean(const ArrayView& x, const OutputView& out, const SumOptions& options = {});

// Two vectors of one length.
WARPTALLY_API void dot(const ArrayView& x, const ArrayView& y, const OutputView& out,
                       const RunOptions& options = {});

// The weights have the shape of `x`, or that of the summed axes in the order given.
WARPTALLY_API void weighted_sum(const ArrayView& x, const ArrayView& weights, const OutputView& out,
                                const SumOptions& options = {});

// The same, divided by the total weight. Throws std::domain_error if a result's weights sum to
// zero. `total_weights`, if given, receives them.
WARPTALLY_API void average(const ArrayView& x, const ArrayView& weights, const OutputView& out,
                           const SumOptions& options = {},
                           const std::optional<OutputView>& total_weights = std::nullopt);

// The same for a single result, returned on the host.

template <Element T = double>
T sum(const ArrayView& x, const SumOptions& options = {}) {
  T result{};
  sum(x, std::span(&result, 1), options);
  return result;
}

template <Element T = double>
T mean(const ArrayView& x, const SumOptions& options = {}) {
  T result{};
  mean(x, std::span(&result, 1), options);
  return result;
}

template <Element T = double>
T dot(const ArrayView& x, const ArrayView& y, const RunOptions& options = {}) {
  T result{};
  dot(x, y, std::span(&result, 1), options);
  return result;
}

template <Element T = double>
T average(const ArrayView& x, const ArrayView& weights, const SumOptions& options = {}) {
  T result{};
  average(x, weights, std::span(&result, 1), options);
  return result;
}

}  // namespace warptally
