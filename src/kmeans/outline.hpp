// Where most rows lie, judged from a sample in a way that a few wild ones cannot upset.
#pragma once

#include <vector>

#include "backend/tuning.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

// Always one of the values, which it reorders.
double quantile(std::vector<double>& values, double share);

struct Outline {
  // A power of two that brings the typical distance from the median near one.
  double scale;
  // Each column's median, times the scale: below 2^100. For narrow rows, float32 holds both.
  std::vector<double> origin;
};

// Requires at least one row.
Outline outline_of(const HostRows& sample, bool is_narrow);

// How many cells a grid should have, as a power of two, or zero if it would not pay.
int grid_bits_for(int64_t num_rows, int64_t num_columns, int64_t num_centers,
                  const GridTuning& tuning);

// Lays up to 2^bits near-cubic cells over most of the sample, without their storage. There are no
// cells if the sample overflows the frame. `frame.origin` is on the host.
kernels::Grid lay_out_grid(const HostRows& sample, const kernels::Frame& frame, int bits);

}  // namespace warptally::detail
