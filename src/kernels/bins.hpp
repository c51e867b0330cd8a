// The key function of histograms: which bin a sample is in.
//
// Arithmetic proposes a bin, and where that is in doubt, comparisons with thresholds settle it. No
// error bound is involved. The arithmetic never decreases as the sample grows, and is the same on
// every device, so histograms/bin_tables.cpp learns where it can be wrong by trying it at each
// edge.
#pragma once

#include "kernels/addends.hpp"

namespace warptally::kernels {

struct ProposedBin {
  static constexpr uint32_t kDoubtBit = uint32_t{1} << 31;  // there are fewer bins than this

  uint32_t bin;
  bool may_be_low;

  HOST_DEVICE static ProposedBin unpacked(uint32_t word) {
    return {word & ~kDoubtBit, word >= kDoubtBit};
  }
  [[nodiscard]] HOST_DEVICE uint32_t packed() const { return bin | (may_be_low ? kDoubtBit : 0); }
};

enum class Spacing : uint8_t {
  even,  // the position is the bin, in fixed point
  // The position is a cell, which a table turns into a bin.
  linear_cells,
  logarithmic_cells,
};

// Samples are compared as floats, as doubles, or where a double would round them, as integers.
enum class BinDomain : uint8_t { floats, doubles, long_integers };

// Gives NaN, which is in no bin, for an integer that a double would round.
template <class Value, class T>
HOST_DEVICE Value to_domain(T sample) {
  if constexpr (std::is_floating_point_v<Value>) {
    return to_real<Value>(sample, Portion::whole);
  } else if constexpr (kIsLongInteger<T>) {
    return static_cast<uint64_t>(sample) ^ (std::is_signed_v<T> ? uint64_t{1} << 63 : 0);
  } else {
    __builtin_unreachable();
  }
}

// Integers in the order of the floats, with NaNs beyond the infinities. It is its own inverse.
template <class Signed>
HOST_DEVICE constexpr Signed ordinal_of_bits(Signed bits) {
  return static_cast<Signed>(bits ^ (bits < 0 ? std::numeric_limits<Signed>::max() : 0));
}

template <class Value>
struct BinFinder {
  using Real = std::conditional_t<std::is_same_v<Value, float>, float, double>;

  // Samples outside these are in no bin.
  Value lowest;
  Value highest;
  Value base;  // integers are measured from here, so that a double can tell them apart
  Real origin;
  Real scale;
  Real offset;
  uint32_t top;  // of the positions: below 2^31, and exact as a Real
  // For even bins: the bits of a position's fraction, and those that are all set when it is in
  // doubt.
  int fraction_bits;
  uint32_t doubt_bits;
  Spacing spacing;
  uint32_t last_bin;
  uint32_t longest_leap;  // a power of two; a bin in doubt is less than twice this too low
  // In bytes from the start of the tables. Threshold i is the least value of bin i or later.
  int64_t thresholds_offset;
  int64_t cells_offset;

  [[nodiscard]] HOST_DEVICE bool covers(Value sample) const {
    return (sample >= lowest) & (sample <= highest);
  }

  template <Spacing kSpacing>
  [[nodiscard]] HOST_DEVICE Real warped(Value sample) const {
    Real real;
    if constexpr (std::is_integral_v<Value>) {
      real = static_cast<Real>(greater(sample, base) - base);
    } else {
      real = sample;
    }
    if constexpr (kSpacing != Spacing::logarithmic_cells) return real;
    // Adding zero makes the two zeros, which compare equal, one.
    return static_cast<Real>(ordinal_of_bits(bit_cast<int32_t>(static_cast<float>(real) + 0.0F)));
  }

  // From 0 to `top`, for any sample at all.
  template <Spacing kSpacing>
  [[nodiscard]] HOST_DEVICE uint32_t position(Value sample) const {
    const Real unbounded = (warped<kSpacing>(sample) - origin) * scale - offset;
#ifdef __CUDA_ARCH__
    // These conversions saturate. For NaN they give 0 or 2^31, and NaN is in no bin.
    if constexpr (std::is_same_v<Real, float>) return min(__float2uint_rz(unbounded), top);
    return min(__double2uint_rz(unbounded), top);
#else
    const auto real_top = static_cast<Real>(static_cast<int32_t>(top));
    return static_cast<int32_t>(lesser(real_top, greater(Real{0}, unbounded)));
#endif
  }

  [[nodiscard]] HOST_DEVICE const uint32_t* cells(const std::byte* tables) const {
    return reinterpret_cast<const uint32_t*>(tables + cells_offset);
  }

  template <Spacing kSpacing>
  [[nodiscard]] HOST_DEVICE ProposedBin propose(Value sample, const std::byte* tables) const {
    const uint32_t place = position<kSpacing>(sample);
    if constexpr (kSpacing == Spacing::even)
      return {place >> fraction_bits, (~place & doubt_bits) == 0};
    return ProposedBin::unpacked(cells(tables)[place]);
  }

  // The binary search that settles a bin in doubt.
  struct Search {
    const Value* thresholds;
    uint32_t last_bin;

