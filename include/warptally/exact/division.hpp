// The quotient of two exact totals, ready for its one rounding.
#pragma once

#include <cmath>
#include <warptally/exact/accumulator.hpp>

namespace warptally::exact {

// The numerator may total products of two float64 values, and the denominator single ones.
// Requires a denominator that is not zero.
//
// It finds the whole number q = floor(|N / D| / 2^unit), for a unit that gives q 56 or 57 bits.
// Floating point only proposes q: the remainder N - q D 2^unit is exact, and has the last word.
WARPTALLY_HOST_DEVICE inline Unrounded divide(const Total& numerator, const Total& denominator) {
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

}  // namespace warptally::exact
