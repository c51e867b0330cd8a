// Greedy k-means++ on a weighted sample, on the host.
#pragma once

#include <span>
#include <vector>

#include "cpu/workers.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

constexpr int kMaxTrials = 64;

// Returns `count` rows of the sample. For each it draws `num_trials` rows by weight times
// distance, and keeps the one that lowers the total most. If the distinct rows run out, the first
// is repeated. The choice depends on `key`, but not on the threads or the vector target.
//
// Requires positive weights under 2^60. `scale` brings typical Euclidean distances near one.
std::vector<int64_t> choose_greedily(HostRows sample, std::span<const double> weights,
                                     kernels::Coding coding, double scale, int64_t count,
                                     int num_trials, uint64_t key, cpu::Workers& workers);

}  // namespace warptally::detail
