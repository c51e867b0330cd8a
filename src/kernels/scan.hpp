// The first pass over an input: finds bad values, and the magnitudes that totals must span.
#pragma once

#include "kernels/atomics.hpp"
#include "kernels/matrix.hpp"

namespace warptally::kernels {

// Each field only ever rises, so all zeros is the result of scanning nothing. The bits of a
// magnitude are in the same order as its value.
struct ScanResult {
  uint64_t largest_bits;
  uint64_t smallest_bits_negated;  // 0 - bits, which ranks zero last
  uint64_t first_bad_inverted;     // ~(row * num_columns + column)

  [[nodiscard]] double largest() const { return bit_cast<double>(largest_bits); }
  [[nodiscard]] double smallest_nonzero() const {
    return bit_cast<double>(0 - smallest_bits_negated);
  }
  [[nodiscard]] bool found_bad() const { return first_bad_inverted != 0; }
  [[nodiscard]] int64_t first_bad() const { return static_cast<int64_t>(~first_bad_inverted); }
};

template <class T>
HOST_DEVICE bool float64_holds(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // The greatest values round up to a power of two that does not convert back.
    constexpr double kBeyond = std::is_signed_v<T> ? 0x1p63 : 0x1p64;
    const auto widened = static_cast<double>(value);
    return widened < kBeyond && static_cast<T>(widened) == value;
  } else {
    return true;
  }
}

struct Scan {
  static constexpr int64_t kElementsPerItem = 2048;

  Matrix matrix;
  bool refuses_negatives;
  ScanResult* result;

  [[nodiscard]] HOST_DEVICE int64_t rows_per_item() const {
    return 32 * ceil_div(kElementsPerItem / 32, matrix.num_columns);
  }
  [[nodiscard]] int64_t size() const { return ceil_div(matrix.num_rows, rows_per_item()); }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return rows_per_item() * matrix.num_columns;
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t begin = item * rows_per_item();
    const int64_t end = lesser(begin + rows_per_item(), matrix.num_rows);
    ScanResult found{};
    with_element_type(matrix.type, [&]<class T>(T) {
      for (int64_t column = 0; column < matrix.num_columns; ++column) {
        UNROLL
        for (int64_t row = begin + team.rank(); row < end; row += Team::kSize) {
          note(matrix.load<T>(row, column), row, column, found);
        }
      }
    });
    publish(team, found.largest_bits, result->largest_bits);
    publish(team, found.smallest_bits_negated, result->smallest_bits_negated);
    publish(team, found.first_bad_inverted, result->first_bad_inverted);
  }

 private:
  template <class T>
  HOST_DEVICE void note(T element, int64_t row, int64_t column, ScanResult& found) const {
    using Double = exact::Format<double>;
    const auto bits = bit_cast<uint64_t>(static_cast<double>(element));
    const uint64_t magnitude = bits & ~Double::kSignBit;
    found.largest_bits = greater(found.largest_bits, magnitude);
    found.smallest_bits_negated = greater(found.smallest_bits_negated, 0 - magnitude);
    if (magnitude >= Double::kInfinity || (refuses_negatives && bits > Double::kSignBit) ||
        !float64_holds(element)) [[unlikely]] {
      const auto position = static_cast<uint64_t>(row * matrix.num_columns + column);
      found.first_bad_inverted = greater(found.first_bad_inverted, ~position);
    }
  }

  template <class Team>
  HOST_DEVICE static void publish(Team team, uint64_t value, uint64_t& greatest) {
    const uint64_t teams_greatest = ~team.min(~value);
    if (team.rank() == 0) atomic_raise(greatest, teams_greatest);
  }
};

}  // namespace warptally::kernels
