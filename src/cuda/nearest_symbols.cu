// The nearest centre to rows of bits or codes, on 1-bit tensor cores.
//
// They count the bits that a row and a centre both have. Between bits, the distance is
// |row| + |centre| - 2 * that. Codes are spread to one bit for each code and position, and the
// distance is then a constant less that count. Either way the nearest centre has the greatest
// multiple * count + base, and with its index in the low bits one maximum finds it.

#include "backend/buffer.hpp"
#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::ceil_div;
using kernels::SymbolStep;

// One product takes 16 rows, 8 centres and 8 words. Lane 4 g + t supplies two of the words of rows
// g and g + 8 and of centre g, and gets the counts of those rows with centres 2 t and 2 t + 1.
constexpr int kStepWords = 8;
constexpr int kRowTiles = 2;
constexpr int kCenterTiles = 8;
constexpr int kWarpRows = 16 * kRowTiles;
constexpr int kBatchCenters = 8 * kCenterTiles;
constexpr int kMostWarps = 8;

constexpr int kIndexBits = 12;
constexpr int kChunkCenters = 1 << kIndexBits;
// Rows are short enough that no true key is this low.
constexpr int32_t kNoKey = -(1 << 30);
constexpr int64_t kMostSteps = 512;
static_assert(kMostSteps * kStepWords * 32 * 2 << kIndexBits <= -kNoKey);
// With more, a popcount of the planes is less work than products of the spread bits.
constexpr int kMostCodes = 64;

struct Operands {
  int num_words;  // of a spread row
  int num_steps;
  int num_batches;
  // The centres in the order of their use: by batch, step, pair of tiles, and lane.
  uint4* centers;
  // By batch, then t, tile, and which of the lane's two centres.
  int32_t* bases;
};

__device__ uint32_t spread_word(kernels::Coding coding, const uint32_t* words, int index,
                                int num_words) {
  if (index >= num_words) return 0;
  if (coding.num_planes == 1) return words[index];
  return coding.positions_of(index % coding.num_codes,
                             words + index / coding.num_codes * coding.num_planes);
}

// A block for each batch, and a warp for each of its tiles.
__global__ void __launch_bounds__(kCenterTiles* WarpTeam::kSize)
    arrange_centers(const GRID_CONSTANT SymbolStep step, Operands operands) {
  if (step.gate.is_closed()) return;
  const int lane = WarpTeam{}.rank();
  const int tile = static_cast<int>(threadIdx.x / WarpTeam::kSize);
  const int64_t center = int64_t{blockIdx.x} * kBatchCenters + 8 * tile + lane / 4;
  const bool exists = center < step.centers.count;
  const uint32_t* words = step.centers.words(exists ? center : 0);
  int num_ones = 0;
  for (int s = 0; s < operands.num_steps; ++s) {
    const auto word = [&](int which) {
      return spread_word(step.centers.coding, words, s * kStepWords + 2 * (lane % 4) + which,
                         exists ? operands.num_words : 0);
    };
    const uint2 pair{word(0), word(1)};
    num_ones += __popc(pair.x) + __popc(pair.y);
    const int64_t place =
        ((int64_t{blockIdx.x} * operands.num_steps + s) * (kCenterTiles / 2) + tile / 2) *
            WarpTeam::kSize +
        lane;
    reinterpret_cast<uint2*>(operands.centers + place)[tile % 2] = pair;
  }
  num_ones += __shfl_xor_sync(kAllLanes, num_ones, 1);
  num_ones += __shfl_xor_sync(kAllLanes, num_ones, 2);
  if (lane % 4 != 0) return;
  // Spread codes have equally many ones, so the same base serves them.
  const int32_t base =
      -num_ones * kChunkCenters + (kChunkCenters - 1 - static_cast<int>(center % kChunkCenters));
  const int in_tile = lane / 4;
  operands.bases[int64_t{blockIdx.x} * kBatchCenters + in_tile / 2 * 2 * kCenterTiles + 2 * tile +
                 in_tile % 2] = exists ? base : kNoKey;
}

