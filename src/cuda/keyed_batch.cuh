// What every keyed kernel does with its rows: load them, check them, and add them to some totals.
#pragma once

#include "cuda/block_sink.cuh"
#include "cuda/key_sources.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {

// Calls use(Mode{}, std::type_identity<KeySource>{}). All products share one mode, which keeps the
// build short.
template <class Use>
auto with_keyed_mode(const kernels::KeyedStep& step, Use use) {
  const auto use_mode = [&](auto mode) {
    return step.keys.are_bins() ? use(mode, std::type_identity<BinnedKeys>{})
                                : use(mode, std::type_identity<GivenKeys>{});
  };
  if (step.counts_rows()) return use_mode(OnesMode{});
  if (step.has_float_terms) return use_mode(FloatsMode{});
  return step.addends.kind == kernels::Addends::Kind::doubles ? use_mode(DoublesMode{})
                                                              : use_mode(GeneralMode{});
}

template <class Mode, class KeySource, int kQuads, int kThreads>
class KeyedBatch {
 public:
  using Real = Mode::Real;
  static constexpr int kSpacing = kQuad * kThreads;
  static constexpr int kRows = kQuads * kSpacing;  // for the whole block

  // After take_part(): the rows that the window takes.
  uint32_t groups[kQuads][kQuad];
  Real values[kQuads][kQuad] = {};

  // Fetches this thread's share of the rows from `first` on, stopping at `end`.
  __device__ KeyedBatch(const KeyedRows& rows, const KeySource& source, uint32_t first,
                        uint32_t end)
      : step_(rows.step),
        is_repeat_(rows.is_repeat),
        quads_{rows.first_row + first + kQuad * threadIdx.x,
               static_cast<int>(end - first - kQuad * threadIdx.x)} {
    // Finding bins waits for the samples, so the addends are asked for first if registers allow.
    constexpr bool kKeysComeFirst = !KeySource::kAreBins || kQuads * sizeof(Real) > 8;
    if constexpr (kKeysComeFirst) source.fetch_keys(quads_, keys_);
    addends_.fetch_from(step_.addends, {}, step_.strides, quads_, quads_);
    if constexpr (!kKeysComeFirst) source.fetch_keys(quads_, keys_);
  }

  // Sends outliers the slow way, and the thread's first bad key, after which it clears
  // `reports_keys`.
  __device__ void take_part(int part, kernels::Reach reach, bool& reports_keys) {
    const uint32_t bound = KeySource::bound(step_.keys);
    const uint32_t cap = KeySource::cap(step_.keys);
    if constexpr (!Mode::kCounts) {
      Real weights[kQuads][kQuad] = {};
      addends_.get_part(step_.addends, part, values, weights);
    }
    bool takes_all = quads_.count(kQuads - 1) >= kQuad;
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i) {
      const uint32_t group = groups[i / kQuad][i % kQuad] = min(keys_[i / kQuad][i % kQuad], cap);
      if constexpr (KeySource::kAreBins) {
        if (!Mode::kCounts && group >= bound) leave_out(i);
        takes_all &= is_in_reach(i, reach);
      } else {
        takes_all &= (group < bound) & is_in_reach(i, reach);
      }
    }
    if (takes_all) return;

    uint32_t slow_rows = 0;
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i) {
      uint32_t& group = groups[i / kQuad][i % kQuad];
      const bool exists = i % kQuad < quads_.count(i / kQuad);
      if (KeySource::kAreBins && Mode::kCounts) {
        if (!exists) group = kNoGroup;
        continue;
      }
      const bool is_taken = group < bound && is_in_reach(i, reach);
      if (exists && !is_taken &&
          (KeySource::kAreBins || group < bound || std::exchange(reports_keys, false)))
        slow_rows |= 1U << i;
      if (!exists || !is_taken) group = kNoGroup;
    }
    if (is_repeat_) return;
    kernels::for_each_bit(slow_rows, [&](int i) {
      const int64_t row = quads_.offset(i / kQuad, 1) + i % kQuad;
      step_.add_slowly(row, KeySource::key_at(step_.keys, row), part);
    });
  }

 private:
  // Samples in no bin are ordinary, and must not take their warp off the fast paths. So they add
  // zero, to groups that differ from lane to lane.
  __device__ void leave_out(int i) {
    groups[i / kQuad][i % kQuad] = __umulhi(threadIdx.x * 0x9e3779b1U, step_.keys.num_groups);
    values[i / kQuad][i % kQuad] = 0;
  }

  __device__ bool is_in_reach(int i, kernels::Reach reach) const {
    if constexpr (Mode::kCounts) {
      return true;
    } else {
      const Real value = values[i / kQuad][i % kQuad];
      return (value == 0) | reach.takes(exact::to_term(value).exponent);
    }
  }

  const kernels::KeyedStep& step_;
  const bool& is_repeat_;
  QuadsAlong<kSpacing> quads_;
  uint32_t keys_[kQuads][kQuad] = {};
  AddendBatch<Mode, kQuads> addends_;
};

