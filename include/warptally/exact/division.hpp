// The quotient of two exact totals, ready for its one rounding.
#pragma once

#include <cmath>
#include <warptally/exact/accumulator.hpp>

namespace warptally::exact {

namespace detail {

// Both ways find the whole number q = floor(|N / D| / 2^unit), for a unit that gives q 56 or 57
// bits. Floating point only proposes q: the remainder N - q D 2^unit is exact, and has the last
// word.

// The total in units of its first limb, if that is under 2^126.
WARPTALLY_HOST_DEVICE inline bool fits_128_bits(const Total& total, __int128_t& value) {
  constexpr __int128_t kRoom = __int128_t{1} << (125 - kDigitBits);
  value = 0;
  for (int i = total.window.num_limbs - 1; i >= 0; --i) {
    if (value >= kRoom || value <= -kRoom) return false;
    value = value * (1 << kDigitBits) + total.limbs[i];
  }
  return true;
}

constexpr int64_t kShortDivisorBound = int64_t{1} << 55;

// The usual mean, in registers. Requires 0 < divisor < 2^55.
WARPTALLY_HOST_DEVICE inline Unrounded divide_short(__int128_t dividend, int64_t divisor,
                                                    int exponent) {
  if (dividend == 0) return {};
  const auto magnitude = static_cast<__uint128_t>(dividend < 0 ? -dividend : dividend);
  const auto high = static_cast<uint64_t>(magnitude >> 64);
  const int width = high != 0 ? 64 + bit_width(high) : bit_width(static_cast<uint64_t>(magnitude));
  const int unit = width - bit_width(divisor) - 56;
  const __uint128_t scaled = unit < 0 ? magnitude << -unit : magnitude >> unit;
  const bool dropped_bits = unit > 0 && scaled << unit != magnitude;

  const auto low = static_cast<uint64_t>(scaled);
  const double nearly =
      static_cast<double>(static_cast<uint64_t>(scaled >> 64)) * 0x1p64 + static_cast<double>(low);
  // The estimate is within 100 of q, so this is below q, and the remainder fits 63 bits.
  const uint64_t short_of = static_cast<uint64_t>(nearly / static_cast<double>(divisor)) - 128;
  const uint64_t remainder = low - short_of * divisor;
  return {short_of + remainder / divisor, exponent + unit, dropped_bits || remainder % divisor != 0,
          dividend < 0};
}

WARPTALLY_HOST_DEVICE inline Unrounded divide_long(const Total& numerator,
                                                   const Total& denominator) {
  Accumulator<2> remainder;
  remainder.add(denominator);
  const Unrounded divisor = remainder.value();
  remainder.clear();
  remainder.add(numerator);
  const Unrounded dividend = remainder.value();
  if (dividend.is_zero()) return {};

  // Both significands are from 2^63 to 2^64, so the quotient is within a factor 2 of 2^exponent.
  const int exponent = dividend.exponent - divisor.exponent;
  const bool negative = dividend.negative != divisor.negative;
  using Widest = Format<double>;
  if (exponent > Widest::kMaxExponent + 1) return {1, exponent - 1, false, negative};  // overflows
  const int unit = greater(exponent - 56, Widest::kMinExponent - Widest::kFractionBits - 2);

  // Each estimate has a relative error under 2^-51. So the first leaves at most 65 units, and the
  // second, rounded to nearest, leaves less than one.
  int64_t quotient = 0;
  Unrounded rest = dividend;
  for (int round = 0; round < 2 && !rest.is_zero(); ++round) {
    const double ratio =
        static_cast<double>(rest.significand) / static_cast<double>(divisor.significand);
    const int64_t units = llround(ldexp(ratio, rest.exponent - divisor.exponent - unit));
    const int64_t step = rest.negative != divisor.negative ? -units : units;
    remainder.add_product(denominator, to_term(-step, unit));
    quotient += step;
    rest = remainder.value();
  }
  const bool overshot = !rest.is_zero() && rest.negative != dividend.negative;
  const int64_t magnitude = (negative ? -quotient : quotient) - (overshot ? 1 : 0);
  return {static_cast<uint64_t>(magnitude), unit, !rest.is_zero(), negative};
}

}  // namespace detail

// The numerator may total products of two float64 values, and the denominator single ones.
// Requires a denominator that is not zero.
WARPTALLY_HOST_DEVICE inline Unrounded divide(const Total& numerator, const Total& denominator) {
  __int128_t above = 0;
  __int128_t below = 0;
  if (detail::fits_128_bits(denominator, below) && below > 0 &&
      below < detail::kShortDivisorBound && detail::fits_128_bits(numerator, above)) {
    return detail::divide_short(above, static_cast<int64_t>(below),
                                numerator.window.origin - denominator.window.origin);
  }
  return detail::divide_long(numerator, denominator);
}

}  // namespace warptally::exact
