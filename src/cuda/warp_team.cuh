#pragma once

#include "kernels/portable.hpp"

namespace warptally::cuda {

constexpr uint32_t kAllLanes = 0xffffffff;

// The 32 lanes of a warp, all of which must make each call. See kernels::SoloTeam.
struct WarpTeam {
  static constexpr int kSize = 32;

  [[nodiscard]] __device__ int rank() const { return static_cast<int>(threadIdx.x % kSize); }
  [[nodiscard]] __device__ uint32_t ballot(bool vote) const {
    return __ballot_sync(kAllLanes, vote);
  }

  template <class T>
  [[nodiscard]] __device__ T min(T value) const {
    UNROLL
    for (int distance = kSize / 2; distance > 0; distance /= 2) {
      value = kernels::lesser(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    return value;
  }

  template <int kMembers = kSize, class T>
  [[nodiscard]] __device__ T sum(T value) const {
    UNROLL
    for (int distance = kMembers / 2; distance > 0; distance /= 2)
      value += __shfl_xor_sync(kAllLanes, value, distance);
    return value;
  }

  [[nodiscard]] __device__ uint32_t sum_before(uint32_t value) const {
    uint32_t through_mine = value;
    UNROLL
    for (int distance = 1; distance < kSize; distance *= 2) {
      const uint32_t below = __shfl_up_sync(kAllLanes, through_mine, distance);
      if (rank() >= distance) through_mine += below;
    }
    return through_mine - value;
  }

  template <class T>
  [[nodiscard]] __device__ T from(int rank, T value) const {
    return __shfl_sync(kAllLanes, value, rank);
  }
};

}  // namespace warptally::cuda
