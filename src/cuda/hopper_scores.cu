// Scores sketched rows with wgmma. A block takes a tile of rows at a time through every tile of
// centres. One thread streams both into a ring of stages, and two warpgroups take 64 rows each.

#include <array>

#include "cuda/block_sink.cuh"
#include "cuda/hopper.cuh"
#include "cuda/launch.hpp"
#include "cuda/score_tracker.cuh"

namespace warptally::cuda {
namespace {

using kernels::SketchChunk;
using kernels::SketchStep;

constexpr int kScoringGroups = 2;
constexpr int kScoringThreads = kScoringGroups * hopper::kWarpgroupThreads;
constexpr int kThreads = kScoringThreads + hopper::kWarpgroupThreads;
constexpr int kStages = 4;
constexpr int kStageChunks = 8;
constexpr int kMostSharedNotes = 2048;
constexpr int kExtraSlots = 2 * kStages;

struct Ring {
  struct Stage {
    SketchChunk rows[kStageChunks][kTileRows];
    SketchChunk centers[kStageChunks][kTileCenters];
  } stages[kStages];
  // These arrive with a tile's first part, and are read after its last has been released. So they
  // have rings of their own, which are longer. Loads from global memory would wait behind each
  // other.
  float biases[kExtraSlots][kTileCenters];
  kernels::SketchNote notes[kExtraSlots][kTileRows];
  kernels::SketchNote center_notes[kMostSharedNotes];
  hopper::Barrier filled[kStages];
  hopper::Barrier emptied[kStages];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// The order of a block's work. A part is as many chunks of a tile as fit in a stage.
struct Plan {
  __device__ explicit Plan(const SketchStep& step)
      : num_row_tiles(static_cast<int>(kernels::ceil_div(step.shard.x.num_rows, kTileRows))),
        num_center_tiles(static_cast<int>(kernels::ceil_div(step.centers.count, kTileCenters))),
        num_chunks(static_cast<int>(step.row_sketch.chunks_per_point)),
        num_parts((num_chunks + kStageChunks - 1) / kStageChunks) {}

  // Long rows are read back and forth, so that the parts read last are still in the cache. The last
  // part, which may be short, always comes last.
  [[nodiscard]] __device__ int first_chunk(int center_tile, int turn) const {
    const bool goes_back = num_parts > kStages && center_tile % 2 == 1 && turn < num_parts - 1;
    return kStageChunks * (goes_back ? num_parts - 2 - turn : turn);
  }

  int num_row_tiles;
  int num_center_tiles;
  int num_chunks;
  int num_parts;
};

__device__ void stream_tiles(const SketchStep& step, Ring& ring) {
  const Plan plan(step);
  // Short rows and few centres often find their part still in its stage.
  __shared__ const SketchChunk* held[kStages][2];
  for (auto& parts : held) parts[0] = parts[1] = nullptr;
  uint32_t num_filled = 0;
  uint32_t num_tiles = 0;
  for (int row_tile = blockIdx.x; row_tile < plan.num_row_tiles; row_tile += gridDim.x) {
    const SketchChunk* tile_rows = step.row_sketch.chunk(int64_t{row_tile} * kTileRows, 0);
    const SketchChunk* tile_centers = step.center_sketch.chunks;
    for (int center_tile = 0; center_tile < plan.num_center_tiles; ++center_tile, ++num_tiles) {
#pragma unroll 1
      for (int turn = 0; turn < plan.num_parts; ++turn, ++num_filled) {
        const uint32_t slot = num_filled % kStages;
        const int chunk = plan.first_chunk(center_tile, turn);
        const SketchChunk* rows = tile_rows + int64_t{chunk} * kTileRows;
        const SketchChunk* centers = tile_centers + int64_t{chunk} * kTileCenters;
        const uint32_t point_bytes =
            min(plan.num_chunks - chunk, kStageChunks) * sizeof(SketchChunk);
        const bool has_rows = rows == held[slot][0];
        const bool has_centers = centers == held[slot][1];
        held[slot][0] = rows;
        held[slot][1] = centers;
        ring.emptied[slot].wait(~num_filled / kStages % 2);
        hopper::Barrier& filled = ring.filled[slot];
        uint32_t num_bytes = 0;
        const auto copy = [&](void* to, const void* from, uint32_t bytes) {
          filled.copy(to, from, bytes);
          num_bytes += bytes;
        };
        if (!has_rows) copy(ring.stages[slot].rows, rows, point_bytes * kTileRows);
        if (!has_centers) copy(ring.stages[slot].centers, centers, point_bytes * kTileCenters);
        if (turn == 0) {
          copy(ring.biases[num_tiles % kExtraSlots], step.biases + center_tile * kTileCenters,
               sizeof(ring.biases[0]));
        }
        if (turn == 0 && center_tile == plan.num_center_tiles - 1) {
          copy(ring.notes[num_tiles % kExtraSlots], step.row_sketch.notes + row_tile * kTileRows,
               sizeof(ring.notes[0]));
        }
        filled.arrive_expecting(num_bytes);
      }
      tile_centers += int64_t{plan.num_chunks} * kTileCenters;
    }
  }
}

// The warpgroups start their tiles in turn, so that one compares scores while the other multiplies.
__device__ void await_turn(int warpgroup) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup), "n"(kScoringThreads) : "memory");
}
__device__ void pass_turn(int warpgroup) {
  asm volatile("bar.arrive %0, %1;" ::"r"(2 - warpgroup), "n"(kScoringThreads) : "memory");
}

