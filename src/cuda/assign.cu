// One Lloyd assignment in one kernel: filter, settle the doubts, and move the changed rows.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/search.cuh"
#include "cuda/warp_queue.cuh"

namespace warptally::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / WarpTeam::kSize;
// With the queues, this makes the 64 KiB that every GPU gives a block. Without the centres it makes
// the 48 KiB that a block gets unasked.
constexpr int64_t kMaxDynamicBytes = 44 << 10;
constexpr int64_t kMaxSharedCenterBytes = 16 << 10;

constexpr int kRowsPerThread = 4;
constexpr int kTileRows = kRowsPerThread * WarpTeam::kSize;
// Wide points need more than the 64 registers that two blocks leave to each thread.
template <int kColumns>
constexpr int kBlocksPerMultiprocessor = kColumns > 4 ? 1 : 2;

// A row for which the filter did not give the old label. What it gave, which is negative if it
// proved none, is in the shard's labels.
struct alignas(8) Change {
  uint32_t row;
  int32_t old_label;
};

using ChangeQueue = WarpQueue<Change>;

// The whole warp calls this, and the lanes with a negative label get a true one. A few rows are
// quickest taken in turn by the warp; many, or those with a short list, each by its own lane.
template <int kColumns, bool kUsesGrid>
__device__ OUT_OF_LINE int32_t settle_lanes(const AssignStep& step, const float* centers,
                                            uint32_t row, int32_t label) {
  constexpr int kMostInTurn = 6;
  const WarpTeam team;
  if constexpr (kUsesGrid) {
    if (__popc(team.ballot(label == kernels::kUnlisted)) > kMostInTurn &&
        label == kernels::kUnlisted) {
      MappedPoint<kColumns> point[1];
      int32_t found[1];
      map_rows(step, row, point);
      search_all(step, centers, point, found);
      if (found[0] >= 0) label = found[0];
    }
  }
  const bool are_many = __popc(team.ballot(label < 0)) > kMostInTurn;
  if (label < 0 && (are_many || (kUsesGrid && label == kernels::kInDoubt))) {
    label = step.settle<kColumns>(kernels::SoloTeam{}, row);
  }
  kernels::for_each_bit(team.ballot(label < 0), [&](int lane) {
    const int32_t settled = step.settle<kColumns>(team, __shfl_sync(kAllLanes, row, lane));
    if (team.rank() == lane) label = settled;
  });
  return label;
}

template <int kColumns, bool kUsesGrid>
__device__ void filter_tile(const AssignStep& step, const float* centers, uint32_t first_row,
                            ChangeQueue& queue) {
  constexpr int kRows = kRowsPerThread;
  const auto num_rows = static_cast<uint32_t>(step.shard.x.num_rows);
  int32_t* first_label = step.shard.labels + first_row;
  int32_t old_labels[kRows];
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    old_labels[r] =
        first_row + r * WarpTeam::kSize < num_rows ? first_label[r * WarpTeam::kSize] : 0;
  }
  int32_t labels[kRows];
  MappedPoint<kColumns> points[kRows];
  map_rows(step, first_row, points);
  if constexpr (kUsesGrid) {
    search_grid(step, centers, points, labels);
  } else {
    search_all(step, centers, points, labels);
  }
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    const uint32_t row = first_row + r * WarpTeam::kSize;
    const bool has_changed = row < num_rows && labels[r] != old_labels[r];
    // Error correction makes GPU memory read back whatever is written in part. So a changed label
    // is written with its whole cache line, which saves a third of a step in which a few percent
    // change.
    if (WarpTeam{}.ballot(has_changed) != 0 && row < num_rows)
      first_label[r * WarpTeam::kSize] = labels[r];
    queue.push(has_changed && (step.has_totals() || labels[r] < 0), {row, old_labels[r]});
  }
}

template <int kColumns, bool kUsesGrid>
__device__ void apply_changes(const AssignStep& step, const float* centers, const BlockSink& sink,
                              ChangeQueue& queue) {
  Change change{0, 0};
  const bool has_change = queue.pop(change);
  int32_t label = has_change ? step.shard.labels[change.row] : 0;
  if (WarpTeam{}.ballot(label < 0) != 0) {
    label = settle_lanes<kColumns, kUsesGrid>(step, centers, change.row, label);
    if (has_change) step.shard.labels[change.row] = label;
  }
  if (has_change && step.has_totals() && label != change.old_label) {
    step.totals.move_row<kColumns>(sink, step.shard, change.row, change.old_label, label);
  }
}

template <int kColumns, bool kUsesGrid>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<kColumns>)
    assign_rows(const GRID_CONSTANT AssignStep step, Staging staging, int num_shared_floats,
                uint32_t rows_per_block) {
  if (step.gate.is_closed()) return;
  __shared__ Change changes[kWarps][WarpTeam::kSize + kTileRows];
  float* const shared_centers = dynamic_shared<float>(staging.shared_bytes());
  for (int i = threadIdx.x; i < num_shared_floats; i += kThreads) {
    shared_centers[i] = step.centers.mapped[i];
  }
  const float* centers = num_shared_floats > 0 ? shared_centers : step.centers.mapped;
  const BlockSink sink(staging);
  sink.clear();  // its barrier also covers the centres

  // The shuffle tells the compiler that the loops below do not diverge.
  const uint32_t warp = __shfl_sync(kAllLanes, threadIdx.x / WarpTeam::kSize, 0);
  ChangeQueue queue(changes[warp]);
  // Each block takes one run of rows, and its warps take the tiles in turn.
  const uint32_t end =
      min((blockIdx.x + 1) * rows_per_block, static_cast<uint32_t>(step.shard.x.num_rows));
  uint32_t tile = blockIdx.x * rows_per_block + warp * kTileRows;
  for (;;) {
    for (; queue.size() < WarpTeam::kSize && tile < end; tile += kWarps * kTileRows) {
      filter_tile<kColumns, kUsesGrid>(step, centers, tile + WarpTeam{}.rank(), queue);
    }
    if (queue.size() == 0) break;
    apply_changes<kColumns, kUsesGrid>(step, centers, sink, queue);
  }
  sink.flush();
}

template <int kColumns, bool kUsesGrid>
void launch(const AssignStep& step, Queue queue) {
  const auto kernel = assign_rows<kColumns, kUsesGrid>;
  const Staging staging = Staging::plan(step.totals.limbs, detail::tuning().gpu_staged_limbs);
  const int64_t center_bytes =
      kernels::padded_count(step.centers.count) * kernels::mapped_stride(kColumns) * 4;
  const int64_t shared_center_bytes = center_bytes <= kMaxSharedCenterBytes ? center_bytes : 0;
  const size_t shared_bytes = staging.shared_bytes() + shared_center_bytes;
  if (shared_bytes > kMaxDynamicBytes - kMaxSharedCenterBytes)
    allow_shared_bytes(kernel, kMaxDynamicBytes);
  // Even a small input reaches many multiprocessors, with a warp for each of their schedulers.
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t most_blocks = kBlocksPerMultiprocessor<kColumns> * queue.num_multiprocessors;
  const int64_t rows_per_block =
      kTileRows * std::max<int64_t>(kernels::ceil_div(num_rows, most_blocks * kTileRows), 4);
  kernel<<<kernels::ceil_div(num_rows, rows_per_block), kThreads, shared_bytes, queue.stream>>>(
      step, staging, shared_center_bytes / 4, rows_per_block);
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
