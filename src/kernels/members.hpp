// Passes over labelled rows that measure each against its own centre.
#pragma once

#include "kernels/atomics.hpp"
#include "kernels/distance.hpp"
#include "kernels/filter.hpp"

namespace warptally::kernels {

// The sign of the distance from a to its centre, less that from b to its own, in any metric.
template <class Point>
HOST_DEVICE int compare_distances(Coding coding, Point a, const double* center_a, Point b,
                                  const double* center_b) {
  if (!coding.is_symbolic()) return compare_distances(a, center_a, b, center_b);
  return coding.distance(a, center_a, a.size()) - coding.distance(b, center_b, b.size());
}

struct LabelledRows {
  Shard shard;
  Centers centers;

  [[nodiscard]] int64_t size() const { return shard.x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 3 * shard.x.num_columns; }

  [[nodiscard]] HOST_DEVICE MatrixRow point(int64_t row) const { return {&shard.x, row}; }
  [[nodiscard]] HOST_DEVICE const double* center_of(int64_t row) const {
    return centers[shard.labels[row]];
  }
  [[nodiscard]] HOST_DEVICE int32_t symbol_distance(int64_t row) const {
    return centers.coding.distance(shard.words(row), centers.words(shard.labels[row]),
                                   centers.num_columns);
  }
};

// For seeding long rows.
struct EstimateDistances : LabelledRows {
  double scale;
  double* distances;  // for the rows of all shards

  template <class Team>
  HOST_DEVICE void operator()(int64_t row, Team team) const {
    const double distance = estimate_together(team, point(row), center_of(row), scale);
    if (team.rank() == 0) distances[shard.first_row + row] = distance;
  }
};

template <class Distance>
struct RoundDistances : LabelledRows {
  Distance* distances;  // for the rows of all shards

  HOST_DEVICE void operator()(int64_t row) const {
    if constexpr (std::is_integral_v<Distance>) {
      distances[shard.first_row + row] = symbol_distance(row);
    } else {
      distances[shard.first_row + row] = rounded_distance<Distance>(point(row), center_of(row));
    }
  }
};

// Finds each cluster's nearest row in the shard, the lowest on a tie. A row replaces the holder
// only if it is strictly ahead in that total order, so any interleaving ends with the same one.
struct FindCentralRows : LabelledRows {
  int32_t* holders;  // one for each cluster, starting at -1

  HOST_DEVICE void operator()(int64_t row) const {
    const double* center = center_of(row);
    int32_t& place = holders[shard.labels[row]];
    int32_t holder = atomic_read(place);
    do {
      if (holder >= 0) {
        const int order = centers.coding.is_symbolic()
                              ? symbol_distance(row) - symbol_distance(holder)
                              : compare_distances(point(row), center, point(holder), center);
        if (order > 0 || (order == 0 && row > holder)) return;
      }
    } while (!atomic_replace(place, holder, static_cast<int32_t>(row)));
  }
};

}  // namespace warptally::kernels
