// Sums in registers, along runs or across columns. See kernels/reduction.hpp.

#include "cuda/batch.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::Expansion;
using kernels::FastSums;
using kernels::Offsets;
using kernels::Reduction;
using kernels::SlowSums;
using kernels::Stretch;

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / WarpTeam::kSize;
// Stretches shorter than this take a warp rather than a block.
constexpr int64_t kShortestForBlock = 4096;

template <int kCount, class Get>
__device__ bool add_all(Expansion& sum, bool are_short, Get value_at) {
  if (double subtotal = 0; are_short && kernels::sum_in_one_double<kCount>(value_at, subtotal)) {
    return sum.add(subtotal);
  }
  bool is_exact = true;
  UNROLL
  for (int i = 0; i < kCount; ++i) is_exact &= sum.add(value_at(i));
  return is_exact;
}

// Calls add(channel, addend_at(quad, i), are_short) for each part and for the weights. A channel
// picks an expansion out of a FastSums.
template <class Mode, int kQuads, class Add>
__device__ void for_each_channel(const Reduction& reduction, const AddendBatch<Mode, kQuads>& batch,
                                 Add add) {
  const kernels::Addends& addends = reduction.addends;
  typename Mode::Real values[kQuads][kQuad];
  typename Mode::Real weights[kQuads][kQuad];
  batch.get_part(addends, 0, values, weights);
  if (Mode::kMayHaveWeights && addends.skips_nan) {
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i) {
      auto& value = values[i / kQuad][i % kQuad];
      weights[i / kQuad][i % kQuad] = isnan(value) ? -1 : 0;
      value = isnan(value) ? 0 : value;
    }
  }
  const auto value_at = [&](int quad, int i) -> double {
    const double value = values[quad][i];
    return std::is_same_v<Mode, NarrowMode> && addends.is_weighted ? value * weights[quad][i]
                                                                   : value;
  };
  add([](FastSums& sums) -> Expansion& { return sums.parts[0]; }, value_at,
      std::is_same_v<Mode, FloatsMode> || addends.are_short());
  if (Mode::kMayHaveWeights && (reduction.sums_weights() || addends.skips_nan)) {
    add([](FastSums& sums) -> Expansion& { return sums.weight; },
        [&](int quad, int i) -> double { return weights[quad][i]; }, Mode::kMostParts == 1);
  }
  if (Mode::kMostParts == 2 && addends.num_parts == 2) {
    batch.get_part(addends, 1, values, weights);
    add([](FastSums& sums) -> Expansion& { return sums.parts[1]; }, value_at, !addends.is_weighted);
  }
}

// Leaves the sums of `num_lanes` lanes in the first. Returns false to a lane that lost anything.
template <class Mode>
__device__ bool merge_lanes(FastSums& sums, int num_lanes) {
  bool is_exact = true;
#pragma unroll 1
  for (int distance = num_lanes / 2; distance > 0; distance /= 2) {
    const auto merge = [&](Expansion& mine) {
      const Expansion other{__shfl_down_sync(kAllLanes, mine.high, distance),
                            __shfl_down_sync(kAllLanes, mine.low, distance)};
      if (WarpTeam{}.rank() < distance) is_exact &= mine.add(other);
    };
    merge(sums.parts[0]);
    if (Mode::kMostParts == 2) merge(sums.parts[1]);
    if (Mode::kMayHaveWeights) merge(sums.weight);
  }
  return is_exact;
}

// The threads that share a stretch: a warp, or the block.
template <int kSize>
struct TeamOf {
  static constexpr bool kIsBlock = kSize == kThreads;

  __device__ static int rank() { return threadIdx.x % kSize; }
  __device__ static void sync() { kIsBlock ? __syncthreads() : __syncwarp(); }
  __device__ static bool all(bool vote) {
    return (kIsBlock ? __syncthreads_and(vote) : __all_sync(kAllLanes, vote)) != 0;
  }

  // Leaves the team's sums in its first thread, unless it returns false to all.
  template <class Mode>
  __device__ static bool merge(FastSums& sums, bool is_exact) {
    is_exact &= merge_lanes<Mode>(sums, WarpTeam::kSize);
    if constexpr (kIsBlock) {
      __shared__ double words[kWarps][sizeof(FastSums) / sizeof(double)];
      if (WarpTeam{}.rank() == 0) memcpy(words[threadIdx.x / WarpTeam::kSize], &sums, sizeof(sums));
      sync();
      if (threadIdx.x < WarpTeam::kSize) {
        memcpy(&sums, words[threadIdx.x % kWarps], sizeof(sums));
        is_exact &= merge_lanes<Mode>(sums, kWarps);
      }
    }
    return all(is_exact);  // also keeps the next merge from overwriting `words` too soon
  }
};

