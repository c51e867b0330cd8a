// Chooses where addends are split, and proves the split sums exact.
#pragma once

#include "cpu/total_kernels.hpp"

namespace warptally::cpu {

// For sums of up to a sheet. With no value above 2^(top + 1), any sum of them stays within a
// quarter of 2^(top + 13), so the biased sum keeps that exponent and counts whole units exactly.
// Each rest is at most half a unit, so their sum is at most 2^(top - 30). It is a multiple of the
// least value's last bit, and so is exact too if that is at least 2^(top - 83).
class Split {
 public:
  explicit Split(const kernels::Addends& addends)
      : significant_bits_(std::min(addends.bits.significant, 53)) {}

  [[nodiscard]] double bias() const { return 1.5 * kernels::power_of_two(top_ + kHeadroom); }

  // With some slack, so that it suits the next sheet too.
  [[nodiscard]] Split above(const Exponents& found) const {
    Split moved = *this;
    moved.top_ = found.highest + 2;
    return moved;
  }

  [[nodiscard]] bool is_too_high() const { return top_ > kHighestTop; }

  [[nodiscard]] bool suits(const Exponents& found) const {
    return found.highest <= top_ && !is_too_high() &&
           found.lowest + 1 - significant_bits_ >= top_ + kHeadroom + kSheetBits - 106;
  }

  // Calls found = split(bias), and again if a better bias would make it exact. Returns whether one
  // did.
  template <class SplitAt>
  bool try_exactly(Exponents& found, SplitAt split) {
    found = split(bias());
    if (suits(found)) return true;
    if (!above(found).suits(found)) return false;
    *this = above(found);
    found = split(bias());
    return true;
  }

  // The same for products. Their errors lie 53 bits lower, so the same split suits them, unless
  // they underflow.
  template <class SplitAt>
  bool try_products(SplitAt split) {
    Exponents found{};
    return try_exactly(found, split) && found.lowest >= -900;
  }

 private:
  static constexpr int kHeadroom = kSheetBits + 3;
  static constexpr int kHighestTop = 1000;

  int significant_bits_;
  int top_ = 4;
};

}  // namespace warptally::cpu
