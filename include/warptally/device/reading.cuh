// The kernels that merge the copies of users' totals, and round them.
#pragma once

#include <warptally/device/layout.cuh>
#include <warptally/exact/division.hpp>

namespace warptally::device {

// The mean of a group whose count is zero.
enum class Empty {
  nan,
  keep,  // whatever the output held, such as a cluster's last centre
};

namespace detail {

template <class Float>
constexpr int kRoundingThreads = (Layout<Float>::kLimbsPerTotal + 32) / 32 * 32;

template <class Float>
__device__ int64_t count_of(const Layout<Float>& layout, int64_t group) {
  Word count = 0;
#pragma unroll 8
  for (int copy = 0; copy < layout.num_copies; ++copy)
    count += layout.limbs(copy)[layout.count_at(group)];
  return static_cast<int64_t>(count);
}

template <class Float>
__global__ void read_counts(Layout<Float> layout, int64_t* counts) {
  const int64_t group = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (group < layout.num_groups) counts[group] = count_of(layout, group);
}

// A block takes one total at a time, with a thread for each limb. A mean is a sum with `divides`.
template <class Float, class Result>
__global__ void __launch_bounds__(kRoundingThreads<Float>)
    round_totals(Layout<Float> layout, Result* results, bool divides, Empty empty) {
  constexpr int kLimbs = Layout<Float>::kLimbsPerTotal;
  __shared__ int64_t merged[kLimbs + 1];
  __shared__ int64_t uppers[kLimbs + 1];
  __shared__ int64_t count;
  const int limb = static_cast<int>(threadIdx.x);
  for (int64_t total = blockIdx.x; total < layout.num_totals(); total += gridDim.x) {
    const int64_t group = total / layout.num_columns;
    // The sum of a limb's copies may not fit 64 bits, so their upper bits go to the next limb.
    int64_t lower = 0;
    int64_t upper = 0;
#pragma unroll 8
    for (int copy = 0; limb < kLimbs && copy < layout.num_copies; ++copy) {
      const auto value = static_cast<int64_t>(
          layout.limbs(copy)[layout.total_at(group, total % layout.num_columns) + limb]);
      lower += value & exact::kDigitMask;
      upper += value >> exact::kDigitBits;
    }
    if (limb < kLimbs) uppers[limb + 1] = upper;
    __syncthreads();  // also for the last total's rounding
    if (limb <= kLimbs) merged[limb] = lower + (limb > 0 ? uppers[limb] : 0);
    if (limb == kLimbs) count = divides ? count_of(layout, group) : 1;
    __syncthreads();
    if (limb != 0 || (count == 0 && empty == Empty::keep)) continue;

    const auto specials = static_cast<uint32_t>(layout.specials()[total]);
    if (count == 0 || specials != 0) {
      results[total] = exact::special_value<Result>(count == 0 ? exact::kMetNaN : specials);
    } else {
      const exact::Total sum{merged, {FullWidth<Float>::kOrigin, kLimbs + 1}};
      results[total] = exact::round_to<Result>(exact::divide(sum.trimmed(), {&count, {0, 1}}));
    }
  }
}

}  // namespace detail
}  // namespace warptally::device
