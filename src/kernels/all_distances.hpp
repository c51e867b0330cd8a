// The distance from each row to every centre.
#pragma once

#include "kernels/distance.hpp"
#include "kernels/filter.hpp"

namespace warptally::kernels {

template <class Distance>
struct RoundAllDistances {
  // A CPU thread measures this many centres side by side, and a GPU thread one.
  static constexpr int kTile = 16;

  Shard shard;
  Centers centers;
  // For numbers: the centres' values, column after column, and then kTile more.
  const double* by_column;
  Distance* distances;  // for the rows of all shards

  [[nodiscard]] int64_t size() const { return shard.x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return centers.count * (2 + shard.x.num_columns / 2);
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t row, Team team) const {
    constexpr int kMine = Team::kSize == 1 && !std::is_integral_v<Distance> ? kTile : 1;
    Distance* mine = distances + (shard.first_row + row) * centers.count;
    for (int64_t first = team.rank(); first < centers.count; first += kMine * Team::kSize) {
      if constexpr (std::is_integral_v<Distance>) {
        mine[first] =
            centers.coding.distance(shard.words(row), centers.words(first), centers.num_columns);
      } else {
        measure<kMine>({&shard.x, row}, first, mine);
      }
    }
  }

 private:
  template <int kCount>
  HOST_DEVICE void measure(MatrixRow point, int64_t first, Distance* mine) const {
    double highs[kCount] = {};
    double lows[kCount] = {};
    const double* values = by_column + first;
    for (int64_t column = 0; column < point.size(); ++column, values += centers.count) {
      const double x = point[column];
      for (int i = 0; i < kCount; ++i) DistanceSum<Distance>::add(highs[i], lows[i], x, values[i]);
    }
    for (int i = 0; i < kCount && first + i < centers.count; ++i)
      mine[first + i] = DistanceSum<Distance>::round(highs[i], lows[i], point, centers[first + i]);
  }
};

}  // namespace warptally::kernels
