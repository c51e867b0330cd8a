// Where a keyed kernel gets its keys: from an array, or from the bins of samples.
//
// A source has fetch_keys(quads, keys). Keys above its cap() count as that, and are then out of
// range from its bound() on. key_at() is for the rare row that is read again. A kernel takes its
// Parameters as a GRID_CONSTANT.
#pragma once

#include "cuda/batch.cuh"
#include "cuda/block_sink.cuh"

namespace warptally::cuda {

// Marks a row that adds nothing here.
constexpr uint32_t kNoGroup = 0xffffffff;
// So does any other number from 2^31 on.
__device__ inline bool is_a_group(uint32_t group) { return static_cast<int32_t>(group) >= 0; }

class GivenKeys {
 public:
  static constexpr bool kAreBins = false;

  struct Parameters {
    explicit Parameters(const kernels::Keys& /*keys*/, size_t /*tables_offset*/ = 0) {}
  };

  __device__ GivenKeys(const kernels::Keys& keys, const Parameters& /*parameters*/) : keys_(keys) {}

  __device__ static uint32_t key_at(const kernels::Keys& keys, int64_t row) {
    return keys.given_at(row);
  }

  // Keys are widened with zeros, so a negative one is above its type's greatest.
  __device__ static uint32_t bound(const kernels::Keys& keys) {
    return min(keys.num_groups, keys.operand.type == ElementType::int8    ? 1U << 7
                                : keys.operand.type == ElementType::int16 ? 1U << 15
                                                                          : kNoGroup);
  }
  __device__ static uint32_t cap(const kernels::Keys& keys) {
    return keys.operand.type == ElementType::boolean ? 1 : kNoGroup;
  }

  template <class Quads, int kQuads>
  __device__ void fetch_keys(const Quads& quads, uint32_t (&keys)[kQuads][kQuad]) const {
    fetch<true>(keys_.operand, 0, keys_.stride, quads, keys);
  }

 private:
  const kernels::Keys& keys_;
};

class BinnedKeys {
 public:
  static constexpr bool kAreBins = true;

  struct Parameters {
    // Unless `offset` is zero, the tables are copied to there in shared memory.
    explicit Parameters(const kernels::Keys& keys, size_t offset = 0) : tables_offset(offset) {
      std::copy_n(keys.bins.host_axes, keys.bins.num_axes, axes);
    }

    uint32_t tables_offset;
    // The tables have these too, but constants take no registers.
    kernels::BinAxis axes[kernels::Binning::kMostAxes]{};
  };

  // The whole block calls this, and a barrier must follow.
  __device__ BinnedKeys(const kernels::Keys& keys, const Parameters& parameters)
      : keys_(keys), axes_(parameters.axes), tables_(keys.bins.tables) {
    if (parameters.tables_offset == 0) return;
    auto* const copy = dynamic_shared<uint4>(parameters.tables_offset);
    for (int i = threadIdx.x; i < keys.bins.table_bytes / 16; i += blockDim.x)
      copy[i] = reinterpret_cast<const uint4*>(tables_)[i];
    tables_ = reinterpret_cast<const std::byte*>(copy);
  }

  __device__ static uint32_t key_at(const kernels::Keys& keys, int64_t row) {
    return keys.bins.key_at(row, keys.num_groups);
  }
  __device__ static uint32_t bound(const kernels::Keys& /*keys*/) { return 1U << 31; }
  __device__ static uint32_t cap(const kernels::Keys& /*keys*/) { return kNoGroup; }

