// Sums in registers, where a block, a warp or a quarter of one reads along a run.

#include "cuda/register_sums.cuh"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::SlowSums;

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / WarpTeam::kSize;
// Stretches shorter than this take a warp rather than a block.
constexpr int64_t kShortestForBlock = 2048;
// And these, a quarter of a warp.
constexpr int64_t kShortestForWarp = 128;
constexpr int kQuarter = WarpTeam::kSize / 4;

// Leaves the sums of each `num_lanes` lanes in their first. Returns false to a lane that lost
// anything.
__device__ bool merge_lanes(Expansion& sum, int num_lanes) {
  // Short sums nearly always merge in one double, as in sum_in_one_double().
  double lower = __dadd_rd(sum.high, sum.low);
  double upper = __dadd_ru(sum.high, sum.low);
  for (int distance = num_lanes / 2; distance > 0; distance /= 2) {
    lower = __dadd_rd(lower, __shfl_xor_sync(kAllLanes, lower, distance));
    upper = __dadd_ru(upper, __shfl_xor_sync(kAllLanes, upper, distance));
  }
  if (WarpTeam{}.ballot(lower != upper) == 0) {
    sum = {upper, 0};
    return kernels::is_finite(upper);
  }
  bool is_exact = true;
#pragma unroll 1
  for (int distance = num_lanes / 2; distance > 0; distance /= 2) {
    const Expansion other{__shfl_down_sync(kAllLanes, sum.high, distance),
                          __shfl_down_sync(kAllLanes, sum.low, distance)};
    if (WarpTeam{}.rank() % num_lanes < distance) is_exact &= sum.add(other);
  }
  return is_exact;
}

template <class Mode>
__device__ bool merge_lanes(FastSums& sums, int num_lanes) {
  bool is_exact = merge_lanes(sums.parts[0], num_lanes);
  if (Mode::kMostParts == 2) is_exact &= merge_lanes(sums.parts[1], num_lanes);
  if (Mode::kMayHaveWeights) is_exact &= merge_lanes(sums.weight, num_lanes);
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
    return all(is_exact);
  }
};

// With 64 bytes for each thread, three blocks keep a multiprocessor's share of the memory busy.
template <class Mode>
constexpr int kQuadsAlong = 16 / sizeof(typename Mode::Word) / (Mode::kMayHaveWeights ? 2 : 1);
template <class Mode>
constexpr int kBlocksAlong = Mode::kMayHaveWeights || std::is_same_v<Mode, LongsMode> ? 3 : 4;

// Calls visit(start of the run, quads, number) for each of this thread's batches of a stretch,
// until it returns false.
template <class Mode, int kTeamSize, class Visit>
__device__ void for_each_batch(const Reduction& reduction, const Stretch& stretch, int64_t column,
                               Visit visit) {
  constexpr int kStep = kQuadsAlong<Mode> * kQuad * kTeamSize;
  const int lead = kQuad * static_cast<int>(threadIdx.x % kTeamSize);
  bool goes_on = true;
  uint32_t number = 0;
  reduction.for_each_run(stretch, column, [&](const Offsets& start, int64_t first, int64_t count) {
    for (QuadsAlong<kQuad * kTeamSize> quads{first + lead, static_cast<int>(count) - lead};
         goes_on && quads.num_left > 0; quads.first += kStep, quads.num_left -= kStep) {
      goes_on = visit(start, quads, ++number);
    }
  });
}

// Changes nothing, and returns false, if the registers would lose anything.
template <class Mode, class Quads>
__device__ bool add_batch(const Reduction& reduction, const Offsets& start, const Quads& quads,
                          FastSums& sums) {
  AddendBatch<Mode, kQuadsAlong<Mode>> batch;
  batch.fetch_from(reduction.addends, start, reduction.run.strides, quads, quads);
  FastSums next = sums;
  bool is_exact = true;
  for_each_channel(reduction, batch, [&](auto channel, auto addend_at, bool are_short) {
    is_exact &= add_all<kQuadsAlong<Mode> * kQuad>(
        channel(next), are_short, [&](int i) { return addend_at(i / kQuad, i % kQuad); });
  });
  if (is_exact) sums = next;
  return is_exact;
}

// The batches that a thread has put off: a few by number, and then all from some number on.
struct PutOff {
  static constexpr int kBits = 16;

  uint64_t few = 0;
  uint32_t all_from = UINT32_MAX;

  [[nodiscard]] __device__ bool is_empty() const { return few == 0 && all_from == UINT32_MAX; }

  // Returns false if that put off all the rest too.
  __device__ bool add(uint32_t number) {
    if (few >> (64 - kBits) != 0 || number >> kBits != 0) {
      all_from = number;
      return false;
    }
    few = few << kBits | number;
    return true;
  }

  [[nodiscard]] __device__ bool has(uint32_t number) const {
    for (uint64_t rest = few; rest != 0; rest >>= kBits) {
      if (static_cast<uint16_t>(rest) == number) return true;
    }
    return number >= all_from;
  }
};

