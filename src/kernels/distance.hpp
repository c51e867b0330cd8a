// Squared Euclidean distances: estimated in float64, and exact where the estimate cannot decide.
// Below, u = 2^-53 and d is the number of columns.
#pragma once

#include <cmath>
#include <warptally/exact/accumulator.hpp>

#include "kernels/expansion.hpp"
#include "kernels/shard.hpp"

namespace warptally::kernels {

// All terms are positive, and each passes through at most d + 2 roundings. So the relative error
// is under 1.01 (d + 2) u, and underflow adds at most d 2^-1075. Overflow gives infinity.
// Each difference is first multiplied by `scale`, a power of two.
template <class Point>
HOST_DEVICE double estimate_distance(const Point& point, const double* center, double scale = 1) {
  double sum = 0;
  for (int64_t column = 0; column < point.size(); ++column) {
    const double difference = (point[column] - center[column]) * scale;
    sum += difference * difference;
  }
  return sum;
}

// The same for a long row. Any team gives the same bits: each of 32 partial sums takes every 32nd
// column, and they are added in pairs.
template <class Team>
HOST_DEVICE double estimate_together(Team team, MatrixRow point, const double* center,
                                     double scale) {
  constexpr int kPartialSums = 32;
  constexpr int kMine = kPartialSums / Team::kSize;
  double sums[kMine];
  set_to_zero(sums);
  for (int64_t first = team.rank(); first < point.size(); first += kPartialSums) {
    double x[kMine];
    double c[kMine];
    point.matrix->read_along(point.row, first, 1, x);
    read_or_zero(first, 1, point.size(), c, [&](int64_t column) { return center[column]; });
    for (int i = 0; i < kMine; ++i) sums[i] += (x[i] - c[i]) * scale * ((x[i] - c[i]) * scale);
  }
  return team.sum(sum_in_pairs(sums));
}

// Covers the errors of two estimates, and of applying this margin, twice over.
HOST_DEVICE inline double estimate_margin(int64_t num_columns) {
  return static_cast<double>(num_columns + 4) * 0x1p-51;
}

// A pair whose estimate is above this is truly farther apart than the pair that gave `estimate`.
HOST_DEVICE inline double surely_farther_above(double estimate, int64_t num_columns) {
  return estimate * (1 + estimate_margin(num_columns)) + 0x1p-1000;
}

// A pair whose estimate is below this is truly nearer than the pair that gave `estimate`.
HOST_DEVICE inline double surely_nearer_below(double estimate, int64_t num_columns) {
  return lesser(estimate, 0x1p1023) * (1 - estimate_margin(num_columns)) - 0x1p-1000;
}

// Adds or subtracts (a - b)^2.
HOST_DEVICE inline void add_square_of_gap(exact::Accumulator<2>& sum, double a, double b,
                                          bool subtract) {
  const auto x = exact::to_term(a);
  const auto c = exact::to_term(b);
  const exact::Term<4> terms[] = {x * x, -twice(x * c), c * c};
  for (const auto& term : terms) sum.add(subtract ? -term : term);
}

// The value of a number's lowest set bit, and infinity for zero.
HOST_DEVICE inline double grain_of(double value) {
  const auto bits = bit_cast<uint64_t>(fabs(value));
  const bool is_power_of_two = bits << 12 == 0;
  const double above_lowest = bit_cast<double>(is_power_of_two ? 0 : bits & (bits - 1));
  return value == 0 ? kInfinity : fabs(value) - above_lowest;
}

// A power of two that each coordinate is a multiple of.
template <class Point>
HOST_DEVICE double grain_of(const Point& point, int64_t num_columns) {
  double grain = kInfinity;
  for (int64_t column = 0; column < num_columns; ++column)
    grain = lesser(grain, grain_of(point[column]));
  return grain;
}

// Every term of a distance is a multiple of its points' grain squared, so no step on the way to a
// sum under 2^53 of those is rounded. Pixels, counts and floats with few bits tie often, and this
// spares them the accumulator.
HOST_DEVICE inline bool has_few_grains(double distance, double grain, double most = 0x1p53) {
  return grain > 0x1p-450 && distance < lesser(most * grain * grain, 0x1p1000);
}

template <class Point>
HOST_DEVICE bool estimate_is_exact(const Point& point, const double* center, double estimate) {
  return has_few_grains(estimate, grain_of(center, point.size())) &&
         has_few_grains(estimate, grain_of(point, point.size()));
}

// The sign of |a - center_a|^2 - |b - center_b|^2.
template <class Point>
HOST_DEVICE OUT_OF_LINE int compare_distances(Point a, const double* center_a, Point b,
                                              const double* center_b) {
  const double left = estimate_distance(a, center_a);
  const double right = estimate_distance(b, center_b);
  if (left > surely_farther_above(right, a.size())) return 1;
  if (right > surely_farther_above(left, a.size())) return -1;
  if (estimate_is_exact(a, center_a, left) && estimate_is_exact(b, center_b, right)) {
    return static_cast<int>(left > right) - static_cast<int>(left < right);
  }
  exact::Accumulator<2> difference;
  for (int64_t column = 0; column < a.size(); ++column) {
    // Such columns cancel. They are all of a copy's, and most of a sparse row's.
    if (a[column] == b[column] && center_a[column] == center_b[column]) continue;
    add_square_of_gap(difference, a[column], center_a[column], false);
    add_square_of_gap(difference, b[column], center_b[column], true);
  }
  return difference.sign();
}

// The exact distance, rounded once to float or double. It is first summed as high + low, with an
// error bound. If both ends of twice that interval round alike, so does the truth.
//
// For float, `high` alone is enough, and is estimate_distance(). For double, each square is off by
// under 10 u^2 of itself, |low| stays under (d + 3) u of the sum, and its 2 d additions each lose u
// of that: under 2 (d + 4)^2 u^2 in all.
template <class Float>
struct DistanceSum {
  HOST_DEVICE static void add(double& high, double& low, double x, double center) {
    if constexpr (sizeof(Float) == 4) {
      high += (x - center) * (x - center);
    } else {
      const DoubleDouble gap = two_sum(x, -center);
      const double square = gap.high * gap.high;
      const DoubleDouble added = two_sum(high, square);
      high = added.high;
      low = low + added.low + (fma(gap.high, gap.high, -square) + 2 * gap.high * gap.low);
    }
  }