  // Requires keys that start at zero.
  template <int kSpacing, int kQuads>
  __device__ void fetch_keys(const QuadsAlong<kSpacing>& quads,
                             uint32_t (&keys)[kQuads][kQuad]) const {
#pragma unroll 1
    for (int index = 0; index < keys_.bins.num_slice_axes; ++index) {
      UNROLL
      for (int q = 0; q < kQuads; ++q) {
        const uint4 shares = slice_shares(keys_.bins.slice_axis(index), quads.offset(q, 1));
        keys[q][0] += shares.x, keys[q][1] += shares.y;
        keys[q][2] += shares.z, keys[q][3] += shares.w;
      }
    }
#pragma unroll 1
    for (int index = 0; index < keys_.bins.num_axes; ++index) {
      const kernels::BinAxis& axis = axes_[index];
      axis.with_finder([&]<class Value>(const kernels::BinFinder<Value>& finder) {
        // There are registers for 64 bytes of samples.
        constexpr int kAtOnce = kQuads * sizeof(Value) > 16 ? 2 : kQuads;
        extend<0, kAtOnce>(axis, finder, quads, keys);
        if constexpr (kAtOnce < kQuads)
          extend<kAtOnce, kQuads - kAtOnce>(axis, finder, quads, keys);
      });
    }
  }

 private:
  // Its divisions would otherwise be copied for every quad.
  __device__ OUT_OF_LINE static uint4 slice_shares(kernels::SliceAxis axis, int64_t first_row) {
    uint32_t shares[kQuad] = {};
    axis.add_to_keys(first_row, kQuad, shares);
    return {shares[0], shares[1], shares[2], shares[3]};
  }

  // Takes one axis into the keys of kCount quads.
  template <int kFirst, int kCount, class Value, int kSpacing, int kQuads>
  __device__ void extend(const kernels::BinAxis& axis, const kernels::BinFinder<Value>& finder,
                         const QuadsAlong<kSpacing>& quads, uint32_t (&keys)[kQuads][kQuad]) const {
    kernels::Word<sizeof(Value)> words[kCount][kQuad];
    fetch<sizeof(Value) == 8>(axis.samples, 0, axis.stride,
                              QuadsAlong<kSpacing>{quads.offset(kFirst, 1), quads.count(kFirst)},
                              words);

    Value samples[kCount][kQuad];
    if constexpr (std::is_floating_point_v<Value>) {
      convert(axis.samples.type, kernels::Portion::whole, words, samples);
    } else {
      const Value zero =
          axis.samples.type == ElementType::int64 ? kernels::to_domain<Value>(int64_t{0}) : 0;
      UNROLL
      for (int i = 0; i < kCount * kQuad; ++i)
        samples[i / kQuad][i % kQuad] = words[i / kQuad][i % kQuad] + zero;
    }
    UNROLL
    for (int q = 0; q < kCount; ++q) {
      uint32_t bins[kQuad];
      find_bins(finder, samples[q], bins);
      UNROLL
      for (int i = 0; i < kQuad; ++i) {
        uint32_t& key = keys[kFirst + q][i];
        key = kernels::Binning::extend_key(key, bins[i], finder.covers(samples[q][i]),
                                           axis.key_stride);
      }
    }
  }

  // The four searches go side by side, so that their loads overlap.
  template <class Value>
  __device__ void find_bins(const kernels::BinFinder<Value>& finder, const Value (&samples)[kQuad],
                            uint32_t (&bins)[kQuad]) const {
    bool is_in_doubt[kQuad];
    const bool has_doubts = kernels::with_spacing(finder.spacing, [&](auto spacing) {
      bool any = false;
      UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const auto proposed =
            finder.template propose<decltype(spacing)::value>(samples[i], tables_);
        bins[i] = proposed.bin;
        any |= is_in_doubt[i] = proposed.may_be_low;
      }
      return any;
    });
    if (!has_doubts) return;
    const auto search = finder.search(tables_);
#pragma unroll 1
    for (uint32_t leap = finder.longest_leap; leap > 0; leap /= 2) {
      UNROLL
      for (int i = 0; i < kQuad; ++i) {
        if (is_in_doubt[i]) bins[i] = search.leap_if_past(bins[i], leap, samples[i]);
      }
    }
  }

  const kernels::Keys& keys_;
  const kernels::BinAxis* axes_;
  const std::byte* tables_;
};

}  // namespace warptally::cuda
