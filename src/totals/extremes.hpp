// The range of a vector's elements.
#pragma once

#include <utility>

#include "backend/buffer.hpp"

namespace warptally::detail {

// The least and the greatest, to the nearest double. One of them is NaN if any element is. Requires
// at least one element.
inline std::pair<double, double> find_extremes(Backend& backend, const kernels::Operand& operand,
                                               int64_t stride, int64_t count) {
  const auto found = Buffer<kernels::ExtremeRanks>::filled(backend, 1, 0);
  backend.run(kernels::FindExtremes{operand, stride, count, found.data()});
  const kernels::ExtremeRanks ranks = found.read()[0];
  return kernels::with_element_type(operand.type, [&]<class T>(T) {
    return std::pair(static_cast<double>(ranks.element_at<T>(~ranks.least_inverted)),
                     static_cast<double>(ranks.element_at<T>(ranks.greatest)));
  });
}

}  // namespace warptally::detail
