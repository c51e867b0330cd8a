// The edges of one coordinate's bins, held exactly whatever their type.
#pragma once

#include <cmath>
#include <compare>
#include <vector>
#include <warptally/exact/rounding.hpp>
#include <warptally/exact/specials.hpp>

#include "kernels/strided.hpp"

namespace warptally::detail {

// The value is nearest + rest, and only a 64-bit integer has a rest. So edges compare as pairs.
struct Edge {
  double nearest;
  double rest = 0;

  template <class T>
  static Edge of(T element) {
    const auto rounded = static_cast<double>(element);
    if constexpr (kernels::kIsLongInteger<T>) {
      if (std::abs(rounded) >= 0x1p53)
        return {rounded, static_cast<double>(element - static_cast<__int128_t>(rounded))};
    }
    return {rounded};
  }

  // The least integer that is not below it, within 2^65.
  [[nodiscard]] __int128_t ceiling() const;

  // Requires a T that holds it.
  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (kernels::kIsFloat<T>) {
      return std::isinf(nearest)
                 ? exact::special_value<T>(exact::specials_of(nearest))
                 : exact::round_to<T>(exact::Unrounded::of(exact::Unpacked(nearest)));
    } else {
      return std::bit_cast<T>(static_cast<kernels::Word<sizeof(T)>>(ceiling()));
    }
  }

  Edge operator-() const { return {-nearest, -rest}; }
  std::partial_ordering operator<=>(const Edge&) const = default;
};

struct Edges {
  ElementType type = ElementType::float64;
  std::vector<double> nearest;
  std::vector<double> rests{};  // empty if all are zero

  // From host memory.
  static Edges read(const kernels::Operand& operand, int64_t stride, int64_t count);

  // NumPy's linspace, step for step. Requires float types.
  static Edges even(double low, double high, int num_bins, ElementType working_type,
                    ElementType type);

  [[nodiscard]] int64_t num_bins() const { return std::max<int64_t>(std::ssize(nearest) - 1, 0); }
  Edge operator[](int64_t index) const {
    return {nearest[index], rests.empty() ? 0 : rests[index]};
  }
  [[nodiscard]] Edge front() const { return (*this)[0]; }
  [[nodiscard]] Edge back() const { return (*this)[num_bins()]; }
  // Just the first and the last.
  [[nodiscard]] Edges outer() const {
    return {type, {front().nearest, back().nearest}, {front().rest, back().rest}};
  }
  // As in NumPy, a difference is rounded to the edges' type.
  [[nodiscard]] double width(int64_t bin) const;
  // The index of the first edge that is NaN or below the one before it, or -1.
  [[nodiscard]] int64_t first_out_of_order() const;
};

}  // namespace warptally::detail
