// The truly nearest of a few centres, for a long row that its sketch leaves in doubt.
#pragma once

#include "kernels/distance.hpp"
#include "kernels/sketch.hpp"

namespace warptally::kernels {

// The sign of |x - a|^2 - |x - b|^2, which is the sum of (b - a) ((x - a) + (x - b)). In that form
// a column in which the centres agree adds no error, however large the row is there.
//
// Each term is off by at most four roundings of |b - a| (|x - a| + |x - b|), and the sum adds d
// more. After an overflow, every test here fails.
template <class Team>
HOST_DEVICE int duel(Team team, MatrixRow point, const double* a, const double* b) {
  constexpr int kBatch = 4;
  const int64_t num_columns = point.size();
  double differences[kBatch] = {};
  double sizes[kBatch] = {};
  for (int64_t first = team.rank(); first < num_columns; first += kBatch * Team::kSize) {
    double x[kBatch];
    double left[kBatch];
    double right[kBatch];
    point.matrix->read_along(point.row, first, Team::kSize, x);
    read_or_zero(first, Team::kSize, num_columns, left, [&](int64_t column) { return a[column]; });
    read_or_zero(first, Team::kSize, num_columns, right, [&](int64_t column) { return b[column]; });
    for (int i = 0; i < kBatch; ++i) {
      differences[i] += (right[i] - left[i]) * ((x[i] - left[i]) + (x[i] - right[i]));
      sizes[i] += fabs(right[i] - left[i]) * (fabs(x[i] - left[i]) + fabs(x[i] - right[i]));
    }
  }
  const double difference = team.sum(sum_in_pairs(differences));
  const double size = team.sum(sum_in_pairs(sizes));
  const int sign = static_cast<int>(difference > 0) - static_cast<int>(difference < 0);
  if (fabs(difference) > size * estimate_margin(num_columns) + 0x1p-1000) return sign;

  // Whole numbers tie often, and nothing of theirs was rounded.
  bool has_fraction = false;
  for (int64_t column = team.rank(); column < num_columns; column += Team::kSize) {
    const double x = point[column];
    has_fraction |= a[column] != b[column] &&
                    (x != rint(x) || a[column] != rint(a[column]) || b[column] != rint(b[column]));
  }
  if (team.ballot(has_fraction) == 0 && size < 0x1p53) return sign;
  return compare_distances(point, a, point, b);
}

// A limit from the row's true distance to any centre, for a row that its sketch gives none.
template <class Team>
HOST_DEVICE float limit_through(Team team, const SketchStep& step, int64_t row, int32_t center) {
  if (step.centers.num_columns > SketchBound::kMostColumns) return SketchBound::kNoLimit;
  const double square =
      estimate_together(team, {&step.shard.x, row}, step.centers[center], step.frame.frame.scale);
  const double distance = (sqrt(square) * (1 + 0x1p-22) + 0x1p-500) * step.frame.gain;
  return step.bound.limit(step.row_sketch.notes[row],
                          static_cast<float>(lesser(distance, 0x1p100)));
}

// Takes centres in any order, each once. The whole team makes each call.
class Tournament {
 public:
  HOST_DEVICE Tournament(MatrixRow point, const Centers& centers)
      : point_(point), centers_(centers) {}

  template <class Team>
  HOST_DEVICE void enter(Team team, int32_t center) {
    const int order =
        winner_ == kNoLabel ? -1 : duel(team, point_, centers_[center], centers_[winner_]);
    if (order < 0 || (order == 0 && center < winner_)) winner_ = center;
  }

  [[nodiscard]] HOST_DEVICE int32_t winner() const { return winner_; }

 private:
  MatrixRow point_;
  const Centers& centers_;
  int32_t winner_ = kNoLabel;
};

}  // namespace warptally::kernels
