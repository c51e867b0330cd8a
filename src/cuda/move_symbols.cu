// Moves the symbols of the rows that changed cluster.
//
// A block keeps one group's totals for a run of clusters in shared memory, and reads the labels of
// a share of the rows. A warp takes each row that joins or leaves that run, with a lane for each
// position. Reading the labels once for each such slab costs far less than the search did.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::ceil_div;
using kernels::SymbolStep;

constexpr int kThreads = 1024;
constexpr int kRowsPerThread = 4;
constexpr int kTileRows = kThreads * kRowsPerThread;
// In place of a cluster that is not in the slab. Shared memory holds fewer than this.
constexpr uint32_t kElsewhere = 0xffff;
constexpr uint32_t kNoMove = kElsewhere << 16 | kElsewhere;

struct Slabs {
  int clusters_per_slab;
  int slabs_per_group;
  int64_t count;
  uint32_t rows_per_block;
  int num_staged;  // limbs; a cell too big for shared memory is only partly there
};

template <bool kIsWeighted>
__global__ void __launch_bounds__(kThreads, 1)
    move_rows(const __grid_constant__ SymbolStep step, const Slabs slabs) {
  if (step.gate.is_closed()) return;
  // Blocks that run together read the same rows.
  const int64_t slab = blockIdx.x % slabs.count;
  const int64_t group = slab / slabs.slabs_per_group;
  const auto first_cluster =
      static_cast<uint32_t>(slab % slabs.slabs_per_group * slabs.clusters_per_slab);
  const kernels::SymbolTotals symbols(step.totals, step.centers);
  const BlockSink sink(
      {step.totals.limbs.data + symbols.cell(group, first_cluster), slabs.num_staged, 0});
  sink.clear();

  const int lane = WarpTeam{}.rank();
  const int num_planes = step.centers.coding.num_planes;
  const auto group_of = [&](uint32_t row) { return step.shard.words(row) + group * num_planes; };
  const auto in_slab = [&](int32_t label) {
    const uint32_t cluster = label - first_cluster;
    return cluster < slabs.clusters_per_slab ? cluster : kElsewhere;
  };
  const auto begin = static_cast<uint32_t>(blockIdx.x / slabs.count * slabs.rows_per_block);
  const uint32_t end =
      min(begin + slabs.rows_per_block, static_cast<uint32_t>(step.shard.x.num_rows));
  for (uint32_t first = begin + threadIdx.x - lane; first < end; first += kTileRows) {
    uint32_t moves[kRowsPerThread];
    uint32_t first_planes[kRowsPerThread];
    UNROLL
    for (int r = 0; r < kRowsPerThread; ++r) {
      const uint32_t row = first + r * kThreads + lane;
      const int32_t from = step.shard.labels[min(row, end - 1)];
      const int32_t to = step.nearest[min(row, end - 1)];
      moves[r] = row < end && from != to ? in_slab(from) << 16 | in_slab(to) : kNoMove;
    }
    UNROLL
    for (int r = 0; r < kRowsPerThread; ++r)
      first_planes[r] = moves[r] != kNoMove ? __ldg(group_of(first + r * kThreads + lane)) : 0;
    UNROLL
    for (int r = 0; r < kRowsPerThread; ++r) {
      for (uint32_t movers = WarpTeam{}.ballot(moves[r] != kNoMove); movers != 0;) {
        const int mover = exact::bit_width(movers) - 1;
        movers ^= 1U << mover;
        const uint32_t row = first + r * kThreads + mover;
        const uint32_t move = __shfl_sync(kAllLanes, moves[r], mover);
        int symbol = __shfl_sync(kAllLanes, first_planes[r], mover) >> lane & 1;
        if (num_planes > 1) symbol = step.centers.coding.symbol_at(group_of(row), lane);
        const auto add = [&](uint32_t cluster, int32_t direction) {
          if (symbol == 0 || cluster == kElsewhere) return;
          const int limb = cluster * symbols.limbs_per_cell() + symbols.within_cell(symbol, lane);
          if constexpr (kIsWeighted) {
            step.totals.layout.add_weight(sink, limb, exact::to_term(step.shard.weight(row)),
                                          direction);
          } else {
            sink.StagedLimbs::count(limb, direction);  // without weights, any cell fits
          }
        };
        add(move >> 16, -1);
        add(move & kElsewhere, 1);
      }
    }
  }
  sink.flush();
}

}  // namespace

void launch_move_symbols(const SymbolStep& step, Queue queue) {
  const int64_t limbs_per_cell = kernels::SymbolTotals(step.totals, step.centers).limbs_per_cell();
  const int64_t most_limbs = queue.shared_bytes_per_block / 4;
  const int64_t wanted_limbs = std::min(most_limbs, detail::tuning().gpu_slab_limbs);
  const int64_t slabs_per_group =
      ceil_div(step.centers.count, std::max<int64_t>(wanted_limbs / limbs_per_cell, 1));
  const int64_t clusters_per_slab = ceil_div(step.centers.count, slabs_per_group);
  const int64_t num_slabs = slabs_per_group * step.num_groups();
  const int64_t num_rows = step.shard.x.num_rows;
  constexpr int64_t kWaves = 4;
  const int64_t num_shares = std::max<int64_t>(kWaves * queue.num_multiprocessors / num_slabs, 1);
  const int64_t rows_per_block = kTileRows * ceil_div(num_rows, num_shares * kTileRows);
  const Slabs slabs{static_cast<int>(clusters_per_slab), static_cast<int>(slabs_per_group),
                    num_slabs, static_cast<uint32_t>(rows_per_block),
                    static_cast<int>(std::min(clusters_per_slab * limbs_per_cell, most_limbs))};
  const auto kernel = step.shard.is_weighted() ? move_rows<true> : move_rows<false>;
  const size_t shared_bytes = Staging{nullptr, slabs.num_staged, 0}.shared_bytes();
  if (shared_bytes > 48 << 10) allow_shared_bytes(kernel, queue.shared_bytes_per_block);
  kernel<<<num_slabs * ceil_div(num_rows, rows_per_block), kThreads, shared_bytes, queue.stream>>>(
      step, slabs);
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
