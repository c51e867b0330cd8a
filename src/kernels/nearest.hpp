// The truly nearest centre, for the rows that the filter leaves in doubt.
#pragma once

#include "kernels/distance.hpp"
#include "kernels/filter.hpp"

namespace warptally::kernels {

// Centres to consider, in rising order: those listed, or all of them if the list is null.
struct Candidates {
  const uint16_t* list;
  int32_t count;

  HOST_DEVICE int32_t operator[](int64_t i) const {
    return list != nullptr ? list[i] : static_cast<int32_t>(i);
  }
};

// Calls visit(center) on the whole team for each candidate that passes, in order. The team shares
// the testing. Repeated centres never pass.
template <class Team, class Test, class Visit>
HOST_DEVICE void for_each_passing(Team team, Candidates candidates, const Centers& centers,
                                  Test passes, Visit visit) {
  for (int64_t first = 0; first < candidates.count; first += Team::kSize) {
    const int64_t mine = first + team.rank();
    const bool vote = mine < candidates.count && passes(centers[candidates[mine]]) &&
                      centers.is_repeat[candidates[mine]] == 0;
    for_each_bit(team.ballot(vote), [&](int rank) { visit(candidates[first + rank]); });
  }
}

template <class Team, class Point>
HOST_DEVICE double least_estimate(Team team, const Point& point, Candidates candidates,
                                  const Centers& centers) {
  double least = kInfinity;
  for (int64_t i = team.rank(); i < candidates.count; i += Team::kSize) {
    least = lesser(least, estimate_distance(point, centers[candidates[i]]));
  }
  return team.min(least);
}

// The lowest index wins a tie. Requires that `candidates` holds every nearest centre.
template <int kColumns, class Team>
HOST_DEVICE int32_t nearest_center(Team team, MatrixRow row, Candidates candidates,
                                   const Centers& centers) {
  const auto point = preload<kColumns>(row);
  const double limit =
      surely_farther_above(least_estimate(team, point, candidates, centers), point.size());
  int32_t best = kNoLabel;
  for_each_passing(
      team, candidates, centers,
      [&](const double* center) { return estimate_distance(point, center) <= limit; },
      [&](int32_t rival) {
        if (best == kNoLabel || compare_distances(row, centers[rival], row, centers[best]) < 0) {
          best = rival;
        }
      });
  return best;
}

}  // namespace warptally::kernels
