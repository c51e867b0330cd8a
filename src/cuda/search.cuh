// The float32 filter on a GPU. Each thread takes a few rows, 32 apart.
#pragma once

#include "cuda/warp_team.cuh"
#include "kernels/assign_step.hpp"

namespace warptally::cuda {

using kernels::AssignStep;
using kernels::MappedPoint;

// The two least keys so far. See kernels::kCentersPerChunk.
struct TopTwo {
  int32_t best = kernels::kInfiniteKey;
  int32_t second = kernels::kInfiniteKey;
  int32_t best_before_chunk = kernels::kInfiniteKey;
  int32_t chunk = 0;

  // Two centres at once save one of six comparisons.
  __device__ void offer(float distance, float next_distance, int32_t place) {
    const int32_t key = (__float_as_int(distance) & kernels::kDistanceMask) | place;
    const int32_t next_key = (__float_as_int(next_distance) & kernels::kDistanceMask) | (place + 1);
    const int32_t low = min(key, next_key);
    second = min(min(second, max(key, next_key)), max(best, low));
    best = min(best, low);
  }

  __device__ void end_chunk(int32_t first_center) {
    if (best != best_before_chunk) chunk = first_center;
    best_before_chunk = best;
  }
};

__device__ inline int chunk_length(const AssignStep& step, uint32_t chunk) {
  return min(step.centers.count - static_cast<int32_t>(chunk), kernels::kCentersPerChunk);
}

// Rows past the end become zeros, and the caller ignores their labels.
template <class T, int kColumns, int kRows>
__device__ void map_rows_of(const AssignStep& step, uint32_t first_row, int64_t row_stride,
                            int64_t column_stride, MappedPoint<kColumns> (&points)[kRows]) {
  const std::byte* first = step.shard.x.data + first_row * row_stride;
  const int rows_left = static_cast<int>(step.shard.x.num_rows) - static_cast<int>(first_row);
  T values[kRows][kColumns] = {};
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    UNROLL
    for (int c = 0; c < kColumns; ++c) {
      const int64_t offset = r * WarpTeam::kSize * row_stride + c * column_stride;
      if (r * WarpTeam::kSize < rows_left)
        values[r][c] = kernels::load_element<T>(first + offset, false);
    }
  }
  UNROLL
  for (int c = 0; c < kColumns; ++c) {
    const double origin = __ldg(step.frame.origin + c);
    UNROLL
    for (int r = 0; r < kRows; ++r) points[r].values[c] = step.frame.map(values[r][c], origin);
  }
}

template <int kColumns, int kRows>
__device__ void map_rows(const AssignStep& step, uint32_t first_row,
                         MappedPoint<kColumns> (&points)[kRows]) {
  const kernels::Matrix& x = step.shard.x;
  // Constant strides make each address an immediate offset.
  if (x.type == ElementType::float32 && x.column_stride == 4 && x.row_stride == 4 * kColumns) {
    return map_rows_of<float>(step, first_row, 4 * kColumns, 4, points);
  }
  kernels::with_element_type(x.type, [&]<class T>(T) {
    map_rows_of<T>(step, first_row, x.row_stride, x.column_stride, points);
  });
}

// `centers` is the mapped centres, or a copy in shared memory, where a read never waits behind the
// rows' cache misses. Every lane reads the same ones, so one load serves 32 * kRows rows.
template <int kColumns, int kRows>
__device__ void search_all(const AssignStep& step, const float* centers,
                           const MappedPoint<kColumns> (&points)[kRows], int32_t (&labels)[kRows]) {
  constexpr int kBatch = 4;
  struct alignas(16) Batch {
    MappedPoint<kColumns> centers[kBatch];
  };
  const auto* next = reinterpret_cast<const Batch*>(centers);
  TopTwo top[kRows];
  for (uint32_t chunk = 0; chunk < step.centers.count; chunk += kernels::kCentersPerChunk) {
    const int length = chunk_length(step, chunk);
#pragma unroll 1
    for (int place = 0; place < length; place += kBatch) {
      const Batch batch = *next++;
      UNROLL
      for (int b = 0; b < kBatch; b += 2) {
        UNROLL
        for (int r = 0; r < kRows; ++r) {
          top[r].offer(filter_distance(points[r], batch.centers[b]),
                       filter_distance(points[r], batch.centers[b + 1]), place + b);
        }
      }
    }
    UNROLL
    for (int r = 0; r < kRows; ++r) top[r].end_chunk(chunk);
  }
  const kernels::FilterBound bound(step.frame, kColumns);
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    labels[r] = bound.label(top[r].best, top[r].second, top[r].chunk, points[r].length());
  }
}

template <int kColumns, int kRows>
__device__ void search_grid(const AssignStep& step, const float* centers,
                            const MappedPoint<kColumns> (&points)[kRows],
                            int32_t (&labels)[kRows]) {
  const kernels::FilterBound bound(step.frame, kColumns);
  kernels::CellHead heads[kRows];  // all fetched before any is used
  UNROLL
  for (int r = 0; r < kRows; ++r) heads[r] = step.grid.head_of(points[r]);
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    labels[r] = step.grid.search(heads[r], points[r], centers, bound);
  }
}

}  // namespace warptally::cuda
