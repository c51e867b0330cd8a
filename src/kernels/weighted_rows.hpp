// Finding the i-th row that has weight: count them run by run, then look inside one run.
#pragma once

#include "kernels/shard.hpp"

namespace warptally::kernels {

constexpr int64_t kRowsPerRun = 512;

struct CountWeightedRows {
  Shard shard;
  int64_t* counts;  // one for each run

  [[nodiscard]] int64_t size() const { return ceil_div(shard.x.num_rows, kRowsPerRun); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kRowsPerRun; }

  HOST_DEVICE void operator()(int64_t run) const {
    const int64_t end = lesser((run + 1) * kRowsPerRun, shard.x.num_rows);
    int64_t count = 0;
    for (int64_t row = run * kRowsPerRun; row < end; ++row) count += shard.weight(row) != 0 ? 1 : 0;
    counts[run] = count;
  }
};

struct SkipWeightedRows {
  Shard shard;
  // On entry, a run's first row plus how many of its rows with weight to skip. On return, the row
  // with weight that follows those, among the rows of all shards.
  int64_t* rows;
  int64_t num_rows;

  [[nodiscard]] int64_t size() const { return num_rows; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kRowsPerRun; }

  HOST_DEVICE void operator()(int64_t item) const {
    int64_t to_skip = rows[item] % kRowsPerRun;
    int64_t row = rows[item] - to_skip;
    while (shard.weight(row) == 0 || to_skip-- > 0) ++row;
    rows[item] = shard.first_row + row;
  }
};

}  // namespace warptally::kernels
