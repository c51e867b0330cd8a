// Fills in a Centers from its values.
#pragma once

#include "kernels/atomics.hpp"
#include "kernels/filter.hpp"
#include "kernels/shard.hpp"

namespace warptally::kernels {

// One item for each coordinate, with those of the centres that pad the filter's view.
struct SetCenters {
  const double* values;
  Centers centers;
  Frame frame;

  [[nodiscard]] int64_t size() const { return padded_count(centers.count) * centers.num_columns; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 4; }

  HOST_DEVICE void operator()(int64_t item) const {
    const int64_t center = item / centers.num_columns;
    const int64_t column = item % centers.num_columns;
    if (center >= centers.count) return centers.hide(center, column);
    if (centers.coding.is_symbolic())
      return centers.set_word(center, column, static_cast<uint32_t>(values[item]));
    centers.set(center, column, values[item], frame);
  }
};

// Puts the centres in a hash set. Of two equal ones that meet there, the later is a repeat.
struct MarkRepeats {
  Centers centers;
  int32_t* slots;  // -1 at first; more than there are centres
  uint64_t slot_mask;

  [[nodiscard]] int64_t size() const { return centers.count; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 10 + centers.num_columns; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const auto center = static_cast<int32_t>(item);
    for (uint64_t slot = hash_point(StoredPoint{centers[center], centers.num_columns}, team);;
         ++slot) {
      int32_t& place = slots[slot & slot_mask];
      int32_t holder = -1;
      if (team.rank() == 0) atomic_replace(place, holder, center);
      holder = team.from(0, holder);
      if (holder < 0) return;
      if (!are_equal(team, center, holder)) continue;
      if (team.rank() != 0) return;
      while (center < holder && !atomic_replace(place, holder, center)) {
      }
      return mark(greater(center, holder));
    }
  }

 private:
  template <class Team>
  [[nodiscard]] HOST_DEVICE bool are_equal(Team team, int32_t a, int32_t b) const {
    bool differs = false;
    for (int64_t i = team.rank(); i < centers.num_columns && !differs; i += Team::kSize)
      differs = centers[a][i] != centers[b][i];
    return team.ballot(differs) == 0;
  }

  HOST_DEVICE void mark(int32_t center) const {
    centers.is_repeat[center] = 1;
    for (int64_t column = 0; column < centers.num_columns; ++column) centers.hide(center, column);
  }
};

}  // namespace warptally::kernels
