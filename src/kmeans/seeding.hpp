// Starting centres. They depend on the rows, their order, the weights and the seed alone.
#pragma once

#include <vector>
#include <warptally/kmeans.hpp>

#include "cpu/workers.hpp"
#include "kmeans/geometry.hpp"

namespace warptally::detail {

// Returns rows that have weight, repeating some if there are too few. May overwrite the labels.
std::vector<int64_t> seed_rows(const Geometry& geometry, Seeding method, uint64_t seed,
                               cpu::Workers& workers);

}  // namespace warptally::detail
