// Rounding edges to the values that samples can have, which changes no comparison with one.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "histograms/edges.hpp"

namespace warptally::detail {

// For samples of one type, as kernels::to_domain<Value>() gives them.
template <class Value>
class SampleValues {
  using Limits = std::numeric_limits<Value>;
  static constexpr bool kIsInteger = std::is_integral_v<Value>;

 public:
  static constexpr Value kLeast = kIsInteger ? 0 : -Limits::infinity();
  static constexpr Value kGreatest = kIsInteger ? Limits::max() : Limits::infinity();

  explicit SampleValues(ElementType type)
      : are_whole_(!kernels::is_float(type)),
        zero_(type == ElementType::int64 ? uint64_t{1} << 63 : 0) {}

  [[nodiscard]] bool are_all_below(const Edge& edge) const {
    return kIsInteger && zero_ + edge.ceiling() > UINT64_MAX;
  }
  [[nodiscard]] bool are_all_above(const Edge& edge) const {
    return kIsInteger && zero_ - (-edge).ceiling() < 0;
  }

  // The nearest value on that side of the edge, if there is one.
  [[nodiscard]] Value at_least(const Edge& edge) const {
    if constexpr (kIsInteger) {
      return std::clamp<__int128_t>(zero_ + edge.ceiling(), kLeast, kGreatest);
    } else {
      // Adding zero makes a negative zero positive, so that the step up from it is to a positive.
      const Value value =
          static_cast<Value>(are_whole_ ? std::ceil(edge.nearest) : edge.nearest) + 0;
      const Bits is_low = (value < edge.nearest) | ((value == edge.nearest) & (edge.rest > 0));
      return std::bit_cast<Value>(std::bit_cast<Bits>(value) + (value < 0 ? 0 - is_low : is_low));
    }
  }

  [[nodiscard]] Value at_most(const Edge& edge) const {
    if constexpr (kIsInteger) {
      return std::clamp<__int128_t>(zero_ - (-edge).ceiling(), kLeast, kGreatest);
    } else {
      return -at_least(-edge);
    }
  }

  // At least every sample that is below `value`, and at most `value`.
  [[nodiscard]] Value before(Value value) const {
    Value lower = value - 1;
    if constexpr (!kIsInteger) {
      const auto next = std::bit_cast<Value>(std::bit_cast<Bits>(value) + (value > 0 ? -1 : 1));
      if (!are_whole_) lower = value == 0 ? -Limits::denorm_min() : next;
    }
    return value == kLeast ? value : lower;
  }

 private:
  // Neighbouring floats are found by their bits. std::nextafter would be most of the time.
  using Bits = kernels::Word<sizeof(Value)>;

  bool are_whole_;
  uint64_t zero_;
};

}  // namespace warptally::detail
