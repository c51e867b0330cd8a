// The float32 filter, which labels nearly every row and proves each label that it gives.
#pragma once

#include <cmath>

#include "kernels/matrix.hpp"
#include "kernels/symbols.hpp"

namespace warptally::kernels {

// What the filter gives a row when it cannot prove a label.
constexpr int32_t kInDoubt = -2;

// The filter sees v' = float(v * scale - origin), for rows and centres alike. The scale is a power
// of two that keeps typical distances clear of overflow and underflow, and |origin| < 2^100.
// A poor frame costs time, never a label.
struct Frame {
  double scale;
  const double* origin;  // one for each column
  // Set when float32 holds every row and centre. The origin is then zero, and v' is not rounded.
  bool is_lossless;

  // With narrow rows, float32 holds the scale and the origin, so either way rounds v' once.
  template <class T>
  [[nodiscard]] HOST_DEVICE float map(T value, double column_origin) const {
    using Real = RealFor<T>;
    return static_cast<float>(static_cast<Real>(value) * static_cast<Real>(scale) -
                              static_cast<Real>(column_origin));
  }
};

// On a GPU this is off by at most 2^-22, and flushes subnormals. The bounds have room for both.
HOST_DEVICE inline float root_of(float value) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return sqrtf(value);
#endif
}

// A key is the bits of a filter distance with the lowest replaced by the centre's place in its
// chunk of centres, so that one integer minimum finds both.
constexpr int32_t kCentersPerChunk = 256;
constexpr int32_t kDistanceMask = ~(kCentersPerChunk - 1);
constexpr int32_t kInfiniteKey = 0x7f800000;

// Decides whether the nearest centre in the filter is strictly the nearest in truth.
//
// Let u = 2^-24, r be a true distance (scaled, not squared), and p = |x' - c'|.
// 1. Mapping moves each point by at most v = 1.01 u of its length, and |c'| <= |x'| + p. So
//    |r - p| <= v p + 2 v |x'|. In a lossless frame, v = 0.
// 2. The computed square takes at most d + 2 roundings of positive terms, and a key drops under
//    2^-15 of it. With g = (d + 2) u <= 1/7, the root q of a key obeys
//    p (1 - 2^-16) (1 - 0.6 g) <= q <= p (1 + 0.6 g).
// 3. So r2 > r1 follows from q2 > q1 (1 + 2^-15 + 2 (d + 8) u) + 8 u |x'|_1, which leaves room for
//    the roundings of this very test. Underflow moves any of these by less than 2^-50.
// 4. A distance that overflowed is at least the largest float, which is all that the test uses of
//    it. A row that overflowed makes the right side infinite or NaN, and the test false.
class FilterBound {
 public:
  HOST_DEVICE FilterBound(const Frame& frame, int64_t num_columns)
      : growth_(1 + 0x1p-15F + static_cast<float>(num_columns + 8) * 0x1p-23F),
        slack_per_length_(frame.is_lossless ? 0 : 0x1p-21F) {}

  // `length` is the sum of the magnitudes of the mapped row.
  [[nodiscard]] HOST_DEVICE bool separates(float best, float second, float length) const {
    const float reach = root_of(best) * growth_ + (length * slack_per_length_ + 0x1p-50F);
    return second > reach * reach;
  }

  // `chunk` is the first centre of the chunk that holds the best key.
  [[nodiscard]] HOST_DEVICE int32_t label(int32_t best_key, int32_t second_key, int32_t chunk,
                                          float length) const {
    return separates(bit_cast<float>(best_key & kDistanceMask),
                     bit_cast<float>(second_key & kDistanceMask), length)
               ? chunk + (best_key & ~kDistanceMask)
               : kInDoubt;
  }

 private:
  float growth_;
  float slack_per_length_;
};

// Floats from one mapped centre to the next: padded, so that vector loads fetch a centre.
HOST_DEVICE constexpr int64_t mapped_stride(int64_t num_columns) {
  return num_columns <= 2 ? num_columns : 4 * ceil_div(num_columns, 4);
}

template <int kColumns>
struct alignas(4 * lesser<int64_t>(mapped_stride(kColumns), 4)) MappedPoint {
  float values[mapped_stride(kColumns)];

  [[nodiscard]] HOST_DEVICE float length() const {
    float sum = fabsf(values[0]);
    UNROLL
    for (int column = 1; column < kColumns; ++column) sum += fabsf(values[column]);
    return sum;
  }
};

template <int kColumns>
HOST_DEVICE const MappedPoint<kColumns>* as_points(const float* mapped) {
  return reinterpret_cast<const MappedPoint<kColumns>*>(mapped);
}

// Kernels take centres a few at a time, so more follow at infinity, up to a multiple of this.
constexpr int32_t kCenterPadding = 16;

constexpr int64_t padded_count(int64_t num_centers) {
  return ceil_div(num_centers, kCenterPadding) * kCenterPadding;
}

// The centres, and the filter's view of them.
struct Centers {
  double* values = nullptr;
  float* mapped = nullptr;  // for bits and codes, their words; null if the rows are sketched
  // Marks a centre equal to an earlier one. It can never win, and would leave every row near it in
  // doubt, so the filter sees it at infinity.
  uint8_t* is_repeat = nullptr;
  int32_t count = 0;
  int64_t num_columns = 0;
  Coding coding{};
  double* reported = nullptr;  // under cosine, the centres whose units `values` are

  [[nodiscard]] HOST_DEVICE uint32_t* words(int64_t center) const {
    return reinterpret_cast<uint32_t*>(mapped) + center * mapped_stride(num_columns);
  }

  [[nodiscard]] HOST_DEVICE double* operator[](int64_t center) const {
    return values + center * num_columns;
  }

  HOST_DEVICE void set_word(int64_t center, int64_t column, uint32_t word) const {
    (*this)[center][column] = words(center)[column] = word;
  }

  HOST_DEVICE void set(int64_t center, int64_t column, double value, const Frame& frame) const {
    (*this)[center][column] = value;
    if (column == 0) is_repeat[center] = 0;
    if (mapped == nullptr) return;
    mapped[center * mapped_stride(num_columns) + column] = frame.map(value, frame.origin[column]);
  }

  // For repeats and padding.
  HOST_DEVICE void hide(int64_t center, int64_t column) const {
    if (mapped == nullptr) return;
    mapped[center * mapped_stride(num_columns) + column] = std::numeric_limits<float>::infinity();
  }
};

// The bound holds whether or not this is fused.
HOST_DEVICE inline float add_square(float sum, float difference) {
#ifdef __CUDA_ARCH__
  return fmaf(difference, difference, sum);
#else
  return difference * difference + sum;
#endif
}

template <int kColumns>
HOST_DEVICE float filter_distance(const MappedPoint<kColumns>& a, const MappedPoint<kColumns>& b) {
  float sum = (a.values[0] - b.values[0]) * (a.values[0] - b.values[0]);
  UNROLL
  for (int column = 1; column < kColumns; ++column) {
    sum = add_square(sum, a.values[column] - b.values[column]);
  }
  return sum;
}

}  // namespace warptally::kernels
