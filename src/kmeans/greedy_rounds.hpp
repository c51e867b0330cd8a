// Greedy k-means++ for long rows, on their own device. It chooses many centres in each round, so
// that nearly all its work is assignment.
#pragma once

#include <span>
#include <vector>

#include "kmeans/dataset.hpp"

namespace warptally::detail {

// The ranks that share the measuring of a sample. Each of them makes the same choices.
struct Crew {
  Ranks ranks = Ranks::alone(0);
  int64_t size = 1;
};

// As choose_greedily(), among these rows of `data`. Returns places in `rows`.
std::vector<int64_t> choose_in_rounds(const Dataset& data, std::span<const int64_t> rows,
                                      std::span<const double> weights, double scale, int64_t count,
                                      uint64_t key, const Crew& crew);

}  // namespace warptally::detail
