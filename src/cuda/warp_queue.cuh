#pragma once

#include "cuda/warp_team.cuh"

namespace warptally::cuda {

// Few rows change in a late step, yet most warps have one. So a warp saves them, in shared memory,
// until it has one for every lane. The whole warp makes each call.
template <class Item>
class WarpQueue {
 public:
  __device__ explicit WarpQueue(Item* items) : items_(items) {}

  [[nodiscard]] __device__ int size() const { return size_; }

  __device__ void push(bool has_item, Item item) {
    const uint32_t pushers = team_.ballot(has_item);
    if (has_item) items_[size_ + __popc(pushers & ((1U << team_.rank()) - 1))] = item;
    size_ += __popc(pushers);
  }

  // Returns false to the lanes for which there was none.
  __device__ bool pop(Item& item) {
    __syncwarp();  // for the pushes, and whatever was written with them
    const int count = min(size_, WarpTeam::kSize);
    size_ -= count;
    if (team_.rank() < count) item = items_[size_ + team_.rank()];
    __syncwarp();  // before the next push overwrites these
    return team_.rank() < count;
  }

 private:
  Item* items_;
  WarpTeam team_;
  int size_ = 0;
};

}  // namespace warptally::cuda
