// One kernel for each of the three kinds of task.

#include "cuda/block_sink.cuh"
#include "cuda/launch.hpp"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

// Small blocks spread a few slow items over many multiprocessors. Large ones flush less often.
constexpr int kItemThreads = 128;
constexpr int kItemBlocksPerMultiprocessor = 32;
constexpr int kTallyThreads = 512;
constexpr int kTallyBlocksPerMultiprocessor = 2;

__device__ int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ int64_t num_threads() { return int64_t{gridDim.x} * blockDim.x; }

template <class Visit>
__device__ void for_each_team_item(int64_t size, Visit visit) {
  const int64_t num_teams = num_threads() / WarpTeam::kSize;
  for (int64_t item = thread_index() / WarpTeam::kSize; item < size; item += num_teams) visit(item);
}

template <class Task>
__global__ void __launch_bounds__(kItemThreads)
    run_items(const GRID_CONSTANT Task task, int64_t size) {
  for (int64_t item = thread_index(); item < size; item += num_threads()) task(item);
}

template <class Task>
__global__ void __launch_bounds__(kItemThreads)
    run_teams(const GRID_CONSTANT Task task, int64_t size) {
  for_each_team_item(size, [&](int64_t item) { task(item, WarpTeam{}); });
}

template <class Task>
__global__ void __launch_bounds__(kTallyThreads, kTallyBlocksPerMultiprocessor)
    run_tally(const GRID_CONSTANT Task task, int64_t size, Staging staging) {
  BlockSink sink(staging);
  sink.clear();
  if constexpr (kernels::TeamTallyTask<Task, BlockSink>) {
    for_each_team_item(size, [&](int64_t item) { task(item, sink, WarpTeam{}); });
  } else {
    for (int64_t item = thread_index(); item < size; item += num_threads()) task(item, sink);
  }
  sink.flush();
}

template <class Task>
void launch(const Task& task, Queue queue) {
  const int64_t size = task.size();
  if (size == 0) return;
  const auto blocks = [&](int items_per_block, int blocks_per_multiprocessor) {
    return static_cast<int>(
        std::min<int64_t>(kernels::ceil_div(size, items_per_block),
                          int64_t{blocks_per_multiprocessor} * queue.num_multiprocessors));
  };
  if constexpr (kernels::TallyTask<Task>) {
    const Staging staging = Staging::plan(task.limbs, detail::tuning().gpu_staged_limbs);
    constexpr int kSharers = kernels::TeamTallyTask<Task, BlockSink> ? WarpTeam::kSize : 1;
    run_tally<<<blocks(kTallyThreads / kSharers, kTallyBlocksPerMultiprocessor), kTallyThreads,
                staging.shared_bytes(), queue.stream>>>(task, size, staging);
  } else if constexpr (kernels::TeamTask<Task>) {
    run_teams<<<blocks(kItemThreads / WarpTeam::kSize, kItemBlocksPerMultiprocessor), kItemThreads,
                0, queue.stream>>>(task, size);
  } else {
    run_items<<<blocks(kItemThreads, kItemBlocksPerMultiprocessor), kItemThreads, 0,
                queue.stream>>>(task, size);
  }
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace

void launch_task(const kernels::Task& task, Queue queue) {
  std::visit([&](const auto& chosen) { launch(chosen, queue); }, task);
}

}  // namespace warptally::cuda
