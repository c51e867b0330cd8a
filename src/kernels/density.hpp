// Turning a histogram's totals into densities.
#pragma once

#include "kernels/results.hpp"

namespace warptally::kernels {

struct DivideByWidths {
  struct Widths {
    const double* values;
    uint32_t count;
    uint32_t key_stride;
  };

  const double* totals;
  int64_t num_totals;
  const Widths* axes;
  int num_axes;
  const double* grand_totals;  // one for each histogram
  uint32_t bins_per_histogram;
  Results results;

  [[nodiscard]] int64_t size() const { return num_totals; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 5 + 5 * num_axes; }

  HOST_DEVICE void operator()(int64_t item) const {
    const auto key = static_cast<uint32_t>(item);
    double density = totals[key];
    for (int i = 0; i < num_axes; ++i)
      density /= axes[i].values[key / axes[i].key_stride % axes[i].count];
    results.store_any(key, density / grand_totals[key / bins_per_histogram]);
  }
};

}  // namespace warptally::kernels
