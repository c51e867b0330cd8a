// Totals and densities by bin, on the keyed engine.
#pragma once

#include "histograms/bin_tables.hpp"

namespace warptally::detail {

struct WeightedSamples : Samples {
  kernels::Addends weights;  // or ones
  int64_t weight_stride = 0;

  void set_weights(const kernels::Operand& operand, int64_t stride) {
    weights = kernels::Addends::of(operand, nullptr);
    weight_stride = stride;
  }
};

void total_by_bin(Backend& backend, const WeightedSamples& samples,
                  const kernels::Results& results);

void find_densities(Backend& backend, const WeightedSamples& samples,
                    const kernels::Results& results);

}  // namespace warptally::detail
