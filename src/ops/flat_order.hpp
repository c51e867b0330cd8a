// Reading an array of any shape as one vector.
#pragma once

#include "ops/call.hpp"

namespace warptally::detail {

// The order in which one array's elements lie in memory. Arrays of its shape can be read in it too.
class FlatOrder {
 public:
  explicit FlatOrder(const ArrayView& array);

  [[nodiscard]] int64_t size() const { return size_; }

  // Requires an array where the call works. It is copied only if no one stride can walk it.
  [[nodiscard]] ArrayView flatten(Call& call, const ArrayView& array) const;

  // All the axes but one, with their strides in an array of just those.
  [[nodiscard]] std::vector<kernels::SliceAxis> slices_across(size_t axis) const;

  // The index along each axis.
  [[nodiscard]] std::vector<int64_t> index_of(int64_t position) const;

 private:
  std::vector<int64_t> shape_;
  std::vector<size_t> axes_;  // the fastest first, without those of length 1
  int64_t size_ = 1;
};

}  // namespace warptally::detail
