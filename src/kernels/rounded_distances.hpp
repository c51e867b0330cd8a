// The tasks that give exact distances, rounded once: to each row's own centre, or to every centre.
#pragma once

#include "kernels/members.hpp"

namespace warptally::kernels {

// A warp measures this many rows with one in each lane, and so do a CPU's vectors.
constexpr int kRowsAbreast = 32;

// The grains of kRowsAbreast rows, which a CPU finds together when it first needs one.
class RowGrains {
 public:
  HOST_DEVICE RowGrains(const Matrix& x, int64_t first_row) : x_(x), first_row_(first_row) {}

  HOST_DEVICE double operator[](int i) {
    if (!are_known_) find();
    return grains_[i];
  }

 private:
  HOST_DEVICE void find() {
    for (double& grain : grains_) grain = kInfinity;
    for (int64_t column = 0; column < x_.num_columns; ++column) {
      double values[kRowsAbreast];
      x_.read_down(first_row_, column, values);
      for (int i = 0; i < kRowsAbreast; ++i) grains_[i] = lesser(grains_[i], grain_of(values[i]));
    }
    are_known_ = true;
  }

  const Matrix& x_;
  int64_t first_row_;
  bool are_known_ = false;
  double grains_[kRowsAbreast];
};

// A CPU's sums for kRowsAbreast rows, each against one centre.
template <class Float>
class SumsAbreast {
 public:
  HOST_DEVICE void clear() {
    set_to_zero(highs_);
    set_to_zero(lows_);
  }

  // Takes one column: of the rows, and center_at(i) of the i-th row's centre.
  template <class CenterAt>
  HOST_DEVICE void add(const double (&x)[kRowsAbreast], CenterAt center_at) {
    for (int i = 0; i < kRowsAbreast; ++i) Sum::add(highs_[i], lows_[i], x[i], center_at(i));
  }

  // Calls use(row, distance) for those of the rows that `x` has.
  template <class CenterOf, class Use>
  HOST_DEVICE void round(const Matrix& x, int64_t first_row, RowGrains& grains, CenterOf center_of,
                         Use use) const {
    Float distances[kRowsAbreast];
    int num_in_doubt = 0;
    for (int i = 0; i < kRowsAbreast; ++i) {
      distances[i] = Sum::try_to_round(highs_[i], lows_[i], x.num_columns);
      num_in_doubt += distances[i] < 0 ? 1 : 0;
    }
    const auto count = static_cast<int>(lesser<int64_t>(x.num_rows - first_row, kRowsAbreast));
    auto center = center_of(first_row);
    double center_grain = 0;  // until it is needed
    for (int i = 0; num_in_doubt > 0 && i < count; ++i) {
      if (distances[i] >= 0) continue;
      if (center_grain == 0 || center != center_of(first_row + i)) {
        center = center_of(first_row + i);
        center_grain = grain_of(center, x.num_columns);
      }
      distances[i] = Sum::settle(highs_[i], lows_[i], lesser(grains[i], center_grain),
                                 MatrixRow{&x, first_row + i}, center);
    }
    for (int i = 0; i < count; ++i) use(first_row + i, distances[i]);
  }

 private:
  using Sum = DistanceSum<Float>;

  double highs_[kRowsAbreast];
  double lows_[kRowsAbreast];
};

// Calls use(row, its distance to center_of(row)) for the rows of one run of kRowsAbreast.
template <class Float, class Team, class CenterOf, class Use>
HOST_DEVICE void measure_abreast(Team team, const Matrix& x, int64_t run, CenterOf center_of,
                                 Use use) {
  const int64_t first_row = run * kRowsAbreast;
  if constexpr (Team::kSize == kRowsAbreast) {
    const int64_t row = first_row + team.rank();
    if (row < x.num_rows) use(row, rounded_distance<Float>(MatrixRow{&x, row}, center_of(row)));
  } else {
    decltype(center_of(0)) centers[kRowsAbreast];
    for (int i = 0; i < kRowsAbreast; ++i)
      centers[i] = center_of(lesser(first_row + i, x.num_rows - 1));
    SumsAbreast<Float> sums;
    sums.clear();
    for (int64_t column = 0; column < x.num_columns; ++column) {
      double values[kRowsAbreast];
      x.read_down(first_row, column, values);
      sums.add(values, [&](int i) { return centers[i][column]; });
    }
    RowGrains grains(x, first_row);
    sums.round(x, first_row, grains, center_of, use);
  }
}

template <class Distance>
struct RoundDistances : LabelledRows {
  Distance* distances;  // for the rows of all shards