__device__ void add_counts(int4& counts, uint4 rows, uint32_t first_word, uint32_t second_word) {
#if __CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 1000
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(counts.x), "+r"(counts.y), "+r"(counts.z), "+r"(counts.w)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(first_word), "r"(second_word));
#else
  __trap();  // launch_on_tensor_cores() knows better
#endif
}

using Counts = int4[kRowTiles][kCenterTiles];

__device__ void add_step(Counts& counts, const uint4* rows, const uint4* centers) {
  uint4 own[kRowTiles];
  UNROLL
  for (int r = 0; r < kRowTiles; ++r) own[r] = rows[r * WarpTeam::kSize];
  UNROLL
  for (int c = 0; c < kCenterTiles; c += 2) {
    const uint4 two_tiles = __ldg(centers + c / 2 * WarpTeam::kSize);
    UNROLL
    for (int r = 0; r < kRowTiles; ++r) {
      add_counts(counts[r][c], own[r], two_tiles.x, two_tiles.y);
      add_counts(counts[r][c + 1], own[r], two_tiles.z, two_tiles.w);
    }
  }
}

// Raises the keys of the lane's rows by one batch of centres.
__device__ void search_batch(const Operands& operands, const uint4* rows, int64_t batch,
                             int32_t (&keys)[kRowTiles][2]) {
  constexpr int kStepCenters = kCenterTiles / 2 * WarpTeam::kSize;
  const int lane = WarpTeam{}.rank();
  const uint4* centers = operands.centers + batch * operands.num_steps * kStepCenters + lane;
  Counts counts = {};
  add_step(counts, rows, centers);  // apart from the rest, so that the zeros need no registers
#pragma unroll 1
  for (int s = 1; s < operands.num_steps; ++s)
    add_step(counts, rows + s * kRowTiles * WarpTeam::kSize, centers + s * kStepCenters);

  const auto* bases = reinterpret_cast<const int4*>(operands.bases + batch * kBatchCenters) +
                      lane % 4 * (kCenterTiles / 2);
  const auto raise = [](int32_t& key, int32_t count, int32_t base, int32_t next_count,
                        int32_t next_base) {
    key = __vimax3_s32(key, count * (2 * kChunkCenters) + base,
                       next_count * (2 * kChunkCenters) + next_base);
  };
  UNROLL
  for (int c = 0; c < kCenterTiles; c += 2) {
    const int4 base = __ldg(bases + c / 2);
    UNROLL
    for (int r = 0; r < kRowTiles; ++r) {
      raise(keys[r][0], counts[r][c].x, base.x, counts[r][c].y, base.y);
      raise(keys[r][1], counts[r][c].z, base.x, counts[r][c].w, base.y);
      raise(keys[r][0], counts[r][c + 1].x, base.z, counts[r][c + 1].y, base.w);
      raise(keys[r][1], counts[r][c + 1].z, base.z, counts[r][c + 1].w, base.w);
    }
  }
}

