// One Lloyd assignment in one kernel: filter, settle the doubts, and move the changed rows.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/search.cuh"

namespace warptally::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / WarpTeam::kSize;

template <int kColumns>
constexpr int kRowsPerThread = kColumns == kAnyColumns ? 1 : 4;
// Wide points need more than the 64 registers that two blocks leave to each thread.
template <int kColumns>
constexpr int kBlocksPerMultiprocessor = kColumns == kAnyColumns || kColumns > 4 ? 1 : 2;

struct Move {
  int32_t row;
  int32_t from;
  int32_t to;
};

__device__ OUT_OF_LINE void apply(const AssignStep& step, const Staging& staging, Move move) {
  BlockSink sink(staging);
  step.totals.move_row(sink, step.shard, move.row, move.from, move.to);
}

// Few rows move in a late step, yet most warps have one. So a warp saves its moves until it has one
// for every lane.
class MoveQueue {
 public:
  static constexpr int kCapacity = 2 * WarpTeam::kSize;

  __device__ MoveQueue(const AssignStep& step, const Staging& staging, Move* moves)
      : step_(step), staging_(staging), moves_(moves) {}

  // The whole warp calls these.
  __device__ void push(bool has_move, Move move) {
    const uint32_t movers = team_.ballot(has_move);
    if (has_move) moves_[size_ + __popc(movers & ((1U << team_.rank()) - 1))] = move;
    size_ += __popc(movers);
    if (size_ >= WarpTeam::kSize) drain(WarpTeam::kSize);
  }

  __device__ void finish() { drain(size_); }

 private:
  __device__ void drain(int count) {
    __syncwarp();  // for the pushes
    size_ -= count;
    if (team_.rank() < count) apply(step_, staging_, moves_[size_ + team_.rank()]);
    __syncwarp();  // before the next push overwrites these
  }

  const AssignStep& step_;
  const Staging& staging_;
  Move* moves_;
  WarpTeam team_;
  int size_ = 0;
};

// The whole warp calls this, and the lanes with a negative label get a true one. A few rows are
// quicker taken in turn by the warp; many, or those with a short list, each by its own lane.
template <int kColumns>
__device__ OUT_OF_LINE int32_t settle_lanes(const AssignStep& step, int row, int32_t label) {
  constexpr int kMostInTurn = 8;
  const WarpTeam team;
  if (__popc(team.ballot(label < 0)) > kMostInTurn || step.has_grid()) {
    if (label == kernels::kInDoubt) label = step.settle<kColumns>(kernels::SoloTeam{}, row);
  }
  for (uint32_t lanes = team.ballot(label < 0); lanes != 0; lanes &= lanes - 1) {
    const int lane = __ffs(static_cast<int>(lanes)) - 1;
    const int32_t settled = step.settle<kColumns>(team, __shfl_sync(kAllLanes, row, lane));
    if (team.rank() == lane) label = settled;
  }
  return label;
}

template <int kColumns, bool kUsesGrid, int kRows>
__device__ void filter_rows(const AssignStep& step, int first_row, int32_t (&labels)[kRows]) {
  if constexpr (kColumns == kAnyColumns) {
    labels[0] = search_wide(step, min(first_row, static_cast<int>(step.shard.x.num_rows) - 1));
  } else {
    MappedPoint<kColumns> points[kRows];
    map_rows(step, first_row, points);
    if constexpr (kUsesGrid) {
      search_grid(step, points, labels);
    } else {
      search_all(step, points, labels);
    }
  }
}

template <int kColumns, bool kUsesGrid>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<kColumns>)
    assign_rows(const __grid_constant__ AssignStep step, const __grid_constant__ Staging staging) {
  if (step.gate.is_closed()) return;
  constexpr int kRows = kRowsPerThread<kColumns>;
  constexpr int kTileRows = kRows * WarpTeam::kSize;
  __shared__ Move moves[kWarps][MoveQueue::kCapacity];
  const WarpTeam team;
  const int warp = threadIdx.x / WarpTeam::kSize;
  const auto num_rows = static_cast<int>(step.shard.x.num_rows);
  const BlockSink sink(staging);
  sink.clear();
  MoveQueue queue(step, staging, moves[warp]);

  // Blocks take turns first, so that a small input still reaches every multiprocessor.
  for (int tile = (warp * gridDim.x + blockIdx.x) * kTileRows; tile < num_rows;
       tile += gridDim.x * kWarps * kTileRows) {
    const int first_row = tile + team.rank();
    int32_t old_labels[kRows];
    UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int row = first_row + r * WarpTeam::kSize;
      old_labels[r] = row < num_rows ? step.shard.labels[row] : 0;
    }
    int32_t labels[kRows];
    filter_rows<kColumns, kUsesGrid>(step, first_row, labels);
    UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int row = first_row + r * WarpTeam::kSize;
      int32_t label = row < num_rows ? labels[r] : 0;
      if (team.ballot(label < 0) != 0) label = settle_lanes<kColumns>(step, row, label);
      const bool has_moved = label != old_labels[r];
      if (has_moved) step.shard.labels[row] = label;
      queue.push(has_moved && step.has_totals(), {row, old_labels[r], label});
    }
  }
  queue.finish();
  sink.flush();
}

template <int kColumns, bool kUsesGrid>
void launch(const AssignStep& step, Queue queue) {
  const Staging staging = Staging::plan(step.totals.limbs);
  const int64_t num_tiles =
      kernels::ceil_div(step.shard.x.num_rows, kRowsPerThread<kColumns> * WarpTeam::kSize);
  const auto num_blocks = static_cast<int>(
      std::min<int64_t>(kernels::ceil_div(num_tiles, 4),
                        kBlocksPerMultiprocessor<kColumns> * queue.num_multiprocessors));
  assign_rows<kColumns, kUsesGrid>
      <<<num_blocks, kThreads, staging.shared_bytes(), queue.stream>>>(step, staging);
}

}  // namespace

void launch_assign(const AssignStep& step, Queue queue) {
  kernels::with_columns(step.centers.num_columns, [&]<int kColumns>() {
    if constexpr (kernels::kFitsGrid<kColumns>) {
      if (step.has_grid()) return launch<kColumns, true>(step, queue);
    }
    launch<kColumns, false>(step, queue);
  });
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace warptally::cuda
