// Exact counts, sums and means by key. docs/totals.md defines every result.
//
// Keys are a vector of integers or bools, in any order. `values` has one row for each key, of any
// shape, and the output has one such row for each group. Outputs behave as in sums.hpp.
//
// With all arrays on one GPU and Invalid::drop, counts into 64-bit integers and totals into floats
// return without waiting, and can be captured in a CUDA graph.
#pragma once

#include <limits>
#include <optional>
#include <vector>
#include <warptally/array.hpp>
#include <warptally/options.hpp>

namespace warptally {

// What a key out of range does.
enum class Invalid {
  raise,  // throws std::invalid_argument, naming the first such row
  drop,   // leaves its row out
};

struct GroupOptions {
  // The number of groups. By default, as many as the output holds, or where the call makes the
  // output, the largest key plus one.
  std::optional<int64_t> length{};
  // One factor for each row.
  std::optional<ArrayView> weights{};
  Invalid invalid = Invalid::raise;
  // The mean of a group with no rows, or with weights that sum to zero.
  double empty = std::numeric_limits<double>::quiet_NaN();

  WARPTALLY_RUN_OPTIONS
};

// options.length, or else the largest key plus one. Throws std::invalid_argument from 2^31 on.
WARPTALLY_API int64_t num_groups(const ArrayView& keys, const GroupOptions& options = {});

// The rows with each key, or the sum of their weights.
WARPTALLY_API void bincount(const ArrayView& keys, const OutputView& out,
                            const GroupOptions& options = {});

WARPTALLY_API void group_sum(const ArrayView& values, const ArrayView& keys, const OutputView& out,
                             const GroupOptions& options = {});

WARPTALLY_API void group_mean(const ArrayView& values, const ArrayView& keys, const OutputView& out,
                              const GroupOptions& options = {});

// The same, returned on the host.

template <Element T = int64_t>
std::vector<T> bincount(const ArrayView& keys, const GroupOptions& options = {}) {
  std::vector<T> results(num_groups(keys, options));
  bincount(keys, results, options);
  return results;
}

template <Element T = double>
std::vector<T> group_sum(const ArrayView& values, const ArrayView& keys,
                         const GroupOptions& options = {}) {
  std::vector<T> results(num_groups(keys, options) * values.row_size());
  group_sum(values, keys, results, options);
  return results;
}

template <Element T = double>
std::vector<T> group_mean(const ArrayView& values, const ArrayView& keys,
                          const GroupOptions& options = {}) {
  std::vector<T> results(num_groups(keys, options) * values.row_size());
  group_mean(values, keys, results, options);
  return results;
}

}  // namespace warptally