  [[nodiscard]] int64_t size() const { return ceil_div(shard.x.num_rows, kRowsAbreast); }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return kRowsAbreast * shard.x.num_columns; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t run, Team team) const {
    Distance* mine = distances + shard.first_row;
    if constexpr (std::is_integral_v<Distance>) {
      const int64_t end = lesser((run + 1) * kRowsAbreast, shard.x.num_rows);
      for (int64_t row = run * kRowsAbreast + team.rank(); row < end; row += Team::kSize)
        mine[row] = symbol_distance(row);
    } else {
      measure_abreast<Distance>(
          team, shard.x, run, [&](int64_t row) { return center_of(row); },
          [&](int64_t row, Distance distance) { mine[row] = distance; });
    }
  }
};

// One item for each tile of kRowsAbreast rows and kTileCenters centres.
template <class Distance>
struct RoundAllDistances {
  Shard shard;
  Centers centers;
  // For numbers: the centres' values, column after column.
  const double* by_column;
  Distance* distances;  // for the rows of all shards

  [[nodiscard]] int64_t size() const {
    return ceil_div(shard.x.num_rows, kRowsAbreast) * ceil_div(centers.count, kTileCenters);
  }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return kRowsAbreast * lesser(centers.count, int{kTileCenters}) * (1 + shard.x.num_columns / 2);
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t tiles_across = ceil_div(centers.count, kTileCenters);
    const int64_t first_row = item / tiles_across * kRowsAbreast;
    const int64_t first_center = item % tiles_across * kTileCenters;
    const auto height =
        static_cast<int>(lesser<int64_t>(shard.x.num_rows - first_row, kRowsAbreast));
    const auto width =
        static_cast<int>(lesser<int64_t>(centers.count - first_center, kTileCenters));
    if constexpr (std::is_integral_v<Distance> && Team::kSize == 1) {
      for (int r = 0; r < height; ++r) {  // a division would cost as much as a short row
        for (int c = 0; c < width; ++c) measure_symbols(first_row + r, first_center + c);
      }
    } else if constexpr (std::is_integral_v<Distance>) {
      for (int pair = team.rank(); pair < height * width; pair += Team::kSize)
        measure_symbols(first_row + pair / width, first_center + pair % width);
    } else {
      if constexpr (Team::kSize == 1) {
        if (height >= kFewestAbreast) return measure_tile(first_row, first_center, width);
      }
      for (int row = team.rank(); row < height; row += Team::kSize) {
        for (int done = 0; done < width; done += kCentersAbreast)
          measure_row(first_row + row, first_center + done, width - done);
      }
    }
  }

 private:
  static constexpr int kTileCenters = 32;
  // With fewer rows, the idle lanes cost more than vectors save.
  static constexpr int kFewestAbreast = 6;
  // One row meets this many at once, in registers.
  static constexpr int kCentersAbreast = sizeof(Distance) == 4 ? 16 : 8;

  [[nodiscard]] HOST_DEVICE Distance& result(int64_t row, int64_t center) const {
    return distances[(shard.first_row + row) * centers.count + center];
  }

  HOST_DEVICE void measure_symbols(int64_t row, int64_t center) const {
    result(row, center) =
        centers.coding.distance(shard.words(row), centers.words(center), centers.num_columns);
  }

  HOST_DEVICE void measure_row(int64_t row, int64_t first_center, int num_left) const {
    using Sum = DistanceSum<Distance>;
    const MatrixRow point{&shard.x, row};
    double highs[kCentersAbreast] = {};
    double lows[kCentersAbreast] = {};
    const double* values = by_column + first_center;
    for (int64_t column = 0; column < centers.num_columns; ++column, values += centers.count) {
      const double x = point[column];
      UNROLL
      for (int i = 0; i < kCentersAbreast; ++i)
        Sum::add(highs[i], lows[i], x, values[lesser(i, num_left - 1)]);
    }
    UNROLL
    for (int i = 0; i < kCentersAbreast; ++i) {
      if (i >= num_left) break;
      const Distance distance = Sum::try_to_round(highs[i], lows[i], centers.num_columns);
      result(row, first_center + i) =
          distance >= 0 ? distance
                        : Sum::settle(highs[i], lows[i], point, centers[first_center + i]);
    }
  }

  HOST_DEVICE void measure_tile(int64_t first_row, int64_t first_center, int width) const {
    SumsAbreast<Distance> sums[kTileCenters];
    for (int c = 0; c < width; ++c) sums[c].clear();
    for (int64_t column = 0; column < centers.num_columns; ++column) {
      double values[kRowsAbreast];
      shard.x.read_down(first_row, column, values);
      for (int c = 0; c < width; ++c) {
        const double of_center = by_column[column * centers.count + first_center + c];
        sums[c].add(values, [&](int /*lane*/) { return of_center; });
      }
    }
    RowGrains grains(shard.x, first_row);
    for (int c = 0; c < width; ++c) {
      sums[c].round(
          shard.x, first_row, grains, [&](int64_t /*row*/) { return centers[first_center + c]; },
          [&](int64_t row, Distance distance) { result(row, first_center + c) = distance; });
    }
  }
};

}  // namespace warptally::kernels