  // Negative if the sum leaves it in doubt.
  HOST_DEVICE static Float try_to_round(double high, double low, int64_t num_columns) {
    const auto width = static_cast<double>(num_columns + 4);
    const double error =
        high * (sizeof(Float) == 4 ? estimate_margin(num_columns) : width * width * 0x1p-104);
    const auto below = static_cast<Float>(high + (low - error));
    const auto above = static_cast<Float>(high + (low + error));
    // What underflows in a double is nothing to a float.
    const bool is_large_enough = sizeof(Float) == 4 || high > 0x1p-900;
    return is_large_enough && high < 0x1p1000 && below == above ? below : -1;
  }

  // For a sum that left it in doubt, as one halfway between two floats does. Under 2^103 / (d + 4)
  // squared grains, no gap is rounded and `low` stays under 2^53 of them, so high + low is exact.
  template <class Point, class Center>
  HOST_DEVICE static Float settle(double high, double low, double grain, const Point& point,
                                  Center center) {
    const double most =
        sizeof(Float) == 4 ? 0x1p53 : 0x1p103 / static_cast<double>(point.size() + 4);
    return has_few_grains(high, grain, most) ? static_cast<Float>(high + low)
                                             : round_slowly(point, center);
  }

  template <class Point, class Center>
  HOST_DEVICE OUT_OF_LINE static Float settle(double high, double low, Point point, Center center) {
    const double grain = lesser(grain_of(point, point.size()), grain_of(center, point.size()));
    return settle(high, low, grain, point, center);
  }

 private:
  template <class Point, class Center>
  HOST_DEVICE OUT_OF_LINE static Float round_slowly(Point point, Center center) {
    exact::Accumulator<2> distance;
    for (int64_t column = 0; column < point.size(); ++column) {
      if (point[column] != center[column])
        add_square_of_gap(distance, point[column], center[column], false);
    }
    return exact::round_to<Float>(distance.value());
  }
};

template <class Float, class Point, class Center>
HOST_DEVICE Float rounded_distance(const Point& point, Center center) {
  double high = 0;
  double low = 0;
  for (int64_t column = 0; column < point.size(); ++column)
    DistanceSum<Float>::add(high, low, point[column], center[column]);
  const Float distance = DistanceSum<Float>::try_to_round(high, low, point.size());
  return distance >= 0 ? distance : DistanceSum<Float>::settle(high, low, point, center);
}

}  // namespace warptally::kernels
