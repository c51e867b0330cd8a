// Moves the symbols of the rows that changed cluster.
//
// A block keeps a slab of the totals in shared memory: one group's for a run of clusters, or with
// few clusters, several groups'. It reads the labels of a share of the rows, and a lane takes each
// row that joins or leaves the slab. Reading the labels once for each slab costs far less than the
// search.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_queue.cuh"

namespace warptally::cuda {
namespace {

using kernels::ceil_div;
using kernels::kGroupSymbols;
using kernels::SymbolStep;

constexpr int kThreads = 1024;
constexpr int kRowsPerThread = 4;
constexpr int kTileRows = kThreads * kRowsPerThread;

struct Slabs {
  int num_clusters;  // in one
  int num_groups;
  int slabs_per_group;
  int64_t count;
  uint32_t rows_per_block;
  int num_staged;  // limbs; a cell too big for shared memory is only partly there
};

struct alignas(8) Move {
  uint32_t row;
  uint16_t cluster;  // within the slab, which has fewer than 2^16
  int16_t direction;
};

using QueuedMoves = Move[kThreads / WarpTeam::kSize][2 * WarpTeam::kSize];

// kPlanes may be more than the rows have.
template <int kPlanes, class Weight>
__device__ OUT_OF_LINE void apply_move(const SymbolStep& step, BlockSink sink, int first_group,
                                       int num_groups, Move move) {
  const kernels::SymbolTotals symbols(step.totals, step.centers);
  const int num_planes = kPlanes <= 2 ? kPlanes : step.centers.coding.num_planes;
  const uint32_t* words = step.shard.words(move.row) + int64_t{first_group} * num_planes;
  const int lane = WarpTeam{}.rank();
  Weight weight{};
  if constexpr (!std::is_same_v<Weight, kernels::One>)
    weight = exact::to_term(step.shard.weight(move.row));
  for (int group = 0; group < num_groups; ++group, words += num_planes) {
    const auto cell = static_cast<int>(symbols.cell(group, move.cluster) - symbols.cell(0, 0));
    // Each lane starts at another position, so that no two meet in one bank of shared memory.
    uint32_t planes[kPlanes];
    UNROLL
    for (int p = 0; p < kPlanes; ++p) {
      const uint32_t word = p < num_planes ? __ldg(words + p) : 0;
      planes[p] = __funnelshift_r(word, word, lane);
    }
    if constexpr (std::is_same_v<Weight, kernels::One>) {
      UNROLL
      for (int turn = 0; turn < kGroupSymbols; ++turn) {
        // Without weights, any cell fits, and a total is one limb. Adding zero spares a branch.
        const int symbol = kernels::Coding{kPlanes}.symbol_at(planes, turn);
        const int limb = cell + (kPlanes == 1 ? 0 : max(symbol - 1, 0) * kGroupSymbols) +
                         (lane + turn) % kGroupSymbols;
        atomicAdd(dynamic_shared<int32_t>() + limb, min(symbol, 1) * move.direction);
      }
    } else {
#pragma unroll 1
      for (int turn = 0; turn < kGroupSymbols; ++turn) {
        const int symbol = kernels::Coding{kPlanes}.symbol_at(planes, turn);
        if (symbol == 0) continue;
        step.totals.layout.add_weight(
            sink, cell + symbols.within_cell(symbol, (lane + turn) % kGroupSymbols), weight,
            move.direction);
      }
    }
  }
}

template <int kPlanes, class Weight>
__global__ void __launch_bounds__(kThreads, 1)
    move_rows(const GRID_CONSTANT SymbolStep step, const Slabs slabs) {
  if (step.gate.is_closed()) return;
  __shared__ QueuedMoves moves;
  // Blocks that run together read the same rows.
  const int64_t slab = blockIdx.x % slabs.count;
  const auto first_group = static_cast<int>(slab / slabs.slabs_per_group * slabs.num_groups);
  const int num_groups = min(slabs.num_groups, static_cast<int>(step.num_groups()) - first_group);
  const auto first_cluster =
      static_cast<uint32_t>(slab % slabs.slabs_per_group * slabs.num_clusters);
  const int64_t first_limb =
      kernels::SymbolTotals(step.totals, step.centers).cell(first_group, first_cluster);
  const BlockSink sink({step.totals.limbs.data + first_limb, slabs.num_staged, 0});
  sink.clear();

  WarpQueue queue(moves[threadIdx.x / WarpTeam::kSize]);
  const auto apply_some = [&] {
    if (Move move{}; queue.pop(move))
      apply_move<kPlanes, Weight>(step, sink, first_group, num_groups, move);
  };
  const auto begin = static_cast<uint32_t>(blockIdx.x / slabs.count * slabs.rows_per_block);
  const uint32_t end =
      min(begin + slabs.rows_per_block, static_cast<uint32_t>(step.shard.x.num_rows));
  for (uint32_t tile = begin; tile < end; tile += kTileRows) {
    int32_t labels[kRowsPerThread][2];
    UNROLL
    for (int r = 0; r < kRowsPerThread; ++r) {
      const uint32_t row = tile + r * kThreads + threadIdx.x;
      labels[r][0] = row < end ? __ldg(step.shard.labels + row) : 0;
      labels[r][1] = row < end ? __ldg(step.nearest + row) : 0;
    }
    UNROLL
    for (int r = 0; r < kRowsPerThread; ++r) {
      const bool has_moved = labels[r][0] != labels[r][1];
      if (WarpTeam{}.ballot(has_moved) == 0) continue;
      UNROLL
      for (int joins = 0; joins < 2; ++joins) {
        const uint32_t cluster = labels[r][joins] - first_cluster;
        queue.push(has_moved && cluster < slabs.num_clusters,
                   {tile + r * kThreads + threadIdx.x, static_cast<uint16_t>(cluster),
                    static_cast<int16_t>(2 * joins - 1)});
        if (queue.size() >= WarpTeam::kSize) apply_some();
      }
    }
  }
  apply_some();
  sink.flush();
}

template <class Weight>
auto kernel_for(int num_planes) {
  if (num_planes > 2) return move_rows<kernels::Coding::kMostPlanes, Weight>;
  return num_planes == 1 ? move_rows<1, Weight> : move_rows<2, Weight>;
}

}  // namespace

void launch_move_symbols(const SymbolStep& step, Queue queue) {
  const int64_t limbs_per_cell = kernels::SymbolTotals(step.totals, step.centers).limbs_per_cell();
  const int64_t most_bytes = queue.shared_bytes_per_block - int64_t{sizeof(QueuedMoves)};
  const int64_t most_cells = std::max<int64_t>(
      std::min(most_bytes / 4, detail::tuning().gpu_slab_limbs) / limbs_per_cell, 1);
  const int64_t slabs_per_group = ceil_div(step.centers.count, most_cells);
  const int64_t num_clusters = ceil_div(step.centers.count, slabs_per_group);
  const int64_t num_runs =
      ceil_div(step.num_groups(), std::max<int64_t>(most_cells / step.centers.count, 1));
  const int64_t num_groups = ceil_div(step.num_groups(), num_runs);
  const int64_t num_slabs = slabs_per_group * ceil_div(step.num_groups(), num_groups);

  constexpr int64_t kWaves = 4;
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t num_shares = std::max<int64_t>(kWaves * queue.num_multiprocessors / num_slabs, 1);
  const int64_t rows_per_block = kThreads * ceil_div(num_rows, num_shares * kThreads);
  const Slabs slabs{
      static_cast<int>(num_clusters),
      static_cast<int>(num_groups),
      static_cast<int>(slabs_per_group),
      num_slabs,
      static_cast<uint32_t>(rows_per_block),
      static_cast<int>(std::min(num_groups * num_clusters * limbs_per_cell, most_bytes / 4))};
  const int num_planes = step.centers.coding.num_planes;
  const auto kernel = step.shard.is_weighted() ? kernel_for<exact::Term<2>>(num_planes)
                                               : kernel_for<kernels::One>(num_planes);
  const size_t shared_bytes = Staging{nullptr, slabs.num_staged, 0}.shared_bytes();
  if (shared_bytes + sizeof(QueuedMoves) > 48 << 10) allow_shared_bytes(kernel, most_bytes);
  kernel<<<num_slabs * ceil_div(num_rows, rows_per_block), kThreads, shared_bytes, queue.stream>>>(
      step, slabs);
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
