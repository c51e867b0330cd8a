// For seeding in rounds: which trials lie too near a better one to be worth a centre of their own.
#pragma once

#include "kernels/atomics.hpp"
#include "kernels/distance.hpp"

namespace warptally::kernels {

struct FindCrowdedTrials {
  static constexpr int kRivalsPerItem = 8;

  Matrix trials;  // dense float64, the best first
  double scale;
  const double* radii;   // squared and scaled
  uint32_t* is_crowded;  // zero at first

  [[nodiscard]] int64_t size() const { return trials.num_rows * items_per_trial(); }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return trials.num_columns; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t trial = item / items_per_trial();
    const int64_t first = item % items_per_trial() * kRivalsPerItem;
    for (int64_t rival = first; rival < lesser(first + kRivalsPerItem, trial); ++rival) {
      const auto* place = reinterpret_cast<const double*>(trials.address(rival, 0));
      if (estimate_together(team, {&trials, trial}, place, scale) >= radii[trial]) continue;
      if (team.rank() == 0) atomic_set_bits(is_crowded[trial], 1U);
      return;
    }
  }

 private:
  [[nodiscard]] HOST_DEVICE int64_t items_per_trial() const {
    return ceil_div(trials.num_rows, kRivalsPerItem);
  }
};

}  // namespace warptally::kernels
