// Totals and densities by bin, on the keyed engine.
#pragma once

#include <functional>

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

// Rounds every total of all the samples, in the bins that these edges make.
using TotalByBin = std::function<void(std::span<const Edges> edges, const kernels::Results& results,
                                      int64_t num_results)>;

void find_densities(Backend& backend, std::span<const Edges> edges, int64_t num_histograms,
                    bool is_weighted, const TotalByBin& total, const kernels::Results& results);

}  // namespace warptally::detail