// Floats whose bits all lie in the main limb and the next are cut by a few float operations, for a
// third of what the general way takes.
class MainLimb {
 public:
  __device__ explicit MainLimb(const kernels::Reach& reach) : limb_(reach.main_limb) {
    const int base = reach.origin + limb_ * exact::kDigitBits;
    if (base < -126 || base > 70) return;  // these constants would not be floats, so it holds none
    least_ = kernels::power_of_two<float>(base + 23);
    beyond_ = kernels::power_of_two<float>(base + exact::kDigitBits + 22);
    rounder_ = 3 * beyond_;
    to_units_ = kernels::power_of_two<float>(-base);
  }

  [[nodiscard]] __device__ int limb() const { return limb_; }
  [[nodiscard]] __device__ bool holds(float value) const {
    return (fabsf(value) < beyond_) & ((fabsf(value) >= least_) | (value == 0));
  }

  // The rounder's last bit is one unit of the upper limb, so adding it leaves that piece in the
  // sum's last bits. What rounding took off is exact, and a whole number of the lower limb's units.
  __device__ void cut(float value, int32_t (&pieces)[2]) const {
    const float rounded = value + rounder_;
    pieces[1] = __float_as_int(rounded) - __float_as_int(rounder_);
    pieces[0] = __float2int_rn((value - (rounded - rounder_)) * to_units_);
  }

 private:
  int limb_;
  float least_ = 0;
  float beyond_ = 0;
  float rounder_ = 0;
  float to_units_ = 0;
};

// Totals for a run of groups, all in shared memory.
class StagedTotals : public BlockSink {
 public:
  __device__ StagedTotals(const Staging& staging, int num_limbs)
      : BlockSink(staging), num_limbs_(num_limbs) {}

  // Rows with no group go to one more limb, which spares a branch. These bytes must follow the
  // limbs.
  static constexpr int kSpareBytes = 4 * WarpTeam::kSize;
  __device__ void count(uint32_t group) const {
    StagedLimbs::count(min(group, static_cast<uint32_t>(staging_.num_staged)), 1);
  }

  template <int kCount>
  __device__ void add(uint32_t group, int first_limb, const int32_t (&pieces)[kCount]) const {
    add_staged(group * num_limbs_ + first_limb, pieces);
  }

  // The whole warp calls this. It declines if a value does not fit, or if many quads have one key
  // and there are too few copies to spread them over.
  __device__ bool try_add(const MainLimb& main, const uint32_t (&groups)[kQuad],
                          const float (&values)[kQuad]) const {
    const int most_same_key_quads = staging_.copy_bits >= 3 ? WarpTeam::kSize : 6;
    bool fits = is_a_group(groups[0] | groups[1] | groups[2] | groups[3]);
    UNROLL
    for (const float value : values) fits &= main.holds(value);
    const WarpTeam team;
    if (team.ballot(fits) != kAllLanes ||
        __popc(team.ballot(groups[0] == groups[1] && groups[0] == groups[3])) >
            most_same_key_quads) {
      return false;
    }
    int firsts[kQuad];
    int32_t pieces[kQuad][2];
    UNROLL
    for (int i = 0; i < kQuad; ++i) {
      firsts[i] = groups[i] * num_limbs_ + main.limb();
      main.cut(values[i], pieces[i]);
    }
    add_each(firsts, pieces, home());
    return true;
  }

 private:
  int num_limbs_;
};

// The whole warp calls this. `totals` has count(group or none) and add(group, first limb, pieces).
// Lanes that add to one word take turns, so neighbours that share their limbs, as sorted keys do,
// are added as one.
template <class Mode, class Totals>
__device__ void add_quad(const Totals& totals, const uint32_t (&groups)[kQuad],
                         const typename Mode::Real (&values)[kQuad], int origin,
                         const MainLimb& main) {
  if constexpr (Mode::kCounts) {
    UNROLL
    for (const uint32_t group : groups) totals.count(group);
  } else {
    if constexpr (std::is_same_v<Mode, FloatsMode> && std::is_same_v<Totals, StagedTotals>) {
      if (totals.try_add(main, groups, values)) return;
    }
    decltype(cut(exact::to_term(values[0]), origin)) pieces[kQuad];
    UNROLL
    for (int i = 0; i < kQuad; ++i) pieces[i] = cut(exact::to_term(values[i]), origin);
    UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const int next = min(i + 1, kQuad - 1);
      if (next != i && groups[i] == groups[next] &&
          pieces[i].first_limb == pieces[next].first_limb) {
        UNROLL
        for (int p = 0; p < static_cast<int>(std::size(pieces[i].values)); ++p)
          pieces[next].values[p] += pieces[i].values[p];
      } else if (groups[i] != kNoGroup) {
        totals.add(groups[i], pieces[i].first_limb, pieces[i].values);
      }
    }
  }
}

}  // namespace warptally::cuda
