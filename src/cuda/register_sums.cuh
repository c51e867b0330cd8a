// What both kernels that sum in registers do with a batch. See kernels/reduction.hpp.
#pragma once

#include "cuda/batch.cuh"
#include "cuda/launch.hpp"

namespace warptally::cuda {

using kernels::Expansion;
using kernels::FastSums;
using kernels::Offsets;
using kernels::Reduction;
using kernels::Stretch;

template <int kCount, class Get>
__device__ bool add_all(Expansion& sum, bool are_short, Get value_at) {
  if (double subtotal = 0; are_short && kernels::sum_in_one_double<kCount>(value_at, subtotal)) {
    return sum.add(subtotal);
  }
  bool is_exact = true;
  UNROLL
  for (int i = 0; i < kCount; ++i) is_exact &= sum.add(value_at(i));
  return is_exact;
}

// Calls add(channel, addend_at(quad, i), are_short) for each part and for the weights. A channel
// picks an expansion out of a FastSums.
template <class Mode, int kQuads, class Add>
__device__ void for_each_channel(const Reduction& reduction, const AddendBatch<Mode, kQuads>& batch,
                                 Add add) {
  const kernels::Addends& addends = reduction.addends;
  typename Mode::Real values[kQuads][kQuad];
  typename Mode::Real weights[kQuads][kQuad] = {};
  batch.get_part(addends, 0, values, weights);
  if (Mode::kMayHaveWeights && addends.skips_nan) {
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i) {
      auto& value = values[i / kQuad][i % kQuad];
      weights[i / kQuad][i % kQuad] = isnan(value) ? -1 : 0;
      value = isnan(value) ? 0 : value;
    }
  }
  const auto value_at = [&](int quad, int i) -> double {
    const double value = values[quad][i];
    return std::is_same_v<Mode, NarrowMode> && addends.is_weighted ? value * weights[quad][i]
                                                                   : value;
  };
  add([](FastSums& sums) -> Expansion& { return sums.parts[0]; }, value_at,
      std::is_same_v<Mode, FloatsMode> || addends.are_short());
  if (Mode::kMayHaveWeights && (reduction.sums_weights() || addends.skips_nan)) {
    add([](FastSums& sums) -> Expansion& { return sums.weight; },
        [&](int quad, int i) -> double { return weights[quad][i]; }, Mode::kMostParts == 1);
  }
  if (Mode::kMostParts == 2 && addends.num_parts == 2) {
    batch.get_part(addends, 1, values, weights);
    add([](FastSums& sums) -> Expansion& { return sums.parts[1]; }, value_at, false);
  }
}

// For 64-bit integers with no weights, whose sum one expansion holds.
struct LongsMode : DoublesMode {};

template <int kQuads, class Add>
__device__ void for_each_channel(const Reduction& reduction,
                                 const AddendBatch<LongsMode, kQuads>& batch, Add add) {
  const auto channel = [](FastSums& sums) -> Expansion& { return sums.parts[0]; };
  const bool is_signed = reduction.addends.values.type == ElementType::int64;
  add(channel, [&](int quad, int i) { return batch.upper_half(quad, i, is_signed); }, true);
  add(channel, [&](int quad, int i) { return batch.lower_half(quad, i); }, true);
}

// Calls use(Mode{}).
template <class Use>
void with_reduction_mode(const Reduction& reduction, Use use) {
  using Kind = kernels::Addends::Kind;
  if (reduction.addends.num_parts == 2 && !reduction.addends.is_weighted) return use(LongsMode{});
  const Kind kind = reduction.addends.kind;
  if (kind == Kind::floats) use(FloatsMode{});
  if (kind == Kind::doubles) use(DoublesMode{});
  if (kind == Kind::narrow) use(NarrowMode{});
  if (kind == Kind::general) use(GeneralMode{});
}

// Runs kernel(reduction, first item, end item) in as many grids as the items need.
template <class Kernel>
void launch_items(Kernel kernel, const Reduction& reduction, int64_t items_per_stretch,
                  int items_per_block, int num_threads, Queue queue) {
  const int64_t num_items = reduction.num_stretches() * items_per_stretch;
  const int64_t most_items = int64_t{INT32_MAX} * items_per_block;
  for (int64_t first = 0; first < num_items; first += most_items) {
    const int64_t count = std::min(num_items - first, most_items);
    kernel<<<kernels::ceil_div(count, items_per_block), num_threads, 0, queue.stream>>>(
        reduction, first, first + count);
  }
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
