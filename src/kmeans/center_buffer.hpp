// The storage behind a kernels::Centers.
#pragma once

#include <span>
#include <vector>

#include "kmeans/dataset.hpp"

namespace warptally::detail {

class CenterBuffer {
 public:
  // `host_frame` must last as long as this does. Bits and codes have none.
  CenterBuffer(const Dataset& data, const kernels::Frame& host_frame,
               std::span<const double> values);
  CenterBuffer(const CenterBuffer& other);

  [[nodiscard]] kernels::Centers view() const { return laid_over(storage_.data()); }
  void write(std::span<const double> values);
  [[nodiscard]] std::vector<double> read() const;

 private:
  // The three arrays share one block, so that one copy moves them.
  [[nodiscard]] kernels::Centers laid_over(double* block) const;

  const Dataset& data_;
  kernels::Frame host_frame_;
  int32_t count_;
  int64_t num_mapped_;
  int64_t num_values_;
  Buffer<double> storage_;
};

}  // namespace warptally::detail
