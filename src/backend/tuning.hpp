// The choices of strategy. They change speed and memory, never a result.
// bench/strategies.py times the alternatives; the values come from an H100 and two Zen 5 cores.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "kernels/shard.hpp"

namespace warptally::detail {

struct GridTuning {
  // The fewest centres, for one, two and three columns, at which a grid beats trying them all.
  std::array<int64_t, 3> min_centers;
  std::array<int64_t, 3> cells_per_center;
  // Rebuilding a cell costs about as much as labelling this many rows.
  int64_t min_rows_per_cell;
  // With fewer cells than this for each centre, too many lists overflow.
  std::array<int64_t, 3> min_cells_per_center;
};

struct Tuning {
  GridTuning cpu_grid{{256, 256, 768}, {8, 16, 64}, 24, {1, 2, 16}};
  GridTuning gpu_grid{{48, 48, 64}, {16, 64, 512}, 8, {1, 2, 32}};

  // Limbs beyond these go straight to the shared totals, with atomics.
  int64_t cpu_staged_limbs = int64_t{1} << 20;  // for each thread
  int64_t gpu_staged_limbs = 3584;              // for each block

  int64_t shard_rows = kernels::kMaxShardRows;
  // Far rows held at once while empty clusters are served, beyond two for each such cluster.
  int64_t spare_far_rows = 4096;
  // Empty for the best that the CPU has.
  std::string vector_target;

  // Sends every input with few enough columns and centres through a grid, or none.
  void force_grid(bool use) {
    const int64_t centers = use ? 1 : INT64_MAX;
    for (GridTuning* grid : {&cpu_grid, &gpu_grid}) {
      for (int64_t& least : grid->min_centers) least = centers;
      for (int64_t& least : grid->min_cells_per_center) least = 0;
    }
  }
};

// Tests and benchmarks change it to reach each strategy, while no call is running.
inline Tuning& tuning() {
  static Tuning current;
  return current;
}

}  // namespace warptally::detail
