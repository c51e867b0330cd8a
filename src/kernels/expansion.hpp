// Exact sums in floating-point registers, for as long as two doubles can hold them.
#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace warptally::kernels {

struct DoubleDouble {
  double high;
  double low;
};

// Knuth's error-free addition: high + low is exactly a + b.
HOST_DEVICE inline DoubleDouble two_sum(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// The exact sum is high + low, until an addition says otherwise.
struct Expansion {
  double high = 0;
  double low = 0;

  // Returns false if anything was lost. Overflow, infinity and NaN all leave a NaN, so they count.
  [[nodiscard]] HOST_DEVICE bool add(double value) {
    const DoubleDouble first = two_sum(high, value);
    const DoubleDouble second = two_sum(low, first.low);
    high = first.high;
    low = second.high;
    return second.low == 0;
  }

  [[nodiscard]] HOST_DEVICE bool add(const Expansion& other) {
    const bool kept_high = add(other.high);
    return add(other.low) && kept_high;
  }

  // The same, but it stays as it was if anything would be lost.
  template <class Addend>
  [[nodiscard]] HOST_DEVICE bool add_if_exact(const Addend& addend) {
    Expansion next = *this;
    if (!next.add(addend)) return false;
    *this = next;
    return true;
  }

  bool operator==(const Expansion&) const = default;
};

// Values with few significant bits nearly always add up in one double, for far less work than an
// expansion takes. Returns whether they did.
template <int kCount, class Get>
[[nodiscard]] HOST_DEVICE bool sum_in_one_double(Get value_at, double& sum) {
  sum = value_at(0);
#ifdef __CUDA_ARCH__
  double upper = sum;
  UNROLL
  for (int i = 1; i < kCount; ++i) {
    sum = __dadd_rd(sum, value_at(i));
    upper = __dadd_ru(upper, value_at(i));
  }
  return sum == upper;
#else
  int num_rounded = 0;  // rather than a bool, which would branch
  UNROLL
  for (int i = 1; i < kCount; ++i) {
    // Taking away the larger operand is always exact, so it shows any error.
    const double next = sum + value_at(i);
    num_rounded |=
        static_cast<int>(next - sum != value_at(i)) | static_cast<int>(next - value_at(i) != sum);
    sum = next;
  }
  return num_rounded == 0;
#endif
}

}  // namespace warptally::kernels
