#pragma once

#include <vector>

#include "kmeans/geometry.hpp"

namespace warptally::detail {

// For rows labelled with these centres, each cluster's nearest: the lowest on a tie, or -1.
std::vector<int64_t> find_central_rows(const Dataset& data, const CenterBuffer& centers);

}  // namespace warptally::detail
