// The nearest centres of sketched rows: tensor cores draw up shortlists, and duels settle them.

#include <cuda_fp16.h>

#include "backend/tuning.hpp"
#include "cuda/launch.hpp"
#include "cuda/score_tracker.cuh"
#include "kernels/duel.hpp"

namespace warptally::cuda {
namespace {

using kernels::SketchStep;

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / WarpTeam::kSize;
constexpr int kWarpRows = 16;
constexpr int kScoringBlocksPerMultiprocessor = 5;
constexpr int kSettlingBlocksPerMultiprocessor = 8;

__device__ void prefetch(const void* place) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
}

// Adds the products of two runs of halves.
template <class Halves>
__device__ float add_products(float dot, Halves row, Halves center) {
  struct Pairs {
    __half2 pairs[sizeof(Halves) / sizeof(__half2)];
  };
  const auto x = kernels::bit_cast<Pairs>(row);
  const auto c = kernels::bit_cast<Pairs>(center);
  UNROLL
  for (size_t i = 0; i < sizeof(Halves) / sizeof(__half2); ++i) {
    dot = fmaf(__low2float(x.pairs[i]), __low2float(c.pairs[i]), dot);
    dot = fmaf(__high2float(x.pairs[i]), __high2float(c.pairs[i]), dot);
  }
  return dot;
}

// Adds the products of 16 rows and 8 centres over 16 columns, of which each lane brings four.
// Quad q brings rows q and q + 8, and centre q. Its lane j gets those rows by centres 2j and 2j
// + 1.
__device__ void multiply_add(float* dots, uint2 upper_row, uint2 lower_row, uint2 center) {
#if __CUDA_ARCH__ < 750
  const auto from = [](int quad, int lane, uint2 halves) {
    return kernels::bit_cast<uint2>(
        WarpTeam{}.from(quad * kQuadLanes + lane, kernels::bit_cast<uint64_t>(halves)));
  };
  const int quad = WarpTeam{}.rank() / kQuadLanes;
#pragma unroll 1
  for (int lane = 0; lane < kQuadLanes; ++lane) {
    const uint2 rows[] = {from(quad, lane, upper_row), from(quad, lane, lower_row)};
    const uint2 centers[] = {from(2 * quad_lane(), lane, center),
                             from(2 * quad_lane() + 1, lane, center)};
    UNROLL
    for (int i = 0; i < 4; ++i) dots[i] = add_products(dots[i], rows[i / 2], centers[i % 2]);
  }
#else
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, "
      "{%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, "
      "{%0, %1, %2, %3};"
#endif
      : "+f"(dots[0]), "+f"(dots[1]), "+f"(dots[2]), "+f"(dots[3])
      : "r"(upper_row.x), "r"(lower_row.x), "r"(upper_row.y), "r"(lower_row.y), "r"(center.x),
        "r"(center.y));
#endif
}

