// A finite number, or a product of a few, as integer digits and an exponent.
#pragma once

#include <warptally/exact/floats.hpp>

namespace warptally::exact {

// 28 bits rather than 32: a float64 still takes two digits, a column of digit products fits 64
// bits, and a 64-bit limb takes 2^35 digits with no carry.
constexpr int kDigitBits = 28;
constexpr uint32_t kDigitMask = (uint32_t{1} << kDigitBits) - 1;

// The value is +-sum(digits[i] * 2^(28 i)) * 2^exponent.
template <int kDigits>
struct Term {
  uint32_t digits[kDigits];
  int exponent;
  bool negative;
};

// Requires magnitude < 2^(28 kDigits).
template <int kDigits>
WARPTALLY_HOST_DEVICE Term<kDigits> make_term(uint64_t magnitude, int exponent, bool negative) {
  Term<kDigits> term{{}, exponent, negative};
  WARPTALLY_UNROLL
  for (int i = 0; i < kDigits; ++i) {
    term.digits[i] = static_cast<uint32_t>(magnitude >> (i * kDigitBits)) & kDigitMask;
  }
  return term;
}

// Requires a finite value. Reads only its bits, so flush-to-zero has no effect.
WARPTALLY_HOST_DEVICE inline Term<2> to_term(double value) {
  using Double = Format<double>;
  constexpr uint64_t kHiddenBit = uint64_t{1} << Double::kFractionBits;
  const auto bits = bit_cast<uint64_t>(value);
  const int biased = static_cast<int>((bits & ~Double::kSignBit) >> Double::kFractionBits);
  const uint64_t significand = (bits & (kHiddenBit - 1)) | (biased != 0 ? kHiddenBit : 0);
  const int exponent = greater(biased, 1) - Double::kMaxExponent - Double::kFractionBits;
  return make_term<2>(significand, exponent, (bits & Double::kSignBit) != 0);
}

// value * 2^exponent
WARPTALLY_HOST_DEVICE inline Term<3> to_term(int64_t value, int exponent) {
  const auto bits = static_cast<uint64_t>(value);
  return make_term<3>(value < 0 ? 0 - bits : bits, exponent, value < 0);
}

template <int kDigits>
WARPTALLY_HOST_DEVICE Term<kDigits> operator-(Term<kDigits> term) {
  term.negative = !term.negative;
  return term;
}

template <int kDigits>
WARPTALLY_HOST_DEVICE Term<kDigits> twice(Term<kDigits> term) {
  ++term.exponent;
  return term;
}

template <int kLeft, int kRight>
WARPTALLY_HOST_DEVICE Term<kLeft + kRight> operator*(const Term<kLeft>& a, const Term<kRight>& b) {
  Term<kLeft + kRight> product{{}, a.exponent + b.exponent, a.negative != b.negative};
  uint64_t column = 0;
  WARPTALLY_UNROLL
  for (int place = 0; place < kLeft + kRight; ++place) {
    WARPTALLY_UNROLL
    for (int i = 0; i < kLeft; ++i) {
      if (place - i >= 0 && place - i < kRight) {
        column += uint64_t{a.digits[i]} * b.digits[place - i];
      }
    }
    product.digits[place] = static_cast<uint32_t>(column) & kDigitMask;
    column >>= kDigitBits;
  }
  return product;
}

// Cuts `term` along a grid of limbs in which limb i is worth 2^(origin + 28 i), and calls
// add(limb, piece) for kDigits + 1 limbs in a row, with |piece| < 2^28. Zero makes no call.
// Requires term.exponent >= origin for any other term.
template <int kDigits, class Add>
WARPTALLY_HOST_DEVICE inline void for_each_piece(const Term<kDigits>& term, int origin, Add add) {
  uint32_t any_digit = 0;
  WARPTALLY_UNROLL
  for (const uint32_t digit : term.digits) any_digit |= digit;
  if (any_digit == 0) return;

  const auto offset = static_cast<uint32_t>(term.exponent - origin);
  const auto first_limb = static_cast<int>(offset / kDigitBits);
  const uint32_t shift = offset % kDigitBits;
  const int32_t sign = term.negative ? -1 : 1;
  uint32_t spilled = 0;
  WARPTALLY_UNROLL
  for (int i = 0; i < kDigits; ++i) {
    const uint32_t piece = ((term.digits[i] << shift) & kDigitMask) | spilled;
    add(first_limb + i, sign * static_cast<int32_t>(piece));
    spilled = term.digits[i] >> (kDigitBits - shift);
  }
  add(first_limb + kDigits, sign * static_cast<int32_t>(spilled));
}

}  // namespace warptally::exact