// Each lane keeps its words of the warp's rows in shared memory that it alone touches.
__global__ void __launch_bounds__(kMostWarps* WarpTeam::kSize, 2)
    search_rows(const GRID_CONSTANT SymbolStep step, const Operands operands) {
  const int lane = WarpTeam{}.rank();
  const int64_t first_row =
      (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / WarpTeam::kSize * kWarpRows;
  const int64_t num_rows = step.shard.x.num_rows;
  if (first_row >= num_rows || step.gate.is_closed()) return;
  const auto row_of = [&](int tile, int half) {
    return first_row + 16 * tile + 8 * half + lane / 4;
  };
  uint4* const rows =
      dynamic_shared<uint4>() + (threadIdx.x - lane) * operands.num_steps * kRowTiles + lane;
#pragma unroll 2
  for (int s = 0; s < operands.num_steps; ++s) {
    UNROLL
    for (int r = 0; r < kRowTiles; ++r) {
      const auto word = [&](int half, int which) {
        return spread_word(step.centers.coding,
                           step.shard.words(min(row_of(r, half), num_rows - 1)),
                           s * kStepWords + 2 * (lane % 4) + which, operands.num_words);
      };
      rows[(s * kRowTiles + r) * WarpTeam::kSize] = {word(0, 0), word(1, 0), word(0, 1),
                                                     word(1, 1)};
    }
  }

  // Lane t of each four answers for one of their four rows.
  static_assert(2 * kRowTiles == 4);
  int32_t best_score = INT32_MIN;
  int32_t best = 0;
  constexpr int kChunkBatches = kChunkCenters / kBatchCenters;
  for (int first = 0; first < operands.num_batches; first += kChunkBatches) {
    int32_t keys[kRowTiles][2] = {{kNoKey, kNoKey}, {kNoKey, kNoKey}};
    const int end = min(first + kChunkBatches, operands.num_batches);
    for (int batch = first; batch < end; ++batch) search_batch(operands, rows, batch, keys);
    UNROLL
    for (int i = 0; i < 4; ++i) {
      int32_t key = keys[i / 2][i % 2];
      key = max(key, __shfl_xor_sync(kAllLanes, key, 1));
      key = max(key, __shfl_xor_sync(kAllLanes, key, 2));
      if (i != lane % 4 || key >> kIndexBits <= best_score) continue;
      best_score = key >> kIndexBits;
      best = first * kBatchCenters + (kChunkCenters - 1 - (key & (kChunkCenters - 1)));
    }
  }
  if (const int64_t row = row_of(lane % 4 / 2, lane % 2); row < num_rows) step.nearest[row] = best;
}

// Whether this GPU has the instruction in hardware, and runs code that was compiled to use it.
bool has_one_bit_cores() {
  cudaFuncAttributes facts{};
  check(cudaFuncGetAttributes(&facts, search_rows), "asking a GPU");
  return facts.ptxVersion >= 80 && facts.binaryVersion < 100;
}

// Returns false, having done nothing, if they cannot take these rows or would be slower.
bool launch_on_tensor_cores(const SymbolStep& step, detail::Backend& memory, Queue queue) {
  const kernels::Coding coding = step.centers.coding;
  const int64_t num_words = step.num_groups() * (coding.num_planes == 1 ? 1 : coding.num_codes);
  const int64_t num_steps = ceil_div(num_words, kStepWords);
  const int64_t warp_bytes = num_steps * kWarpRows * kStepWords * sizeof(uint32_t);
  const int64_t num_row_warps = ceil_div(step.shard.x.num_rows, kWarpRows);
  // Few rows still reach every multiprocessor.
  const int64_t num_warps =
      std::min<int64_t>({queue.shared_bytes_per_block / warp_bytes, kMostWarps,
                         ceil_div(num_row_warps, queue.num_multiprocessors)});
  if (num_warps == 0 || num_steps > kMostSteps || coding.num_codes > kMostCodes ||
      !has_one_bit_cores())
    return false;

  const int64_t num_batches = ceil_div(step.centers.count, kBatchCenters);
  const int64_t center_words = num_batches * kBatchCenters * num_steps * kStepWords;
  const detail::Buffer<int32_t> scratch(memory, center_words + num_batches * kBatchCenters);
  const Operands operands{static_cast<int>(num_words), static_cast<int>(num_steps),
                          static_cast<int>(num_batches), reinterpret_cast<uint4*>(scratch.data()),
                          scratch.data() + center_words};
  arrange_centers<<<num_batches, kCenterTiles * WarpTeam::kSize, 0, queue.stream>>>(step, operands);
  if (num_warps * warp_bytes > 48 << 10)
    allow_shared_bytes(search_rows, queue.shared_bytes_per_block);
  search_rows<<<ceil_div(num_row_warps, num_warps), num_warps * WarpTeam::kSize,
                num_warps * warp_bytes, queue.stream>>>(step, operands);
  check(cudaGetLastError(), "starting a kernel");
  return true;
}

}  // namespace

void launch_nearest_symbols(const SymbolStep& step, detail::Backend& memory, Queue queue) {
  if (detail::tuning().symbols_are_portable || !launch_on_tensor_cores(step, memory, queue))
    launch_task(kernels::FindNearestSymbols{step}, queue);
}

}  // namespace warptally::cuda
