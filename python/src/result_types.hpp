// The type that a total has unless the caller names one. `factor` is that of its weights, if any.
#pragma once

#include <algorithm>
#include <optional>

#include "kernels/matrix.hpp"

namespace warptally::python {

using Factor = std::optional<ElementType>;

inline bool has_floats(ElementType type, Factor factor) {
  return kernels::is_float(type) || (factor && kernels::is_float(*factor));
}

// A mix with a float promotes as in NumPy, with bfloat16 taken for float32.
inline ElementType sum_type(ElementType type, Factor factor) {
  using enum ElementType;
  const ElementType other = factor.value_or(type);
  if (!has_floats(type, factor)) {
    const auto is_unsigned = [](ElementType one) { return one >= uint8 && one <= uint64; };
    return is_unsigned(type) && is_unsigned(other) ? uint64 : int64;
  }
  if (type == other) return type;
  const auto float_bytes = [](ElementType one) {
    return kernels::element_bytes(one) * (kernels::is_float(one) && one != bfloat16 ? 1 : 2);
  };
  const auto bytes = std::max(float_bytes(type), float_bytes(other));
  if (bytes == 2) return float16;
  return bytes == 4 ? float32 : float64;
}

inline ElementType mean_type(ElementType type, Factor factor) {
  return has_floats(type, factor) ? sum_type(type, factor) : ElementType::float64;
}

inline ElementType count_type(Factor factor) {
  return has_floats(ElementType::int64, factor) ? ElementType::float64 : ElementType::int64;
}

}  // namespace warptally::python
