// One thread's exact sum, over the whole range of float64 products.
#pragma once

#include <warptally/exact/rounding.hpp>
#include <warptally/exact/total.hpp>

namespace warptally::exact {

// Sums terms that are products of up to kFactors float64 values. It touches only the limbs that
// its terms reach, so ordinary numbers cost a few limbs, and none needs clearing beforehand.
template <int kFactors>
class Accumulator {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that would let `{}` clear every limb.
  WARPTALLY_HOST_DEVICE Accumulator() {}

  WARPTALLY_HOST_DEVICE void clear() { begin_ = end_ = 0; }

  template <int kDigits>
  WARPTALLY_HOST_DEVICE void add(const Term<kDigits>& term) {
    const Pieces<kDigits + 1> pieces = cut(term, kOrigin);
    WARPTALLY_UNROLL
    for (int i = 0; i <= kDigits; ++i) add_piece(pieces.first_limb + i, pieces.values[i]);
  }

  // Like a Total, an accumulator can be read limb by limb. These two take either.
  template <class Limbs, class = decltype(&Limbs::num_limbs)>
  WARPTALLY_HOST_DEVICE void add(const Limbs& total) {
    for (int i = 0; i < total.num_limbs(); ++i) add(total.limb(i));
  }

  template <class Limbs, int kDigits>
  WARPTALLY_HOST_DEVICE void add_product(const Limbs& total, const Term<kDigits>& factor) {
    for (int i = 0; i < total.num_limbs(); ++i) add(total.limb(i) * factor);
  }

  [[nodiscard]] WARPTALLY_HOST_DEVICE int num_limbs() const { return end_ - begin_; }
  // Its exponent is a multiple of 28.
  [[nodiscard]] WARPTALLY_HOST_DEVICE Term<3> limb(int index) const {
    return to_term(int64_t{limbs_[begin_ + index]}, kOrigin + (begin_ + index) * kDigitBits);
  }

  // -1, 0 or 1.
  [[nodiscard]] WARPTALLY_HOST_DEVICE int sign() const {
    int32_t carry = 0;
    uint32_t any_digit = 0;
    for (int i = begin_; i < end_; ++i) any_digit |= take_digit(limbs_[i], carry);
    if (carry < 0) return -1;
    return carry > 0 || any_digit != 0 ? 1 : 0;
  }

  // Calls visit(digit, exponent) for each digit of the magnitude that is not zero, from the lowest.
  // Returns sign().
  template <class Visit>
  WARPTALLY_HOST_DEVICE int for_each_digit(Visit visit) const {
    const int direction = sign();
    int32_t carry = 0;
    for (int i = begin_; i <= end_; ++i) {
      const uint32_t digit = take_digit(i < end_ ? direction * limbs_[i] : 0, carry);
      if (digit != 0) visit(digit, kOrigin + i * kDigitBits);
    }
    return direction;
  }

  // The exponent of the lowest set bit. Requires a sum that is not zero.
  [[nodiscard]] WARPTALLY_HOST_DEVICE int lowest_exponent() const {
    int lowest = kOrigin + kNumLimbs * kDigitBits;
    for_each_digit([&](uint32_t digit, int exponent) {
      lowest = lesser(lowest, exponent + trailing_zeros(digit));
    });
    return lowest;
  }

  // The leading 64 bits. Unless the sum is zero, the top bit of the significand is set.
  [[nodiscard]] WARPTALLY_HOST_DEVICE Unrounded value() const {
    Unrounded result;
    const int direction = for_each_digit([&](uint32_t digit, int digit_exponent) {
      const int width = bit_width(digit);
      const int exponent = digit_exponent + width - 64;
      if (result.significand != 0) {
        const int shift = exponent - result.exponent;
        result.inexact |= shift >= 64 || (result.significand << (64 - shift)) != 0;
        result.significand = shift >= 64 ? 0 : result.significand >> shift;
      }
      result.significand |= uint64_t{digit} << (64 - width);
      result.exponent = exponent;
    });
    result.negative = direction < 0;
    return result;
  }

 private:
  // A float64's bits lie from 2^-1074 to 2^1023. Division needs a few more below, and sums of
  // 64-bit multiples up to 128 more above.
  static constexpr int kOrigin = -39 * kDigitBits * kFactors;
  static constexpr int kNumLimbs = (1024 * kFactors + 128 - kOrigin) / kDigitBits + 2;
  // Limbs stay below this in magnitude, so that adding a piece or a carry cannot overflow.
  static constexpr int32_t kLimbBound = int32_t{1} << 30;

  // One step of carrying from the lowest limb up: returns a digit from 0 to 2^28 - 1.
  WARPTALLY_HOST_DEVICE static uint32_t take_digit(int32_t limb, int32_t& carry) {
    const int32_t sum = limb + carry;
    carry = sum >> kDigitBits;
    return static_cast<uint32_t>(sum) & kDigitMask;
  }

  WARPTALLY_HOST_DEVICE void add_piece(int index, int32_t piece) {
    for (; piece != 0; ++index) {
      if (begin_ == end_) begin_ = end_ = index;
      while (begin_ > index) limbs_[--begin_] = 0;
      while (end_ <= index) limbs_[end_++] = 0;
      const int32_t sum = limbs_[index] + piece;
      piece = 0;
      const bool carries = sum <= -kLimbBound || sum >= kLimbBound;
      limbs_[index] = carries ? static_cast<int32_t>(take_digit(sum, piece)) : sum;
    }
  }

  // Limb i is worth 2^(kOrigin + 28 i). Those outside [begin_, end_) are unset, and count as zero.
  int32_t limbs_[kNumLimbs];
  int begin_ = 0;
  int end_ = 0;
};

}  // namespace warptally::exact
