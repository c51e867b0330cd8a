// A whole k-means run: seed, iterate, and keep the best of several tries.
#pragma once

#include <span>
#include <warptally/kmeans.hpp>

#include "cpu/workers.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

// `given_start` holds the centres if options.init is an array. Leaves the rows labelled.
Clusters fit_best(const Dataset& data, int32_t num_clusters, std::span<const double> given_start,
                  const KMeansOptions& options, cpu::Workers& workers);

}  // namespace warptally::detail
