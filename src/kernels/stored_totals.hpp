// Exact totals that last from call to call, for the accumulators, and for rows in pieces.
//
// Nearly every real total fits 128 bits. The others take full-width limbs from a pool. A set of
// totals is written once, each by one thread, and never changed: adding makes a new set.
#pragma once

#include <warptally/exact/short_total.hpp>

#include "kernels/exact_sum.hpp"

namespace warptally::kernels {

struct StoredTotal {
  __int128_t value;
  int32_t exponent;
  uint32_t specials;  // with any, the finite part no longer matters, and is zero
  int64_t wide;       // which of the pool's totals it is, from 1; or 0
};

struct StoredTotals {
  // Merging an accumulator with itself doubles it, so that must be refused at some point.
  static constexpr int kMostBits = 1100;

  StoredTotal* totals = nullptr;  // null if all are zero
  int64_t* pool = nullptr;
  // How many totals asked for limbs. Past the pool's size, the set is incomplete. Null if the pool
  // has limbs for every total.
  int64_t* num_wide = nullptr;
  int64_t pool_size = 0;
  int num_factors = 1;  // in each addend

  // From below the last bit of any addend, to far above the sum of 2^64 of them.
  [[nodiscard]] HOST_DEVICE exact::Window window() const {
    return {-39 * exact::kDigitBits * num_factors, 80 * num_factors};
  }
  [[nodiscard]] HOST_DEVICE int most_bits() const { return kMostBits * num_factors; }
  [[nodiscard]] HOST_DEVICE int64_t* limbs_of(const StoredTotal& total) const {
    return pool + (total.wide - 1) * window().num_limbs;
  }

  [[nodiscard]] HOST_DEVICE bool shorten_total(int64_t index, exact::ShortTotal& total) const {
    const StoredTotal stored = totals != nullptr ? totals[index] : StoredTotal{};
    total = {stored.value, stored.exponent};
    return stored.specials == 0 && stored.wide == 0;
  }

  template <int kFactors>
  HOST_DEVICE void add_total(int64_t index, ExactSum<kFactors>& sum) const {
    if (totals == nullptr) return;
    const StoredTotal stored = totals[index];
    sum.note(stored.specials);
    if (stored.wide != 0) {
      return sum.add(exact::Total{limbs_of(stored), window()});
    }
    const __uint128_t magnitude = exact::ShortTotal{stored.value}.magnitude();
    sum.add(exact::make_term<3>(magnitude, stored.exponent, stored.value < 0));
    sum.add(exact::make_term<3>(magnitude >> 64, stored.exponent + 64, stored.value < 0));
  }

  HOST_DEVICE void put(int64_t index, const exact::ShortTotal& total) const {
    totals[index] = {total.value, total.exponent, 0, 0};
  }

  // Returns false if the sum is too large to keep.
  template <int kFactors>
  [[nodiscard]] HOST_DEVICE bool put(int64_t index, const ExactSum<kFactors>& sum) const {
    StoredTotal stored{0, 0, sum.specials, 0};
    const exact::Unrounded leading = sum.finite.value();
    const bool has_digits = sum.specials == 0 && !leading.is_zero();
    const bool is_too_large = has_digits && leading.leading_exponent() >= most_bits();
    if (has_digits && !is_too_large) keep_digits(index, sum.finite, leading, stored);
    totals[index] = stored;
    return !is_too_large;
  }

 private:
  template <int kFactors>
  HOST_DEVICE void keep_digits(int64_t index, const exact::Accumulator<kFactors>& sum,
                               const exact::Unrounded& leading, StoredTotal& stored) const {
    const int sign = leading.negative ? -1 : 1;
    const int lowest = sum.lowest_exponent();
    if (leading.leading_exponent() - lowest < exact::ShortTotal::kRoomyBits) {
      stored.exponent = lowest;
      sum.for_each_digit([&](uint32_t digit, int exponent) {
        stored.value += sign * (exponent < lowest ? __int128_t{digit} >> (lowest - exponent)
                                                  : __int128_t{digit} << (exponent - lowest));
      });
      return;
    }
    stored.wide = 1 + (num_wide != nullptr ? atomic_add(*num_wide, int64_t{1}) : index);
    if (stored.wide > pool_size) return;
    int64_t* limbs = limbs_of(stored);
    for (int i = 0; i < window().num_limbs; ++i) limbs[i] = 0;
    sum.for_each_digit([&](uint32_t digit, int exponent) {
      limbs[(exponent - window().origin) / exact::kDigitBits] = sign * int64_t{digit};
    });
  }
};

}  // namespace warptally::kernels
