// Totals that many threads add into: 64-bit limbs that never carry.
//
// Adding a term adds its pieces to limbs, and merging two totals adds limb to limb. Both are plain
// integer additions, so their order cannot matter, and a term that is added and later subtracted
// leaves no trace.
#pragma once

#include <warptally/exact/term.hpp>

namespace warptally::exact {

// A piece is under 2^28, so a limb holds this many terms. Terms that were subtracted again do not
// count, even if the limb wrapped in between.
constexpr int64_t kMaxTermsPerTotal = int64_t{1} << (63 - kDigitBits);

// The span of bits that a total covers: limb i is worth 2^(origin + 28 i).
struct Window {
  int origin = 0;
  int num_limbs = 1;
};

// Bounds on the terms that a total will receive, from which its window follows.
struct TermRange {
  int lowest_exponent;
  int highest_exponent;
  int num_digits;

  // For values that are zero, or from `smallest` to `largest` in magnitude.
  template <class Float>
  WARPTALLY_HOST_DEVICE static TermRange of(Float smallest, Float largest) {
    return {to_term(smallest).exponent, to_term(largest).exponent, kDigitsOf<Float>};
  }

  WARPTALLY_HOST_DEVICE TermRange operator*(const TermRange& other) const {
    return {lowest_exponent + other.lowest_exponent, highest_exponent + other.highest_exponent,
            num_digits + other.num_digits};
  }

  [[nodiscard]] WARPTALLY_HOST_DEVICE Window window() const {
    return {lowest_exponent, (highest_exponent - lowest_exponent) / kDigitBits + num_digits + 1};
  }
};

// A view of one total, for reading it.
struct Total {
  const int64_t* limbs;
  Window window;

  [[nodiscard]] WARPTALLY_HOST_DEVICE int num_limbs() const { return window.num_limbs; }
  [[nodiscard]] WARPTALLY_HOST_DEVICE Term<3> limb(int index) const {
    return to_term(limbs[index], window.origin + index * kDigitBits);
  }

  // Without the zeros at either end. No load waits for another, as it would in a search.
  [[nodiscard]] WARPTALLY_HOST_DEVICE Total trimmed() const {
    int begin = window.num_limbs;
    int end = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 16
#endif
    for (int i = 0; i < window.num_limbs; ++i) {
      begin = limbs[i] != 0 ? lesser(begin, i) : begin;
      end = limbs[i] != 0 ? i + 1 : end;
    }
    return end == 0 ? Total{limbs, {0, 0}}
                    : Total{limbs + begin, {window.origin + begin * kDigitBits, end - begin}};
  }

  // Its limbs need not be zero: terms that were added with a carry may be taken out without one.
  [[nodiscard]] WARPTALLY_HOST_DEVICE bool is_zero() const {
    __int128_t carry = 0;
    for (int i = 0; i < window.num_limbs; ++i) {
      carry += limbs[i];
      if ((carry & kDigitMask) != 0) return false;
      carry >>= kDigitBits;
    }
    return carry == 0;
  }
};

}  // namespace warptally::exact
