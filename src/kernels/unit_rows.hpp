// The cosine metric, which is the Euclidean one between rows and centres of unit length.
#pragma once

#include "kernels/cluster_totals.hpp"
#include "kernels/progress.hpp"
#include "kernels/results.hpp"
#include "kernels/rounded_distances.hpp"

namespace warptally::kernels {

struct Origin {
  HOST_DEVICE double operator[](int64_t /*column*/) const { return 0; }
  bool operator==(const Origin&) const = default;
};

// The root of the exact squared length, rounded to float64.
HOST_DEVICE inline double length_of(StoredPoint point) {
  return sqrt(rounded_distance<double>(point, Origin{}));
}

// The same for each row.
struct MeasureLengths {
  Matrix rows;
  double* lengths;
  FirstPosition* first_bad;  // a length of zero or infinity

  [[nodiscard]] int64_t size() const { return ceil_div(rows.num_rows, kRowsAbreast); }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return kRowsAbreast * rows.num_columns; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t run, Team team) const {
    measure_abreast<double>(
        team, rows, run, [](int64_t /*row*/) { return Origin{}; },
        [&](int64_t row, double square) {
          lengths[row] = sqrt(square);
          if (square == 0 || square == kInfinity) first_bad->report(row);
        });
  }
};

// Turns what was just written to `next` into centres as they are reported and as the rows see them.
// Each is the unit of the one before.
struct NormaliseCenters {
  // If there are none, `next` holds centres as they are reported. Otherwise it holds means, and a
  // cluster with no weight or a zero mean keeps the centre that it has here.
  Centers current;
  ClusterTotals totals;
  Centers next;
  bool is_narrow;
  Gate gate;

  [[nodiscard]] int64_t size() const { return next.count; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 20 * next.num_columns; }

  HOST_DEVICE void operator()(int64_t center) const {
    if (gate.is_closed()) return;
    const int64_t num_columns = next.num_columns;
    double* seen = next[center];
    double* reported = next.reported + center * num_columns;
    if (current.count == 0) {
      divide(seen, 1, reported);
    } else if (const double length = length_of(StoredPoint{seen, num_columns});
               length == 0 || !totals.has_weight(center)) {
      divide(current.reported + center * num_columns, 1, reported);
    } else {
      divide(seen, length, reported);
    }
    divide(reported, length_of(StoredPoint{reported, num_columns}), seen);
  }

 private:
  HOST_DEVICE void divide(const double* from, double length, double* to) const {
    for (int64_t column = 0; column < next.num_columns; ++column)
      to[column] = rounded_to(is_narrow, from[column] / length);
  }
};

}  // namespace warptally::kernels