// Changes nothing, and returns false, if the registers would lose anything.
template <class Mode, int kQuads, class Quads>
__device__ bool add_batch(const Reduction& reduction, const Offsets& start, const Quads& quads,
                          FastSums& sums) {
  AddendBatch<Mode, kQuads> batch;
  batch.fetch_from(reduction.addends, start, reduction.run.strides, quads, quads);
  FastSums next = sums;
  bool is_exact = true;
  for_each_channel(reduction, batch, [&](auto channel, auto addend_at, bool are_short) {
    is_exact &= add_all<kQuads * kQuad>(channel(next), are_short,
                                        [&](int i) { return addend_at(i / kQuad, i % kQuad); });
  });
  if (is_exact) sums = next;
  return is_exact;
}

// Takes the registers' sums too, which clears out whatever huge value made them lose bits.
template <int kSpacing>
__device__ OUT_OF_LINE void spill_batch(const Reduction& reduction, SlowSums& slow, FastSums sums,
                                        Offsets start, QuadsAlong<kSpacing> quads, int num_quads) {
  slow.add(sums);
  for (int q = 0; q < num_quads; ++q) {
    for (int i = 0; i < min(quads.count(q), kQuad); ++i) {
      reduction.add_slowly(slow, start + reduction.run.strides * (quads.offset(q, 1) + i));
    }
  }
}

// For a stretch that did not fit the registers: the team meets in limbs.
template <class Team>
__device__ OUT_OF_LINE void deliver_together(const Reduction& reduction, Stretch stretch,
                                             int64_t column, SlowSums& slow, FastSums sums,
                                             int64_t* shared_limbs) {
  const bool is_whole = stretch.split == Stretch::kWhole;
  slow.add(sums);
  if (Team::rank() == 0) slow.weight.add(reduction.count_of(stretch));
  if (!is_whole) return reduction.layout.add(reduction.split_total(stretch, column), slow);
  for (int i = Team::rank(); i < reduction.layout.num_limbs();
       i += Team::kIsBlock ? kThreads : WarpTeam::kSize) {
    shared_limbs[i] = 0;
  }
  Team::sync();
  reduction.layout.add(shared_limbs, slow);
  Team::sync();
  if (Team::rank() == 0)
    reduction.layout.store(shared_limbs, reduction.results, reduction.result_index(stretch, column),
                           slow);
  Team::sync();
}

template <class Mode>
constexpr int kBlocksAlong = std::is_same_v<Mode, GeneralMode> ? 2
                             : Mode::kMayHaveWeights           ? 3
                                                               : 4;

template <class Mode, int kTeamSize>
__global__ void __launch_bounds__(kThreads, kBlocksAlong<Mode>)
    sum_along(const __grid_constant__ Reduction reduction, int64_t num_items) {
  using Team = TeamOf<kTeamSize>;
  // At least 48 KB in flight for each multiprocessor.
  constexpr int kQuads = std::is_same_v<Mode, FloatsMode> ? 4 : 2;
  constexpr int kSpacing = kQuad * kTeamSize;
  constexpr int kTeams = kThreads / kTeamSize;
  __shared__ int64_t shared_limbs[kTeams][kernels::SplitLayout::kMostLimbs];
  const int team = threadIdx.x / kTeamSize;

  for (int64_t item = int64_t{blockIdx.x} * kTeams + team; item < num_items;
       item += int64_t{gridDim.x} * kTeams) {
    const int64_t index = item / reduction.columns.length;
    const int64_t column = item - index * reduction.columns.length;
    FastSums sums;
    SlowSums slow;
    bool has_spilled = false;
    reduction.for_each_run(
        reduction.stretch(index), column, [&](const Offsets& start, int64_t first, int64_t count) {
          QuadsAlong<kSpacing> quads{first + kQuad * Team::rank(),
                                     static_cast<int>(count) - kQuad * Team::rank()};
          const auto advance = [&] {
            quads.first += kQuads * kSpacing;
            quads.num_left -= kQuads * kSpacing;
          };
          for (;; advance()) {
            // The inner loop makes no call, so that it keeps everything in registers.
            while (quads.num_left > 0 && add_batch<Mode, kQuads>(reduction, start, quads, sums))
              advance();
            if (quads.num_left <= 0) break;
            spill_batch(reduction, slow, std::exchange(sums, {}), start, quads, kQuads);
            has_spilled = true;
            if (reduction.is_decided(slow)) break;
          }
        });

    // Found again, rather than held in registers through the loop.
    const Stretch stretch = reduction.stretch(index);
    FastSums merged = sums;
    if (!Team::template merge<Mode>(merged, !has_spilled)) {
      deliver_together<Team>(reduction, stretch, column, slow, sums, shared_limbs[team]);
    } else if (Team::rank() == 0 && !reduction.try_deliver(stretch, column, merged)) {
      slow.add(merged);
      reduction.deliver(stretch, column, slow);
    }
  }
}