// For any GPU. Each lane of a quad loads a chunk of its own: rows and centres
// then have their columns in the same order, and it does not matter which.
//
// Short rows have no more chunks than a quad has lanes, and stay in registers.
template <bool kIsShort>
__global__ void __launch_bounds__(kThreads, kScoringBlocksPerMultiprocessor)
    score_rows(const GRID_CONSTANT SketchStep step) {
  if (step.gate.is_closed()) return;
  const int quad = WarpTeam{}.rank() / kQuadLanes;
  const uint32_t row = (blockIdx.x * kWarps + threadIdx.x / WarpTeam::kSize) * kWarpRows + quad;
  const auto num_chunks = static_cast<int>(step.row_sketch.chunks_per_point);
  const auto chunk_of = [&](int done) { return min(done + quad_lane(), num_chunks - 1); };
  const auto* rows = reinterpret_cast<const uint4*>(step.row_sketch.chunk(row, 0));
  // A lane with no chunk left has zeros for its rows, and may load any centre's.
  const auto load_row = [&](int done, int offset) {
    return done + quad_lane() < num_chunks
               ? __ldg(rows + int64_t{chunk_of(done)} * kTileRows + offset)
               : uint4{};
  };
  const uint4 first_chunks[] = {load_row(0, 0), load_row(0, RowPair::kRowsApart)};
  prefetch(step.row_sketch.notes + row);
  RowPair pair;
  for (int tile = 0; tile <= (step.centers.count - 1) / kTileCenters; ++tile) {
    const int first = tile * kTileCenters;
    const auto* centers = reinterpret_cast<const uint4*>(step.center_sketch.chunk(first + quad, 0));
    UNROLL
    for (int group = 0; group < kGroupsPerTile; ++group) {
      if (group * kGroupCenters >= step.centers.count - first) break;
      float dots[RowPair::kDotsPerGroup] = {};
      const auto add_chunks = [&](int done, uint4 upper, uint4 lower) {
        const uint4* next =
            centers + int64_t{chunk_of(done)} * kTileCenters + group * kGroupCenters;
        UNROLL
        for (int i = 0; i < kGroupCenters / 8; ++i) {
          const uint4 center = __ldg(next + 8 * i);
          multiply_add(dots + 4 * i, {upper.x, upper.y}, {lower.x, lower.y}, {center.x, center.y});
          multiply_add(dots + 4 * i, {upper.z, upper.w}, {lower.z, lower.w}, {center.z, center.w});
        }
      };
      add_chunks(0, first_chunks[0], first_chunks[1]);
      for (int done = kQuadLanes; !kIsShort && done < num_chunks; done += kQuadLanes)
        add_chunks(done, load_row(done, 0), load_row(done, RowPair::kRowsApart));
      pair.offer(group, dots, step.biases + first);
    }
    pair.end_tile(tile);
  }
  pair.conclude(step, row, step.row_sketch.notes + row, step.center_sketch.notes);
}

// One lane works out again what the tensor cores did.
__device__ float score_of(const SketchStep& step, uint32_t row, int32_t center) {
  const auto* rows = reinterpret_cast<const uint4*>(step.row_sketch.chunk(row, 0));
  const auto* centers = reinterpret_cast<const uint4*>(step.center_sketch.chunk(center, 0));
  float dot = 0;
#pragma unroll 4
  for (int64_t chunk = 0; chunk < step.row_sketch.chunks_per_point; ++chunk)
    dot = add_products(dot, __ldg(rows + chunk * kTileRows), __ldg(centers + chunk * kTileCenters));
  return fmaf(dot, -2.0F, step.biases[center]);
}

__device__ int nth_set_bit(uint32_t bits, int n) {
  for (; n > 0; --n) bits &= bits - 1;
  return __ffs(bits) - 1;
}

// The whole warp calls this.
__device__ int32_t settle(const SketchStep& step, uint32_t row, float limit) {
  // Most of a longer list is there only because it shares a place or a group with a rival.
  constexpr int kMostUnscored = 8;
  const int last_tile = (step.centers.count - 1) / kTileCenters;
  const WarpTeam team;
  kernels::Tournament tournament({&step.shard.x, row}, step.centers);
  if (limit == kernels::SketchBound::kNoLimit && step.previous.count != 0 &&
      step.shard.labels[row] != kernels::kNoLabel) {
    limit = limit_through(team, step, row, step.shard.labels[row]);
  }
  // Eight lanes take one tile name each.
  const LaneShortlist mine = static_cast<const LaneShortlist*>(
      step.scratch)[size_t{row} * kQuadLanes + team.rank() / 2 % kQuadLanes];
  const bool is_second = team.rank() % 2 == 1;
  const bool has_list = mine.places != 0 && !(is_second && mine.tiles[1] == mine.tiles[0]);
  kernels::for_each_bit(team.ballot(has_list) & 0xff, [&](int lane) {
    const auto list =
        kernels::bit_cast<LaneShortlist>(team.from(lane, kernels::bit_cast<uint32_t>(mine)));
    const int name = lane % 2 == 0 ? list.tiles[0] : list.tiles[1];
    const bool has_all = name == LaneShortlist::kAllTiles;
    const int num_tiles =
        has_all ? last_tile + 1 : (last_tile - name) / LaneShortlist::kAllTiles + 1;
    const uint32_t num_places = __popc(list.places);
    const uint32_t per_tile = num_places * __popc(list.groups);
    const uint32_t count = num_tiles * per_tile;
    for (uint32_t done = 0; done < count; done += WarpTeam::kSize) {
      const uint32_t i = min(done + team.rank(), count - 1);
      const int tile = has_all ? i / per_tile : name + i / per_tile * LaneShortlist::kAllTiles;
      const int32_t center =
          tile * kTileCenters + center_in_tile(nth_set_bit(list.groups, i % per_tile / num_places),
                                               nth_set_bit(list.places, i % num_places), lane / 2);
      const bool is_rival = done + team.rank() < count && center < step.centers.count &&
                            (count <= kMostUnscored || score_of(step, row, center) <= limit);
      kernels::for_each_bit(team.ballot(is_rival),
                            [&](int rank) { tournament.enter(team, team.from(rank, center)); });
    }
  });
  return tournament.winner();
}

