// The quotient of two exact totals, ready for its one rounding.
//
// Both ways find the whole number q = floor(|N / D| / 2^unit), for a unit that gives q 56 or 57
// bits. Floating point only proposes q: the remainder N - q D 2^unit is exact, and has the last
// word.
#pragma once

#include <cmath>
#include <warptally/exact/accumulator.hpp>
#include <warptally/exact/short_total.hpp>

namespace warptally::exact {

// The usual mean, in registers. Returns false unless the divisor is positive, with at most 55
// significant bits.
WARPTALLY_HOST_DEVICE inline bool divide_short(const ShortTotal& dividend, const ShortTotal& by,
                                               Unrounded& quotient) {
  if (by.value <= 0) return false;
  const int spare_bits = greater(by.width() - 55, 0);
  const auto divisor = static_cast<uint64_t>(by.value >> spare_bits);
  if (static_cast<__int128_t>(divisor) << spare_bits != by.value) return false;
  quotient = {};
  if (dividend.value == 0) return true;

  const __uint128_t magnitude = dividend.magnitude();
  const int unit = dividend.width() - bit_width(divisor) - 56;
  const __uint128_t scaled = unit < 0 ? magnitude << -unit : magnitude >> unit;
  const bool dropped_bits = unit > 0 && scaled << unit != magnitude;
  const auto low = static_cast<uint64_t>(scaled);
  const double nearly =
      static_cast<double>(static_cast<uint64_t>(scaled >> 64)) * 0x1p64 + static_cast<double>(low);
  // The estimate is within 100 of q, so this is below q, and the remainder fits 63 bits.
  const uint64_t short_of = static_cast<uint64_t>(nearly / static_cast<double>(divisor)) - 128;
  const uint64_t remainder = low - short_of * divisor;
  quotient = {short_of + remainder / divisor, dividend.exponent - by.exponent - spare_bits + unit,
              dropped_bits || remainder % divisor != 0, dividend.value < 0};
  return true;
}

// a / b in units of 2^unit, with a relative error under 2^-51 before it is rounded to a whole
// number.
WARPTALLY_HOST_DEVICE inline int64_t estimate_quotient(const Unrounded& a, const Unrounded& b,
                                                       int unit) {
  const double ratio = static_cast<double>(a.significand) / static_cast<double>(b.significand);
  const int64_t units = llround(ldexp(ratio, a.exponent - b.exponent - unit));
  return a.negative != b.negative ? -units : units;
}

// Any quotient. `remainder` starts as the numerator, and is used up. The denominator is a Total or
// an Accumulator<1> that is not zero, and `divisor` is an Accumulator's value() of it.
template <class Limbs>
WARPTALLY_HOST_DEVICE Unrounded divide_long(Accumulator<2>& remainder, const Limbs& denominator,
                                            const Unrounded& divisor) {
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
    const int64_t step = estimate_quotient(rest, divisor, unit);
    remainder.add_product(denominator, to_term(-step, unit));
    quotient += step;
    rest = remainder.value();
  }
  const bool overshot = !rest.is_zero() && rest.negative != dividend.negative;
  const int64_t magnitude = (negative ? -quotient : quotient) - (overshot ? 1 : 0);
  return {static_cast<uint64_t>(magnitude), unit, !rest.is_zero(), negative};
}

// The numerator may total products of two float64 values, and the denominator single ones.
// Requires a denominator that is not zero.
WARPTALLY_HOST_DEVICE inline Unrounded divide(const Total& numerator, const Total& denominator) {
  ShortTotal above;
  ShortTotal below;
  Unrounded quotient;
  if (shorten(denominator, below) && shorten(numerator, above) &&
      divide_short(above, below, quotient)) {
    return quotient;
  }
  Accumulator<2> sum;
  sum.add(denominator);
  const Unrounded divisor = sum.value();
  sum.clear();
  sum.add(numerator);
  return divide_long(sum, denominator, divisor);
}

// The quotient rounded to a whole number, or one of at least 2^65 if it is that large. Uses up the
// numerator.
WARPTALLY_HOST_DEVICE inline Unrounded divide_to_whole(Accumulator<2>& numerator,
                                                       const Accumulator<1>& denominator) {
  const Unrounded dividend = numerator.value();
  const Unrounded divisor = denominator.value();
  if (dividend.is_zero()) return {};
  if (dividend.exponent - divisor.exponent > 66)
    return {1, 66, false, dividend.negative != divisor.negative};
  // One division has too few bits. So take off a near multiple of 2^16, which is even and so leaves
  // ties as they were, and round what is left.
  const int64_t coarse = estimate_quotient(dividend, divisor, 16);
  numerator.add_product(denominator, to_term(-coarse, 16));
  const Unrounded rest = divide_long(numerator, denominator, divisor);
  const auto fine = static_cast<int64_t>(rest.is_zero() ? 0 : rest.in_units_of(0));
  return ShortTotal{static_cast<__int128_t>(coarse) * (1 << 16) + (rest.negative ? -fine : fine), 0}
      .unrounded();
}

}  // namespace warptally::exact
