// Limbs in shared memory, which adds only 32 bits natively. So a limb there is one signed word, and
// the thread that overflows it carries into its next piece.
#pragma once

#include <warptally/exact/term.hpp>

namespace warptally::exact {

// Adds pieces[t][i] to *word_at(t, i), for several totals side by side, so that none waits for
// another's carry. Requires pieces of at most 2^30 in magnitude.
//
// A last piece is small, so its word seldom overflows. When it does, carry_out(t, amount) must add
// that amount to the same limb somewhere else.
template <int kTotals, int kCount, class WordAt, class CarryOut>
__device__ void add_to_words(const int32_t (&pieces)[kTotals][kCount], WordAt word_at,
                             CarryOut carry_out) {
  int32_t added[kTotals];
  int32_t overflowed[kTotals] = {};  // negative if so
  int32_t any_overflowed = 0;
  WARPTALLY_UNROLL
  for (int i = 0; i < kCount; ++i) {
    int32_t before[kTotals];
    WARPTALLY_UNROLL
    for (int t = 0; t < kTotals; ++t) {
      constexpr int32_t kCarry = 1 << (32 - kDigitBits);
      added[t] = pieces[t][i] + (i == 0 || overflowed[t] >= 0 ? 0
                                 : added[t] < 0               ? -kCarry
                                                              : kCarry);
      before[t] = atomicAdd(word_at(t, i), added[t]);
    }
    WARPTALLY_UNROLL
    for (int t = 0; t < kTotals; ++t) {
      const auto after = static_cast<int32_t>(static_cast<uint32_t>(before[t]) + added[t]);
      overflowed[t] = (before[t] ^ after) & (added[t] ^ after);
      if (i == kCount - 1) any_overflowed |= overflowed[t];
    }
  }
  if (any_overflowed >= 0) return;
  WARPTALLY_UNROLL
  for (int t = 0; t < kTotals; ++t) {
    constexpr int64_t kCarry = int64_t{1} << 32;
    if (overflowed[t] < 0) carry_out(t, added[t] < 0 ? -kCarry : kCarry);
  }
}

}  // namespace warptally::exact