// One quad of columns in each of several rows.
template <int kRows>
struct QuadsAcross {
  int64_t offsets[kRows];
  int num_rows;
  int num_columns;

  __device__ int64_t offset(int row, int64_t /*stride*/) const { return offsets[row]; }
  __device__ int count(int row) const { return row < num_rows ? num_columns : 0; }
};

template <class Mode>
__global__ void __launch_bounds__(kThreads, 2)
    sum_across(const __grid_constant__ Reduction reduction, int64_t num_items) {
  constexpr int kRows = 32 / sizeof(typename Mode::Word) / (Mode::kMayHaveWeights ? 2 : 1);
  const int64_t num_quads = kernels::ceil_div(reduction.columns.length, kQuad);
  for (int64_t item = int64_t{blockIdx.x} * kThreads + threadIdx.x; item < num_items;
       item += int64_t{gridDim.x} * kThreads) {
    const int64_t index = item / num_quads;
    const Stretch stretch = reduction.stretch(index);
    if (stretch.split == Stretch::kNothing) continue;
    const int64_t first_column = (item - index * num_quads) * kQuad;
    const auto num_columns =
        static_cast<int>(kernels::lesser<int64_t>(reduction.columns.length - first_column, kQuad));
    FastSums sums[kQuad];
    uint32_t lossy_columns = 0;
    reduction.for_each_run(
        stretch, first_column, [&](const Offsets& start, int64_t first, int64_t count) {
          for (auto num_left = static_cast<int>(count); num_left > 0;
               num_left -= kRows, first += kRows) {
            QuadsAcross<kRows> value_quads{{}, num_left, num_columns};
            QuadsAcross<kRows> weight_quads = value_quads;
            UNROLL
            for (int row = 0; row < kRows; ++row) {
              const Offsets step = reduction.step_to(first + min(row, num_left - 1));
              value_quads.offsets[row] = step.value;
              weight_quads.offsets[row] = step.weight;
            }
            AddendBatch<Mode, kRows> batch;
            batch.fetch_from(reduction.addends, start, reduction.columns.strides, value_quads,
                             weight_quads);
            for_each_channel(reduction, batch, [&](auto channel, auto addend_at, bool are_short) {
              UNROLL
              for (int c = 0; c < kQuad; ++c) {
                if (!add_all<kRows>(channel(sums[c]), are_short,
                                    [&](int row) { return addend_at(row, c); })) {
                  lossy_columns |= 1U << c;
                }
              }
            });
          }
        });
    UNROLL
    for (int c = 0; c < kQuad; ++c) {
      if (c < num_columns && (lossy_columns >> c & 1) == 0)
        reduction.deliver(stretch, first_column + c, sums[c]);
    }
    kernels::for_each_bit(lossy_columns,
                          [&](int c) { reduction.redo_slowly(stretch, first_column + c); });
  }
}

template <class Mode>
void launch(const Reduction& reduction, Queue queue) {
  const auto start = [&](auto kernel, int64_t items_per_stretch, int items_per_block) {
    const int64_t num_items = reduction.num_stretches() * items_per_stretch;
    const int64_t num_blocks =
        std::min<int64_t>(kernels::ceil_div(num_items, items_per_block), 1 << 20);
    kernel<<<num_blocks, kThreads, 0, queue.stream>>>(reduction, num_items);
  };
  const int64_t num_columns = reduction.columns.length;
  if (reduction.goes_across)
    return start(sum_across<Mode>, kernels::ceil_div(num_columns, kQuad), kThreads);
  if (std::min(reduction.run.length, reduction.stretch_length) >= kShortestForBlock) {
    return start(sum_along<Mode, kThreads>, num_columns, 1);
  }
  start(sum_along<Mode, WarpTeam::kSize>, num_columns, kWarps);
}

}  // namespace

void launch_reduction(const Reduction& reduction, Queue queue) {
  using Kind = kernels::Addends::Kind;
  const Kind kind = reduction.addends.kind;
  if (kind == Kind::floats) launch<FloatsMode>(reduction, queue);
  if (kind == Kind::doubles) launch<DoublesMode>(reduction, queue);
  if (kind == Kind::narrow) launch<NarrowMode>(reduction, queue);
  if (kind == Kind::general) launch<GeneralMode>(reduction, queue);
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
