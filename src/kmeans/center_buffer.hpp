// The storage behind a kernels::Centers.
#pragma once

#include <optional>
#include <vector>

#include "kmeans/dataset.hpp"

namespace warptally::detail {

class CenterBuffer {
 public:
  // `values` are the centres as they are reported. There is a frame if the filter is to see them.
  CenterBuffer(const Dataset& data, const std::optional<kernels::Frame>& frame,
               const Buffer<double>& values);
  CenterBuffer(const CenterBuffer& other);

  [[nodiscard]] const kernels::Centers& view() const { return view_; }
  void mark_repeats() const;  // so that a search can pass over them

  // As the rows see them, and as the caller does. These differ under cosine.
  [[nodiscard]] std::vector<double> read() const;
  [[nodiscard]] Buffer<double> copy_reported() const;

 private:
  CenterBuffer(const Dataset& data, int32_t count, bool is_mapped);

  const Dataset& data_;
  Buffer<double> storage_;  // one block, so that one copy moves every array
  kernels::Centers view_;
};

}  // namespace warptally::detail
