// The nearest centre by float64 estimates alone, for so few rows that a filter or a sketch would
// take longer to prepare than it saves.
#pragma once

#include "kernels/duel.hpp"
#include "kernels/members.hpp"

namespace warptally::kernels {

struct LabelDirectly : LabelledRows {
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return centers.count * (10 + centers.num_columns / 4);
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t row, Team team) const {
    int32_t nearest = 0;
    double least = kInfinity;
    double runner_up = kInfinity;
    for (int32_t center = 0; center < centers.count; ++center) {
      const double estimate = estimate_together(team, point(row), centers[center], 1);
      runner_up = lesser(runner_up, greater(estimate, least));
      nearest = estimate < least ? center : nearest;
      least = lesser(least, estimate);
    }
    const double limit = surely_farther_above(least, centers.num_columns);
    if (runner_up <= limit) nearest = nearest_within(team, row, limit);
    if (team.rank() == 0) shard.labels[row] = nearest;
  }

 private:
  template <class Team>
  [[nodiscard]] HOST_DEVICE OUT_OF_LINE int32_t nearest_within(Team team, int64_t row,
                                                               double limit) const {
    Tournament tournament(point(row), centers);
    for (int32_t center = 0; center < centers.count; ++center) {
      if (estimate_together(team, point(row), centers[center], 1) <= limit)
        tournament.enter(team, center);
    }
    return tournament.winner();
  }
};

}  // namespace warptally::kernels
