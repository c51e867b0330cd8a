// One Lloyd assignment in one kernel: filter, settle the doubts, and move the changed rows.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/search.cuh"

namespace warptally::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / WarpTeam::kSize;
// With the queues and the staged totals, this makes the 64 KiB that every GPU gives a block.
constexpr int64_t kMaxSharedCenterBytes = 16 << 10;

template <int kColumns>
constexpr int kRowsPerThread = kColumns == kAnyColumns ? 1 : 4;
// Wide points need more than the 64 registers that two blocks leave to each thread.
template <int kColumns>
constexpr int kBlocksPerMultiprocessor = kColumns == kAnyColumns || kColumns > 4 ? 1 : 2;

// A row for which the filter did not give the old label.
struct alignas(8) Change {
  uint32_t row;
  int32_t label;  // negative if the filter gave none
};

// Few rows change in a late step, yet most warps have one. So a warp saves them until it has one
// for every lane. The whole warp makes each call.
class ChangeQueue {
 public:
  __device__ explicit ChangeQueue(Change* changes) : changes_(changes) {}

  [[nodiscard]] __device__ int size() const { return size_; }

  __device__ void push(bool has_change, Change change) {
    const uint32_t pushers = team_.ballot(has_change);
    if (has_change) changes_[size_ + __popc(pushers & ((1U << team_.rank()) - 1))] = change;
    size_ += __popc(pushers);
  }

  // Returns false to the lanes for which there was none.
  __device__ bool pop(Change& change) {
    __syncwarp();  // for the pushes
    const int count = min(size_, WarpTeam::kSize);
    size_ -= count;
    if (team_.rank() < count) change = changes_[size_ + team_.rank()];
    __syncwarp();  // before the next push overwrites these
    return team_.rank() < count;
  }

 private:
  Change* changes_;
  WarpTeam team_;
  int size_ = 0;
};

// The whole warp calls this, and the lanes with a negative label get a true one. A few rows are
// quickest taken in turn by the warp; many, or those with a short list, each by its own lane.
template <int kColumns, bool kUsesGrid>
__device__ OUT_OF_LINE int32_t settle_lanes(const AssignStep& step, uint32_t row, int32_t label) {
  constexpr int kMostInTurn = 3;
  const WarpTeam team;
  if constexpr (kUsesGrid) {
    if (__popc(team.ballot(label == kernels::kUnlisted)) > kMostInTurn &&
        label == kernels::kUnlisted) {
      MappedPoint<kColumns> point[1];
      int32_t found[1];
      map_rows(step, row, point);
      search_all(step, point, found);
      if (found[0] >= 0) label = found[0];
    }
  }
  const bool are_many = __popc(team.ballot(label < 0)) > 3 * kMostInTurn;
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
  constexpr int kRows = kRowsPerThread<kColumns>;
  const auto num_rows = static_cast<uint32_t>(step.shard.x.num_rows);
  const int32_t* first_label = step.shard.labels + first_row;
  int32_t old_labels[kRows];
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    old_labels[r] =
        first_row + r * WarpTeam::kSize < num_rows ? first_label[r * WarpTeam::kSize] : 0;
  }
  int32_t labels[kRows];
  if constexpr (kColumns == kAnyColumns) {
    labels[0] = search_wide(step, min(first_row, num_rows - 1));
  } else {
    MappedPoint<kColumns> points[kRows];
    map_rows(step, first_row, points);
    if constexpr (kUsesGrid) {
      search_grid(step, reinterpret_cast<const MappedPoint<kColumns>*>(centers), points, labels);
    } else {
      search_all(step, points, labels);
    }
  }
  UNROLL
  for (int r = 0; r < kRows; ++r) {
    const uint32_t row = first_row + r * WarpTeam::kSize;
    queue.push(row < num_rows && labels[r] != old_labels[r], {row, labels[r]});
  }
}

template <int kColumns, bool kUsesGrid>
__device__ void apply_changes(const AssignStep& step, const BlockSink& sink, ChangeQueue& queue) {
  Change change{0, 0};
  const bool has_change = queue.pop(change);
  if (WarpTeam{}.ballot(change.label < 0) != 0) {
    change.label = settle_lanes<kColumns, kUsesGrid>(step, change.row, change.label);
  }
  if (!has_change) return;
  const int32_t old_label = step.shard.labels[change.row];
  step.shard.labels[change.row] = change.label;
  if (step.has_totals() && change.label != old_label) {
    step.totals.move_row<kColumns>(sink, step.shard, change.row, old_label, change.label);
  }
}

template <int kColumns, bool kUsesGrid>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<kColumns>)
    assign_rows(const __grid_constant__ AssignStep step, Staging staging, int num_shared_floats) {
  if (step.gate.is_closed()) return;
  constexpr int kTileRows = kRowsPerThread<kColumns> * WarpTeam::kSize;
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
  // Blocks take turns first, so that a small input still reaches every multiprocessor.
  uint32_t tile = (warp * gridDim.x + blockIdx.x) * kTileRows;
  for (;;) {
    for (; queue.size() < WarpTeam::kSize && tile < static_cast<uint32_t>(step.shard.x.num_rows);
         tile += gridDim.x * kWarps * kTileRows) {
      filter_tile<kColumns, kUsesGrid>(step, centers, tile + WarpTeam{}.rank(), queue);
    }
    if (queue.size() == 0) break;
    apply_changes<kColumns, kUsesGrid>(step, sink, queue);
  }
  sink.flush();
}

template <int kColumns, bool kUsesGrid>
void launch(const AssignStep& step, Queue queue) {
  const auto kernel = assign_rows<kColumns, kUsesGrid>;
  const Staging staging = Staging::plan(step.totals.limbs);
  const int64_t center_bytes = step.centers.count * kernels::mapped_stride(kColumns) * 4;
  const int64_t shared_center_bytes =
      kUsesGrid && center_bytes <= kMaxSharedCenterBytes ? center_bytes : 0;
  if (kUsesGrid) {
    const int64_t most =
        kernels::ceil_div(detail::tuning().gpu_staged_limbs, 2) * 16 + kMaxSharedCenterBytes;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
          "reserving shared memory");
  }
  const int64_t num_tiles =
      kernels::ceil_div(step.shard.x.num_rows, kRowsPerThread<kColumns> * WarpTeam::kSize);
  const int64_t num_blocks =
      std::min<int64_t>(kernels::ceil_div(num_tiles, 4),
                        kBlocksPerMultiprocessor<kColumns> * queue.num_multiprocessors);
  kernel<<<num_blocks, kThreads, staging.shared_bytes() + shared_center_bytes, queue.stream>>>(
      step, staging, shared_center_bytes / 4);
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
