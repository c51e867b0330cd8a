// What happens when a cluster has no weight.
#pragma once

#include <optional>
#include <vector>

#include "kmeans/geometry.hpp"

namespace warptally::detail {

// In rising order. `limbs` is a host copy of the totals.
std::vector<int32_t> find_empty_clusters(const kernels::ClusterTotals& totals,
                                         std::span<const int64_t> limbs, int32_t num_clusters);

// The totals that one update sees: each empty cluster, in order, has taken every copy of the next
// distinct row that is farthest from its centre.
TotalsBuffer serve_empty_clusters(const Dataset& data, const CenterBuffer& centers,
                                  const TotalsBuffer& totals);

// The number of distinct rows that have weight, if it is below `bound`.
std::optional<int64_t> count_distinct_rows_below(const Dataset& data, int64_t bound);

}  // namespace warptally::detail