// A warp looks at `turn_rows` rows at a time.
__global__ void __launch_bounds__(kThreads, kSettlingBlocksPerMultiprocessor)
    settle_doubts(const GRID_CONSTANT SketchStep step, uint32_t turn_rows) {
  if (step.gate.is_closed()) return;
  const WarpTeam team;
  const auto num_rows = static_cast<uint32_t>(step.shard.x.num_rows);
  const auto nearest_from = [&](uint32_t first) {
    const uint32_t row = first + team.rank();
    return team.rank() < turn_rows && row < num_rows ? step.nearest[row] : 0;
  };
  const uint32_t stride = gridDim.x * kWarps * turn_rows;
  uint32_t first = (blockIdx.x * kWarps + threadIdx.x / WarpTeam::kSize) * turn_rows;
  for (int32_t next = nearest_from(first); first < num_rows; first += stride) {
    const int32_t nearest = next;
    next = nearest_from(first + stride);
    if (nearest < 0) {  // all at once, rather than as each row's turn comes
      const kernels::Matrix& x = step.shard.x;
      const uint32_t row = first + team.rank();
      prefetch(static_cast<const LaneShortlist*>(step.scratch) + size_t{row} * kQuadLanes);
      for (int64_t column = 0; column < kernels::lesser<int64_t>(x.num_columns, 256); column += 32)
        prefetch(x.address(row, column));
    }
    kernels::for_each_bit(team.ballot(nearest < 0), [&](int lane) {
      const int32_t winner = settle(step, first + lane, Doubt::limit_of(team.from(lane, nearest)));
      if (team.rank() == 0) step.nearest[first + lane] = winner;
    });
  }
}

}  // namespace

void launch_sketch_search(const SketchStep& step, Queue queue) {
  const int64_t num_rows = step.shard.x.num_rows;
  if (step.centers.count < detail::tuning().min_wgmma_centers ||
      !launch_hopper_scores(step, queue)) {
    static_assert(kTileRows % (kWarps * kWarpRows) == 0);
    const auto kernel =
        step.row_sketch.chunks_per_point <= kQuadLanes ? score_rows<true> : score_rows<false>;
    kernel<<<kernels::ceil_div(num_rows, kWarps * kWarpRows), kThreads, 0, queue.stream>>>(step);
  }
  const int64_t most_blocks = kSettlingBlocksPerMultiprocessor * queue.num_multiprocessors;
  const int64_t turn_rows =
      std::min<int64_t>(kernels::ceil_div(num_rows, most_blocks * kWarps), WarpTeam::kSize);
  // Several waves, since some blocks find many more doubts than others.
  const int64_t num_blocks =
      std::min(kernels::ceil_div(num_rows, turn_rows * kWarps), 4 * most_blocks);
  settle_doubts<<<num_blocks, kThreads, 0, queue.stream>>>(step, turn_rows);
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
