// The choices of strategy. They change speed and memory, never a result.
// bench/strategies.py times the alternatives; the values come from an H100 and two Zen 5 cores.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "kernels/shard.hpp"

namespace warptally::detail {

struct GridTuning {
  // For one, two and three columns, how many centres cost as much to try as a cell does to look up.
  std::array<int64_t, 3> break_even_centers;
  // The pairs of a row and a centre that a grid must save to pay for its launches.
  int64_t min_pairs_saved;
  std::array<int64_t, 3> cells_per_center;
  // Rebuilding a cell costs about as much as labelling this many rows.
  int64_t min_rows_per_cell;
  // With fewer cells than this for each centre, too many lists overflow.
  std::array<int64_t, 3> min_cells_per_center;
};

struct ReductionTuning {
  // How many pieces of work to aim for: along runs, and counting each column, across runs or
  // groups.
  int64_t stretches;
  int64_t column_stretches;
  int64_t group_stretches;
  int64_t shortest_along;
  int64_t shortest_across;
  // Cutting a run no longer than this saves less than merging its stretches takes.
  int64_t longest_uncut_along;
  // Bounds the time between two looks for an interrupt.
  int64_t longest_stretch;
  // Shorter runs go across even if their columns lie farther apart.
  int64_t shortest_run;
  // With fewer results than this, an input that fits the cache goes along whatever its strides.
  int64_t fewest_columns;
};

// When rows are labelled with no filter or sketch.
struct DirectTuning {
  int64_t most_work;         // rows times centres times columns
  int64_t columns_per_pair;  // what a row and a centre cost before their first column
  int64_t free_rows;         // preparing the centres would take as long as these
  int64_t least_rows;        // fewer take no less time
  int64_t least_columns;

  [[nodiscard]] bool suits(int64_t num_rows, int64_t num_centers, int64_t num_columns) const {
    const int64_t most_rows = most_work / num_centers / (num_columns + columns_per_pair);
    return most_work > 0 && num_columns >= least_columns &&
           std::max(num_rows - free_rows, least_rows) <= most_rows;
  }
};

struct Tuning {
  GridTuning cpu_grid{{64, 400, 700}, 0, {32, 16, 32}, 32, {1, 1, 3}};
  GridTuning gpu_grid{{12, 18, 32}, 60'000'000, {64, 256, 512}, 10, {1, 2, 16}};

  DirectTuning cpu_direct{40'000, 64, 8, 0, kernels::kMaxFixedColumns + 1};
  DirectTuning gpu_direct{100'000'000, 128, 0, 4096, 1};

  // Rows with few columns are sketched too, if there are this many, and if columns times centres
  // reach the size.
  int64_t min_sketched_rows = 1'000'000;
  int64_t cpu_sketched_size = INT64_MAX;
  int64_t gpu_sketched_size = 1700;
  // A CPU sorts rows by cluster, to rule centres out, if centres times columns (up to 128) reach
  // this size, and there are this many rows for each centre.
  int64_t min_pruned_size = 5000;
  int64_t min_pruned_rows_per_center = 6;
  // A CPU's sketches are int16 where the data allows.
  bool sketches_are_whole = true;
  // With fewer centres, or on a GPU without wgmma, the portable kernel scores them.
  int64_t min_wgmma_centers = 65;
  // On a GPU, a shard with no more values than this has its moves added without sorting.
  int64_t most_unsorted_values = 4'000'000;

  ReductionTuning cpu_reduction{256, 32768, 32768, 65536, 1024, 1 << 18, 1 << 20, 24, 0};
  ReductionTuning gpu_reduction{396, 200'000, 540'672, 8192, 64, 32768, 1 << 30, 128, 32768};
  // Beyond these, a GPU's radix sort by key is worth its launches.
  int64_t most_counted_rows = 1 << 19;
  int64_t most_counted_groups = 1 << 15;
  // Smaller scratch arrays come from our own pool, which is quicker than asking Python.
  int64_t min_lent_bytes = int64_t{16} << 20;

  // Empty to choose by the shapes. For totals by key: "staged", "partitioned", "scattered",
  // "expansions", "listed", "by column" or "by row". For the rest: "along", "across", "split along"
  // or "split across".
  std::string totals_strategy;

  // For uneven bins: the cells of the table that proposes a bin, and the shared memory that a GPU
  // block has for its tables and totals together.
  int64_t cells_per_bin = 16;
  int64_t gpu_bin_table_bytes = 224 << 10;
  bool bins_use_cells = false;  // even ones too

  // Limbs beyond these go straight to the shared totals, with atomics.
  int64_t cpu_staged_limbs = int64_t{1} << 20;  // for each thread
  int64_t gpu_staged_limbs = 7168;  // for each block; the assign kernel has room for no more

  // For bits and codes: the most totals that a GPU block takes at once, and whether to search with
  // the kernel of GPUs that have no 1-bit tensor cores, on either device.
  int64_t gpu_slab_limbs = 1 << 16;
  bool symbols_are_portable = false;

  int64_t shard_rows = kernels::kMaxShardRows;
  // Streams host arrays in pieces of this many rows, on either device. Zero leaves it to the room.
  int64_t piece_rows = 0;
  // Far rows held at once while empty clusters are served, beyond two for each such cluster.
  int64_t spare_far_rows = 4096;
  // Empty for the best that the CPU has.
  std::string vector_target;

  void forbid_direct_labels() { cpu_direct.most_work = gpu_direct.most_work = 0; }

  // Sends every input with few enough columns and centres through a grid, or none.
  void force_grid(bool use) {
    for (GridTuning* grid : {&cpu_grid, &gpu_grid}) {
      grid->break_even_centers = grid->min_cells_per_center = {};
      grid->min_pairs_saved = use ? 0 : INT64_MAX;
    }
  }
};

// Tests and benchmarks change it to reach each strategy, while no call is running.
inline Tuning& tuning() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): the language guards it.
  static auto* const current = new Tuning;  // a call may still be running when the program exits
  return *current;
}

}  // namespace warptally::detail
