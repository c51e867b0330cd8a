// Rounding by the processor's own arithmetic, wherever that provably gives the exact result's bits.
// Below, u = 2^-53.
#pragma once

#include "kernels/exact_sum.hpp"
#include "kernels/expansion.hpp"
#include "kernels/matrix.hpp"

namespace warptally::kernels {

// A finite double, rounded once.
template <class Float>
HOST_DEVICE Float narrowed(double value) {
  if constexpr (std::is_same_v<Float, BFloat16>) {
    // By way of float. Only a float that is halfway needs to know which side the value was on.
    const auto rounded = static_cast<float>(value);
    const uint32_t bits = bit_cast<uint32_t>(rounded);
    const uint32_t tie_goes_out = static_cast<uint32_t>(fabs(value) > fabsf(rounded)) |
                                  (static_cast<uint32_t>(value == rounded) & bits >> 16);
    return {static_cast<uint16_t>((bits + 0x7fff + tie_goes_out) >> 16)};
  } else if constexpr (std::is_same_v<Float, Float16>) {
    return exact::round_to<Float>(exact::Unrounded::of(exact::Unpacked(value)));
  } else {
    return static_cast<Float>(value);
  }
}

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// Far enough from underflow that their rounding errors are normal too.
HOST_DEVICE inline bool are_normal(double a, double b) {
  return lesser(fabs(a), fabs(b)) > 0x1p-900;
}

// An exact number, rounded to float64.
struct Nearest {
  double value;  // NaN if that could not be decided
  double doubt;  // zero only if the value is the number itself

  // The remainder of a rounded quotient is a double, unless it underflows.
  HOST_DEVICE static Nearest to_quotient(double sum, double weight) {
    const double quotient = sum / weight;
    const double otherwise = sum == 0 && weight != 0 ? 0 : kNotANumber;
    return {are_normal(sum, quotient) ? quotient : otherwise, fabs(fma(-quotient, weight, sum))};
  }

  // Returns false if the result needs the long way. `result` is then anything.
  template <class T>
  [[nodiscard]] HOST_DEVICE bool narrow(T& result) const {
    if constexpr (kIsFloat<T>) {
      // A second rounding errs only from halfway between two narrower floats, which takes few bits.
      constexpr uint64_t kBitsPastHalfway = (uint64_t{1} << 28) - 1;
      const bool is_past_halfway = (bit_cast<uint64_t>(value) & kBitsPastHalfway) != 0;
      result = narrowed<T>(value);
      return is_finite(value) && (sizeof(T) == 8 || doubt == 0 || is_past_halfway);
    } else if constexpr (std::is_integral_v<T>) {
      const bool fits = value >= static_cast<double>(std::numeric_limits<T>::min()) &&
                        value < static_cast<double>(std::numeric_limits<T>::max());
      result = static_cast<T>(fits ? value : 0);
      return doubt == 0 && static_cast<double>(result) == value;
    } else {
      return false;
    }
  }
};

// A number within twice `lost` of high + low. An overflow leaves a NaN, which decides nothing.
struct Estimate {
  double high = 0;
  double low = 0;
  double lost = 0;

  HOST_DEVICE void add(double value) {
    const DoubleDouble first = two_sum(high, value);
    const DoubleDouble second = two_sum(low, first.low);
    high = first.high;
    low = second.high;
    lost += fabs(second.low);
  }

  HOST_DEVICE void add(const Expansion& sum) {
    add(sum.high);
    add(sum.low);
  }

  // Returns false for a total that reaches too near the ends of float64's range.
  [[nodiscard]] HOST_DEVICE bool add(const exact::Total& total) {
    const auto [origin, num_limbs] = total.window;
    if (origin < -900 || origin + num_limbs * exact::kDigitBits > 900) return false;
    double unit = power_of_two(origin);
    for (int i = 0; i < num_limbs; ++i, unit *= 1 << exact::kDigitBits) {
      add(static_cast<double>(total.limbs[i] & exact::kDigitMask) * unit);
      add(static_cast<double>(total.limbs[i] & ~int64_t{exact::kDigitMask}) * unit);
    }
    return true;
  }

  [[nodiscard]] HOST_DEVICE Nearest nearest() const {
    const DoubleDouble sum = two_sum(high, low);
    if (lost == 0) return {sum.high, fabs(sum.low)};
    return {if_sure(sum.high, sum.low, 4 * lost + 0x1p-50 * fabs(sum.low)), lost};
  }

  // The quotient's correction passes through three roundings, and its divisor is off by a rounding
  // and by what the weight lost.
  [[nodiscard]] HOST_DEVICE Nearest over(const Estimate& weight) const {
    const DoubleDouble above = two_sum(high, low);
    const DoubleDouble below = two_sum(weight.high, weight.low);
    const double inexact = fabs(above.low) + fabs(below.low) + lost + weight.lost;
    if (inexact == 0) return Nearest::to_quotient(above.high, below.high);
    const double quotient = above.high / below.high;
    const double remainder = fma(-quotient, below.high, above.high);
    const double excess = quotient * below.low;
    const double margin = 0x1p-100 * fabs(above.high) + 4 * (lost + fabs(quotient) * weight.lost);
    const double value = if_sure(quotient, ((remainder + above.low) - excess) / below.high,
                                 margin / fabs(below.high));
    return {are_normal(above.high, quotient) ? value : kNotANumber, inexact};
  }

 private:
  // Rounding is monotone, so whatever lies between two numbers that round alike does so too.
  HOST_DEVICE static double if_sure(double leading, double rest, double margin) {
    const double least = leading + (rest - margin);
    return least == leading + (rest + margin) ? least : kNotANumber;
  }
};

}  // namespace warptally::kernels