// Finishes a stretch that did not fit the registers. A batch that does not fit goes to a slow sum,
// with the registers, which clears out whatever huge value was to blame. The team meets in limbs.
template <class Mode, int kTeamSize>
__device__ OUT_OF_LINE void finish_slowly(const Reduction& reduction, int64_t index, int64_t column,
                                          FastSums sums, PutOff put_off) {
  using Team = TeamOf<kTeamSize>;
  const Stretch stretch = reduction.stretch(index);
  SlowSums slow;
  for_each_batch<Mode, kTeamSize>(
      reduction, stretch, column, [&](const Offsets& start, const auto& quads, uint32_t number) {
        if (!put_off.has(number)) return !put_off.is_empty();
        if (add_batch<Mode>(reduction, start, quads, sums)) return true;
        slow.add(std::exchange(sums, {}));
#pragma unroll 1
        for (int i = 0; i < kQuadsAlong<Mode> * kQuad && i % kQuad < quads.count(i / kQuad); ++i) {
          reduction.add_slowly(
              slow, start + reduction.run.strides * (quads.offset(i / kQuad, 1) + i % kQuad));
        }
        return !reduction.is_decided(slow);
      });
  slow.add(sums);
  if (Team::rank() == 0) slow.weight.add(reduction.count_of(stretch));
  if (stretch.split != Stretch::kWhole)
    return reduction.layout.add(reduction.split_total(stretch, column), slow);

  __shared__ int64_t all_limbs[kThreads / kTeamSize][kernels::SplitLayout::kMostLimbs];
  int64_t* const limbs = all_limbs[threadIdx.x / kTeamSize];
  for (int i = Team::rank(); i < kernels::SplitLayout::kMostLimbs; i += kTeamSize) limbs[i] = 0;
  Team::sync();
  reduction.layout.add(limbs, slow);
  Team::sync();
  if (Team::rank() == 0)
    reduction.layout.store(limbs, reduction.results, reduction.result_index(stretch, column), slow);
}

// Each team takes one item and makes no call until its last step. So nothing is spilled to local
// memory, where a read would wait as long as one of the input's does.
template <class Mode, int kTeamSize>
__global__ void __launch_bounds__(kThreads, kBlocksAlong<Mode>)
    sum_along(const GRID_CONSTANT Reduction reduction, int64_t first_item, int64_t end_item) {
  using Team = TeamOf<kTeamSize>;
  const int64_t item = first_item + (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kTeamSize;
  if (item >= end_item) return;
  const int64_t index = item / reduction.columns.length;
  const int64_t column = item - index * reduction.columns.length;
  const Stretch stretch = reduction.stretch(index);
  FastSums sums;
  PutOff put_off;
  for_each_batch<Mode, kTeamSize>(
      reduction, stretch, column, [&](const Offsets& start, const auto& quads, uint32_t number) {
        return add_batch<Mode>(reduction, start, quads, sums) || put_off.add(number);
      });
  FastSums merged = sums;
  if (!Team::template merge<Mode>(merged, put_off.is_empty()))
    return finish_slowly<Mode, kTeamSize>(reduction, index, column, sums, put_off);
  if (Team::rank() == 0) reduction.deliver(stretch, column, merged);
}

// The time of a short stretch goes on finding and merging it, so a warp takes four at once. It
// stays together, and does again any that did not fit the registers.
template <class Mode>
__global__ void __launch_bounds__(kThreads, kBlocksAlong<Mode>)
    sum_along_short(const GRID_CONSTANT Reduction reduction, int64_t first_item, int64_t end_item) {
  const int64_t wanted = first_item + (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kQuarter;
  const int64_t item = min(wanted, end_item - 1);
  const int64_t index = item / reduction.columns.length;
  const int64_t column = item - index * reduction.columns.length;
  const Stretch stretch = reduction.stretch(index);
  FastSums sums;
  bool is_exact = true;
  for_each_batch<Mode, kQuarter>(reduction, stretch, column,
                                 [&](const Offsets& start, const auto& quads, uint32_t) {
                                   return is_exact = add_batch<Mode>(reduction, start, quads, sums);
                                 });
  is_exact &= merge_lanes<Mode>(sums, kQuarter);

  const WarpTeam warp;
  const uint32_t lossy_lanes = warp.ballot(!is_exact && item == wanted);
  const auto has_lost = [&](int first_lane) {
    return static_cast<uint8_t>(lossy_lanes >> first_lane) != 0;
  };
  if (warp.rank() % kQuarter == 0 && item == wanted && !has_lost(warp.rank()))
    reduction.deliver(stretch, column, sums);
  for (int lane = 0; lossy_lanes != 0 && lane < WarpTeam::kSize; lane += kQuarter) {
    if (!has_lost(lane)) continue;
    __syncwarp();  // the last one's limbs have been read
    const int64_t lossy = wanted - warp.rank() / kQuarter + lane / kQuarter;
    finish_slowly<Mode, WarpTeam::kSize>(reduction, lossy / reduction.columns.length,
                                         lossy % reduction.columns.length, {}, {.all_from = 0});
  }
}

}  // namespace

void launch_sums_along(const Reduction& reduction, Queue queue) {
  const int64_t num_columns = reduction.columns.length;
  const int64_t length = std::min(reduction.run.length, reduction.stretch_length);
  // A large team is quicker for one stretch, and small ones are cheaper for very many.
  const bool are_many = reduction.num_stretches() * num_columns >= 64 * queue.num_multiprocessors;
  const int scale = are_many ? 16 : 1;
  with_reduction_mode(reduction, [&]<class Mode>(Mode) {
    const auto launch = [&](auto kernel, int team_size) {
      launch_items(kernel, reduction, num_columns, kThreads / team_size, kThreads, queue);
    };
    if (length >= scale * kShortestForBlock) return launch(sum_along<Mode, kThreads>, kThreads);
    if (length >= scale * kShortestForWarp)
      return launch(sum_along<Mode, WarpTeam::kSize>, WarpTeam::kSize);
    launch(sum_along_short<Mode>, kQuarter);
  });
}

}  // namespace warptally::cuda