template <int kLastChunks>
__device__ void score_tiles(const SketchStep& step, Ring& ring, int warpgroup) {
  constexpr int kGroupRows = kTileRows / kScoringGroups;
  constexpr uint32_t kStageUnits = sizeof(Ring::Stage) / sizeof(SketchChunk);
  const Plan plan(step);
  const int lane = WarpTeam{}.rank();
  const int row_in_tile = threadIdx.x / WarpTeam::kSize * 16 + lane / kQuadLanes;
  const kernels::SketchNote* center_notes =
      step.centers.count <= kMostSharedNotes ? ring.center_notes : step.center_sketch.notes;
  float dots[kGroupsPerTile * RowPair::kDotsPerGroup];
  uint32_t num_taken = 0;
  uint32_t num_tiles = 0;
  const uint32_t first_rows = hopper::place_of(&ring.stages[0].rows[0][warpgroup * kGroupRows]);
  const uint32_t first_centers = hopper::place_of(ring.stages[0].centers);
  const auto multiply_part = [&]<int kChunks>(bool adds) {
    const uint32_t slot = num_taken % kStages;
    ring.filled[slot].wait(num_taken++ / kStages % 2);
    hopper::begin_products();
    UNROLL
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      hopper::multiply(
          dots, hopper::describe(first_rows + slot * kStageUnits + chunk * kTileRows, kTileRows),
          hopper::describe(first_centers + slot * kStageUnits + chunk * kTileCenters, kTileCenters),
          adds || chunk > 0);
    }
    hopper::commit_products();
  };
  const auto release = [&](uint32_t parts_ago) {
    if (lane == 0) ring.emptied[(num_taken - parts_ago) % kStages].arrive();
  };

  if (warpgroup == 1) pass_turn(warpgroup);
  for (int row_tile = blockIdx.x; row_tile < plan.num_row_tiles; row_tile += gridDim.x) {
    RowPair pair;
    for (int center_tile = 0; center_tile < plan.num_center_tiles; ++center_tile, ++num_tiles) {
      await_turn(warpgroup);
      if (plan.num_parts > 1) multiply_part.template operator()<kStageChunks>(false);
      if (plan.num_parts != 2) pass_turn(warpgroup);
#pragma unroll 1
      for (int turn = 2; turn < plan.num_parts; ++turn) {
        multiply_part.template operator()<kStageChunks>(true);
        hopper::await_all_but_last_commit();
        release(2);
      }
      multiply_part.template operator()<kLastChunks>(plan.num_parts > 1);
      if (plan.num_parts == 2) pass_turn(warpgroup);
      hopper::await_all_but_last_commit();
      if (plan.num_parts > 1) release(2);
      hopper::await_products(dots);
      release(1);
      const float* biases = ring.biases[num_tiles % kExtraSlots];
      UNROLL
      for (int group = 0; group < kGroupsPerTile; ++group)
        pair.offer(group, dots + group * RowPair::kDotsPerGroup, biases);
      pair.end_tile(center_tile);
    }
    pair.conclude(step, row_tile * kTileRows + row_in_tile,
                  &ring.notes[(num_tiles - 1) % kExtraSlots][row_in_tile], center_notes);
  }
  if (warpgroup == 0) await_turn(warpgroup);  // so that no arrival is left over
}

// The last part of a tile has kLastChunks.
template <int kLastChunks>
__global__ void __launch_bounds__(kThreads, 1) score_rows(const GRID_CONSTANT SketchStep step) {
  if (step.gate.is_closed()) return;
  Ring& ring = *dynamic_shared<Ring>();
  if (threadIdx.x < kStages) {
    ring.filled[threadIdx.x].init(1);
    ring.emptied[threadIdx.x].init(kScoringThreads / WarpTeam::kSize);
  }
  if (step.centers.count <= kMostSharedNotes) {
    for (int i = threadIdx.x; i < step.center_sketch.padded(step.centers.count); i += kThreads)
      ring.center_notes[i] = step.center_sketch.notes[i];
  }
  __syncthreads();
  const int warpgroup = WarpTeam{}.from(0, threadIdx.x / hopper::kWarpgroupThreads);
  if (warpgroup == kScoringGroups) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == kScoringThreads) stream_tiles(step, ring);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    score_tiles<kLastChunks>(step, ring, warpgroup);
  }
}

#else

// The host tells it from the real one by its size.
template <int kLastChunks>
__global__ void __launch_bounds__(1) score_rows(const GRID_CONSTANT SketchStep /*step*/) {}

#endif

}  // namespace

bool launch_hopper_scores(const SketchStep& step, Queue queue) {
  constexpr std::array kKernels{score_rows<8>, score_rows<2>, score_rows<4>, score_rows<6>};
  const auto kernel = kKernels[step.row_sketch.chunks_per_point % kStageChunks / 2];
  cudaFuncAttributes facts{};
  check(cudaFuncGetAttributes(&facts, kernel), "asking a GPU");
  if (facts.maxThreadsPerBlock < kThreads) return false;
  if (facts.maxDynamicSharedSizeBytes < sizeof(Ring)) allow_shared_bytes(kernel, sizeof(Ring));
  const int64_t num_blocks = std::min<int64_t>(kernels::ceil_div(step.shard.x.num_rows, kTileRows),
                                               queue.num_multiprocessors);
  kernel<<<num_blocks, kThreads, sizeof(Ring), queue.stream>>>(step);
  return true;
}

}  // namespace warptally::cuda
