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

// A finite float as +-magnitude * 2^exponent.
template <class Float>
struct Unpacked {
  using F = Format<Float>;
  using Bits = typename F::Bits;

  Bits magnitude;
  int exponent;
  bool negative;

  // Reads only the value's bits, so flush-to-zero has no effect. Infinity and NaN get an exponent
  // above any finite value's.
  WARPTALLY_HOST_DEVICE explicit Unpacked(Float value) {
    constexpr auto kSignBit = static_cast<Bits>(F::kSignBit);
    constexpr auto kHiddenBit = static_cast<Bits>(Bits{1} << F::kFractionBits);
    const auto bits = bit_cast<Bits>(value);
    const Bits biased = (bits & (kSignBit - 1)) >> F::kFractionBits;
    magnitude = (bits & (kHiddenBit - 1)) | (biased != 0 ? kHiddenBit : 0);
    exponent = static_cast<int>(greater<Bits>(biased, 1)) - F::kMaxExponent - F::kFractionBits;
    negative = bits >= kSignBit;
  }

  [[nodiscard]] WARPTALLY_HOST_DEVICE int64_t significand() const {
    return negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
  }
};

template <class Float>
constexpr int kDigitsOf = Format<Float>::kFractionBits / kDigitBits + 1;

// Requires a finite value.
template <class Float>
WARPTALLY_HOST_DEVICE Term<kDigitsOf<Float>> to_term(Float value) {
  const Unpacked<Float> number(value);
  return make_term<kDigitsOf<Float>>(number.magnitude, number.exponent, number.negative);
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

// What a term adds to a few limbs in a row. Each piece is under 2^28 in magnitude.
template <int kCount>
struct Pieces {
  int first_limb;
  int32_t values[kCount];

  WARPTALLY_HOST_DEVICE Pieces operator-() const {
    Pieces negated = *this;
    WARPTALLY_UNROLL
    for (int32_t& value : negated.values) value = -value;
    return negated;
  }
};

// Cuts `term` along limbs of which the i-th is worth 2^(origin + 28 i). Requires
// term.exponent >= origin, unless the term is zero.
template <int kDigits>
WARPTALLY_HOST_DEVICE Pieces<kDigits + 1> cut(const Term<kDigits>& term, int origin) {
  const auto offset = static_cast<uint32_t>(greater(term.exponent - origin, 0));
  const uint32_t shift = offset % kDigitBits;
  const int32_t sign = term.negative ? -1 : 1;
  Pieces<kDigits + 1> pieces{static_cast<int>(offset / kDigitBits), {}};
  uint32_t spilled = 0;
  WARPTALLY_UNROLL
  for (int i = 0; i < kDigits; ++i) {
    pieces.values[i] =
        sign * static_cast<int32_t>(((term.digits[i] << shift) & kDigitMask) | spilled);
    spilled = term.digits[i] >> (kDigitBits - shift);
  }
  pieces.values[kDigits] = sign * static_cast<int32_t>(spilled);
  return pieces;
}

}  // namespace warptally::exact
