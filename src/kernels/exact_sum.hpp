// Sums of any values at all, for whatever the fast paths cannot hold.
#pragma once

#include <cmath>
#include <warptally/exact/accumulator.hpp>
#include <warptally/exact/specials.hpp>

#include "kernels/atomics.hpp"

namespace warptally::kernels {

using exact::kMetNaN;
using exact::specials_of;

HOST_DEVICE inline bool is_finite(double value) { return fabs(value) < kInfinity; }

// One thread's sum.
template <int kFactors>
struct ExactSum {
  exact::Accumulator<kFactors> finite;
  uint32_t specials = 0;

  template <int kDigits>
  HOST_DEVICE OUT_OF_LINE void add(const exact::Term<kDigits>& term) {
    finite.add(term);
  }
  HOST_DEVICE void add(double finite_value) { add(exact::to_term(finite_value)); }
  HOST_DEVICE void add(const exact::Total& total) {
    for (int i = 0; i < total.num_limbs(); ++i) {
      if (total.limbs[i] != 0) add(total.limb(i));
    }
  }
  HOST_DEVICE void clear() {
    finite.clear();
    specials = 0;
  }
  HOST_DEVICE void note(uint32_t met) { specials |= met; }
};

// Adds to a total that other threads add to as well. Its window must hold every nonzero piece.
template <int kDigits>
HOST_DEVICE void add_atomically(int64_t* limbs, int origin, const exact::Term<kDigits>& term) {
  const auto pieces = cut(term, origin);
  UNROLL
  for (int i = 0; i <= kDigits; ++i) {
    if (pieces.values[i] != 0) atomic_add(limbs[pieces.first_limb + i], int64_t{pieces.values[i]});
  }
}

}  // namespace warptally::kernels
