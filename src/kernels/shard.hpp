// A run of rows on one device, and the ways that kernels look at one row.
#pragma once

#include "kernels/matrix.hpp"

namespace warptally::kernels {

// Kernels number a shard's rows with 32 bits.
constexpr int64_t kMaxShardRows = int64_t{1} << 30;
constexpr int32_t kNoLabel = -1;

struct Shard {
  Matrix x;
  Matrix weights;  // one column, or none if every row weighs one
  int32_t* labels = nullptr;
  int64_t first_row = 0;  // among the rows of all shards

  [[nodiscard]] HOST_DEVICE bool is_weighted() const { return weights.num_columns != 0; }

  [[nodiscard]] HOST_DEVICE double weight(int64_t row) const {
    return is_weighted() ? weights.at(row, 0) : 1.0;
  }

  // For bits and codes.
  [[nodiscard]] HOST_DEVICE const uint32_t* words(int64_t row) const {
    return reinterpret_cast<const uint32_t*>(x.data + row * x.row_stride);
  }

  [[nodiscard]] Shard slice(int64_t first, int64_t length) const {
    return {x.slice(first, length), is_weighted() ? weights.slice(first, length) : weights,
            labels + first, first_row + first};
  }
};

// The float32 filter is compiled for each number of columns up to this. Longer rows are sketched.
constexpr int kMaxFixedColumns = 8;

// Calls function.operator()<num_columns>(). Requires from 1 to kMost columns.
CALLS_EITHER_SIDE
template <int kMost = kMaxFixedColumns, class Function>
HOST_DEVICE auto with_columns(int64_t num_columns, Function function) {
  if constexpr (kMost > 1) {
    if (num_columns < kMost) return with_columns<kMost - 1>(num_columns, function);
  }
  return function.template operator()<kMost>();
}

// A point is anything with size() and an operator[] that gives a double. There are three kinds.

// Read from the matrix at each use.
struct MatrixRow {
  const Matrix* matrix;
  int64_t row;

  [[nodiscard]] HOST_DEVICE int64_t size() const { return matrix->num_columns; }
  HOST_DEVICE double operator[](int64_t column) const { return matrix->at(row, column); }
};

// Held in registers.
template <int kColumns>
struct FixedPoint {
  double values[kColumns];

  [[nodiscard]] HOST_DEVICE static constexpr int64_t size() { return kColumns; }
  HOST_DEVICE double operator[](int64_t column) const { return values[column]; }
};

// Already doubles in memory.
struct StoredPoint {
  const double* values;
  int64_t num_columns;

  [[nodiscard]] HOST_DEVICE int64_t size() const { return num_columns; }
  HOST_DEVICE double operator[](int64_t column) const { return values[column]; }
};

constexpr int kAnyColumns = 0;

// The quickest kind of point to compare with many centres.
template <int kColumns>
HOST_DEVICE auto preload(const MatrixRow& row) {
  if constexpr (kColumns == kAnyColumns) {
    return row;
  } else {
    FixedPoint<kColumns> point;
    UNROLL
    for (int column = 0; column < kColumns; ++column) point.values[column] = row[column];
    return point;
  }
}

// Negative, zero or positive, by the first column that differs.
template <class A, class B>
HOST_DEVICE int compare_lexicographically(const A& a, const B& b) {
  for (int64_t column = 0; column < a.size(); ++column) {
    const double left = a[column];
    const double right = b[column];
    if (left != right) return left < right ? -1 : 1;
  }
  return 0;
}

// The same however the team shares the columns.
template <class Point, class Team = SoloTeam>
HOST_DEVICE uint64_t hash_point(const Point& point, Team team = {}) {
  uint64_t hash = 0;
  for (int64_t column = team.rank(); column < point.size(); column += Team::kSize) {
    const double value = point[column] + 0.0;  // -0 equals 0
    hash += scramble(bit_cast<uint64_t>(value) + column * kGoldenRatio);
  }
  return team.sum(hash);
}

// Copies chosen rows, numbered over all shards. Rows of other shards are left alone.
template <class Real>
struct GatherRows {
  Shard shard;
  const int64_t* rows;  // null for all of them
  int64_t num_rows;
  Real* values;
  int32_t* labels = nullptr;
  bool rounds_to_float32 = false;

  [[nodiscard]] int64_t size() const { return num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 10 + shard.x.num_columns; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t row = (rows != nullptr ? rows[item] : item) - shard.first_row;
    if (row < 0 || row >= shard.x.num_rows) return;
    for (int64_t column = team.rank(); column < shard.x.num_columns; column += Team::kSize) {
      values[item * shard.x.num_columns + column] =
          static_cast<Real>(rounded_to(rounds_to_float32, shard.x.at(row, column)));
    }
    if (labels != nullptr && team.rank() == 0) labels[item] = shard.labels[row];
  }
};

}  // namespace warptally::kernels
