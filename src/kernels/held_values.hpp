// Finds the first value that another type cannot hold exactly.
#pragma once

#include "kernels/addends.hpp"
#include "kernels/results.hpp"

namespace warptally::kernels {

// The numbers of one element type.
struct NumberSet {
  BitRange bits;  // of their magnitudes
  bool has_negatives;
  bool is_float;

  static NumberSet of(ElementType type) {
    return with_element_type(type, [&]<class T>(T) -> NumberSet {
      if (kIsFloat<T>) return {BitRange::of(type), true, true};
      const int width = std::is_integral_v<T> ? std::numeric_limits<T>::digits : 1;
      return {{0, width, width}, std::is_signed_v<T>, false};
    });
  }

  [[nodiscard]] bool includes(const NumberSet& other) const {
    // The lowest signed integer is a power of two beyond the other magnitudes.
    const int extra_bit = is_float && !other.is_float && other.has_negatives ? 1 : 0;
    return bits.lowest <= other.bits.lowest && bits.significant >= other.bits.significant &&
           bits.beyond_highest >= other.bits.beyond_highest + extra_bit &&
           (has_negatives || !other.has_negatives) && (is_float || !other.is_float);
  }

  template <class T>
  [[nodiscard]] HOST_DEVICE bool holds(T element) const {
    if constexpr (std::is_integral_v<T>) {
      const bool is_negative = std::is_signed_v<T> && static_cast<int64_t>(element) < 0;
      const auto word = static_cast<uint64_t>(element);  // NOLINT(bugprone-signed-char-misuse)
      return holds(is_negative ? 0 - word : word, 0, is_negative);
    } else {
      const auto value = static_cast<double>(element);
      const exact::Unpacked<double> number(value);
      return is_finite(value) ? holds(number.magnitude, number.exponent, number.negative)
                              : is_float;
    }
  }

 private:
  [[nodiscard]] HOST_DEVICE bool holds(uint64_t magnitude, int exponent, bool is_negative) const {
    if (magnitude == 0) return true;
    const int lowest = exponent + exact::trailing_zeros(magnitude);
    const int beyond = exponent + exact::bit_width(magnitude);
    const bool is_lowest_integer = !is_float & is_negative & (beyond - lowest == 1);
    return (lowest >= bits.lowest) & (beyond - lowest <= bits.significant) &
           (beyond - is_lowest_integer <= bits.beyond_highest) & (has_negatives | !is_negative);
  }
};

struct FindUnheldValue {
  static constexpr int64_t kElementsPerItem = 2048;

  Operand operand;
  int64_t stride;
  int64_t num_elements;
  NumberSet numbers;
  FirstPosition* found;

  [[nodiscard]] int64_t size() const { return ceil_div(num_elements, kElementsPerItem); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kElementsPerItem; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t first = item * kElementsPerItem;
    const auto length = static_cast<int>(lesser(int64_t{kElementsPerItem}, num_elements - first));
    int unheld = length;
    with_element_type(operand.type, [&]<class T>(T) {
      UNROLL_BY_8
      for (int i = team.rank(); i < length; i += Team::kSize) {
        if (!numbers.holds(operand.load<T>((first + i) * stride))) unheld = lesser(unheld, i);
      }
    });
    unheld = team.min(unheld);
    if (unheld < length && team.rank() == 0) found->report(first + unheld);
  }
};

}  // namespace warptally::kernels