    // Call it for each leap from the longest down to 1, halving.
    [[nodiscard]] HOST_DEVICE uint32_t leap_if_past(uint32_t bin, uint32_t leap,
                                                    Value sample) const {
      const uint32_t later = lesser(bin + leap, last_bin);
      return sample >= thresholds[later] ? later : bin;
    }
  };

  [[nodiscard]] HOST_DEVICE Search search(const std::byte* tables) const {
    return {reinterpret_cast<const Value*>(tables + thresholds_offset), last_bin};
  }
};

// Calls use(std::integral_constant<Spacing, spacing>{}).
CALLS_EITHER_SIDE
template <class Use>
HOST_DEVICE auto with_spacing(Spacing spacing, Use use) {
  using enum Spacing;
  if (spacing == even) return use(std::integral_constant<Spacing, even>{});
  if (spacing == linear_cells) return use(std::integral_constant<Spacing, linear_cells>{});
  return use(std::integral_constant<Spacing, logarithmic_cells>{});
}

// One coordinate of the samples, and its bins.
struct alignas(16) BinAxis {
  Operand samples;
  int64_t stride;
  uint32_t key_stride;
  BinDomain domain;
  union {
    BinFinder<float> floats;
    BinFinder<double> doubles;
    BinFinder<uint64_t> long_integers;
  };

  CALLS_EITHER_SIDE
  template <class Use>
  HOST_DEVICE auto with_finder(Use use) const {
    if (domain == BinDomain::floats) return use(floats);
    return domain == BinDomain::doubles ? use(doubles) : use(long_integers);
  }
};

// An axis of the samples' array that has a histogram for each index.
struct alignas(16) SliceAxis {
  int64_t period;  // the rows for which the index stays the same
  uint32_t length;
  uint32_t key_stride;

  // Adds this axis's share to the keys of `count` rows.
  HOST_DEVICE void add_to_keys(int64_t first_row, int count, uint32_t* keys) const {
    const int64_t num_periods = first_row / period;
    auto index = static_cast<uint32_t>(num_periods % length);
    int left = static_cast<int>(lesser<int64_t>((num_periods + 1) * period - first_row, count));
    if (left == count) {
      for (int i = 0; i < count; ++i) keys[i] += index * key_stride;
      return;
    }
    const int next_left = static_cast<int>(lesser<int64_t>(period, count));
    for (int i = 0; i < count; ++i) {
      keys[i] += index * key_stride;
      const bool moves_on = --left == 0;
      left = moves_on ? next_left : left;
      index += moves_on ? 1 : 0;
      index = index == length ? 0 : index;
    }
  }
};

// A row's key is the sum of its bins and its slice's indices, each times its key_stride.
struct Binning {
  // As many as fit in a kernel's parameters.
  static constexpr int kMostAxes = 24;

  // The BinAxes, the SliceAxes, and then the thresholds and cells. A copy works as well.
  const std::byte* tables = nullptr;
  int64_t table_bytes = 0;  // a multiple of 16
  int num_axes = 0;
  int num_slice_axes = 0;
  const BinAxis* host_axes = nullptr;  // for starting kernels

  [[nodiscard]] HOST_DEVICE const BinAxis& axis(int index) const {
    return reinterpret_cast<const BinAxis*>(tables)[index];
  }
  [[nodiscard]] HOST_DEVICE const SliceAxis& slice_axis(int index) const {
    return reinterpret_cast<const SliceAxis*>(tables + num_axes * sizeof(BinAxis))[index];
  }

  // The key after one more axis. It is 2^31 or more from the first sample that is in no bin on.
  HOST_DEVICE static uint32_t extend_key(uint32_t key, uint32_t bin, bool is_covered,
                                         uint32_t key_stride) {
    return is_covered ? key + bin * key_stride : uint32_t{1} << 31;
  }

  // Gives num_groups for a row that is in no bin.
  [[nodiscard]] HOST_DEVICE OUT_OF_LINE uint32_t key_at(int64_t row, uint32_t num_groups) const {
    uint32_t key = 0;
    for (int i = 0; i < num_slice_axes; ++i) slice_axis(i).add_to_keys(row, 1, &key);
    for (int i = 0; i < num_axes; ++i) {
      const BinAxis& one = axis(i);
      one.with_finder([&]<class Value>(const BinFinder<Value>& finder) {
        const Value sample = with_element_type(one.samples.type, [&]<class T>(T) {
          return to_domain<Value>(one.samples.load<T>(row * one.stride));
        });
        uint32_t bin = with_spacing(finder.spacing, [&](auto spacing) {
          return finder.template propose<decltype(spacing)::value>(sample, tables).bin;
        });
        for (uint32_t leap = finder.longest_leap; leap > 0; leap /= 2)
          bin = finder.search(tables).leap_if_past(bin, leap, sample);
        key = extend_key(key, bin, finder.covers(sample), one.key_stride);
      });
    }
    return lesser(key, num_groups);
  }
};

}  // namespace warptally::kernels
