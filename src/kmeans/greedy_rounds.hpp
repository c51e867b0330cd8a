// Greedy k-means++ for long rows, on their own device. It chooses many centres in each round, so
// that nearly all its work is assignment.
#pragma once

#include <span>
#include <vector>

#include "kmeans/dataset.hpp"

namespace warptally::detail {

// As choose_greedily(), among these rows of `data`. Returns places in `rows`.
std::vector<int64_t> choose_in_rounds(const Dataset& data, std::span<const int64_t> rows,
                                      std::span<const double> weights, double scale, int64_t count,
                                      uint64_t key);

}  // namespace warptally::detail
