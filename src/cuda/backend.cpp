#include "cuda/backend.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backend/tuning.hpp"
#include "cuda/event.hpp"
#include "cuda/launch.hpp"
#include "cuda/memory.hpp"
#include "cuda/pinned_block.hpp"

namespace warptally::cuda {
namespace {

// Between two looks for an interrupt: multiply-adds of assignment, and bytes copied. Each takes
// about a fifth of a second on the slowest GPUs.
constexpr int64_t kWorkPerPoll = int64_t{1} << 37;
constexpr size_t kBytesPerPoll = size_t{256} << 20;
// The driver stages pageable memory on one thread. From this size on, we do it on all.
constexpr size_t kStageBytes = size_t{4} << 20;

class CudaBackend final : public detail::Backend {
 public:
  CudaBackend(int index, Stream stream, GpuAllocator allocator, cpu::Workers& workers)
      : index_(index),
        workers_(workers),
        queue_(queue_on(index, stream)),
        memory_(index, stream, std::move(allocator)) {}

  ~CudaBackend() override {
    if (!is_detached_) wait_quietly(index_, queue_.stream);
  }

  [[nodiscard]] Device device() const override { return Device::cuda(index_); }

  void* allocate(size_t bytes, detail::Place place) override {
    return place == detail::Place::host ? memory_.allocate_on_host(bytes) : memory_.allocate(bytes);
  }
  void release(void* memory) noexcept override { memory_.release(memory); }
  std::shared_ptr<void> allocate_lasting(size_t bytes) override {
    return memory_.allocate_lasting(bytes);
  }
  [[nodiscard]] int64_t room_for(int64_t wanted) const override { return memory_.room_for(wanted); }

  void fill(void* memory, uint8_t byte, size_t bytes) override {
    const CurrentDevice current(index_);
    check(cudaMemsetAsync(memory, byte, bytes, queue_.stream), "filling memory");
  }

  void copy(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDefault);
  }

  void upload(void* to, const void* from, size_t bytes) override {
    // A graph would keep the host's address, and read it again once it has been freed.
    cudaStreamCaptureStatus capture{};
    const CurrentDevice current(index_);
    check(cudaStreamIsCapturing(queue_.stream, &capture), "copying memory");
    if (capture != cudaStreamCaptureStatusNone)
      throw std::runtime_error("this call cannot be captured in a CUDA graph");
    if (bytes >= kStageBytes && is_pageable(from))
      return upload_in_stages(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    transfer(to, from, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDefault);
    finish();
  }

  void run(const kernels::Task& task) override {
    const CurrentDevice current(index_);
    launch_task(task, queue_);
  }

  void assign(const kernels::AssignStep& step) override {
    kernels::AssignStep slice = step;
    in_slices(step.shard, step.centers.count * (step.centers.num_columns + 2),
              [&](const kernels::Shard& rows) {
                slice.shard = rows;
                launch_assign(slice, queue_);
              });
  }

  void search_sketches(const kernels::SketchStep& step) override {
    constexpr int64_t kTensorCoreGain = 16;
    kernels::SketchStep slice = step;
    in_slices(step.shard, step.centers.count * (step.centers.num_columns / kTensorCoreGain + 1),
              [&](const kernels::Shard& rows) {
                const int64_t first = rows.first_row - step.shard.first_row;
                slice.shard = rows;
                slice.row_sketch = step.row_sketch.from(first);
                slice.nearest = step.nearest + first;
                launch_sketch_search(slice, queue_);
              });
  }

  void find_nearest_symbols(const kernels::SymbolStep& step) override {
    in_slices(
        step, step.centers.count * step.centers.num_columns,
        [&](const kernels::SymbolStep& slice) { launch_nearest_symbols(slice, *this, queue_); });
  }

  void move_symbols(const kernels::SymbolStep& step) override {
    // Every slab of totals that fits in shared memory reads the labels again.
    constexpr int64_t kLimbsPerWork = 1 << 10;
    in_slices(step, step.centers.num_columns + step.totals.limbs.size / kLimbsPerWork,
              [&](const kernels::SymbolStep& slice) { launch_move_symbols(slice, queue_); });
  }

  void reduce(const kernels::Reduction& reduction) override {
    const CurrentDevice current(index_);
    (reduction.goes_across ? launch_sums_across : launch_sums_along)(reduction, queue_);
  }

  void sort_rows(const kernels::Keys& keys, uint32_t* order, uint32_t* starts) override {
    const CurrentDevice current(index_);
    if (keys.num_rows == 0)
      return fill(starts, 0, (size_t{keys.num_groups} + 1) * sizeof(uint32_t));
    const bool are_few = keys.num_rows <= detail::tuning().most_counted_rows &&
                         keys.num_groups < detail::tuning().most_counted_groups;
    (are_few ? launch_counting_sort : launch_radix_sort)(keys, order, starts, *this, queue_);
  }

  void choose_window(kernels::KeyedStep& step, int most_limbs) const override {
    cuda::choose_window(step, most_limbs, queue_);
  }

  void add_by_key(const kernels::KeyedStep& step, int64_t first_row, int64_t num_rows,
                  int64_t spare_bytes) override {
    const CurrentDevice current(index_);
    launch_keyed({step, first_row, static_cast<uint32_t>(num_rows)}, spare_bytes, *this, queue_);
  }

  kernels::Faults* watch_faults() override {
    const CurrentDevice current(index_);
    new (faults_page_.emplace().on_host()) kernels::Faults{};
    return static_cast<kernels::Faults*>(faults_page_->on_gpu());
  }

  kernels::Faults read_faults() override {
    finish();
    return faults();
  }

  void mark_keys_checked() override {
    const CurrentDevice current(index_);
    keys_checked_.emplace(queue_.stream);
  }

  kernels::FirstPosition read_bad_key() override {
    if (!keys_checked_) return read_faults().bad_key;
    keys_checked_->wait();
    keys_checked_.reset();
    return faults().bad_key;
  }

  void detach() override { is_detached_ = true; }

  void finish() override {
    {
      const CurrentDevice current(index_);
      check(cudaStreamSynchronize(queue_.stream), "running kernels");
    }
    work_in_flight_ = 0;
    keys_checked_.reset();
    workers_.poll();
  }

 private:
  [[nodiscard]] kernels::Faults faults() const {
    return faults_page_ ? *reinterpret_cast<const kernels::Faults*>(faults_page_->on_host())
                        : kernels::Faults{};
  }

  // A kernel cannot be stopped, so a long search goes in slices, each a multiple of 1,024 rows.
  template <class Launch>
  void in_slices(const kernels::Shard& shard, int64_t work_per_row, Launch launch) {
    const int64_t rows_to_fill_gpu = int64_t{1024} * queue_.num_multiprocessors;
    const int64_t slice_rows =
        rows_to_fill_gpu * kernels::ceil_div(kWorkPerPoll / work_per_row + 1, rows_to_fill_gpu);
    for (int64_t done = 0; done < shard.x.num_rows; done += slice_rows) {
      if (work_in_flight_ >= kWorkPerPoll) finish();
      const int64_t num_rows = std::min(slice_rows, shard.x.num_rows - done);
      const CurrentDevice current(index_);
      launch(shard.slice(done, num_rows));
      work_in_flight_ += num_rows * work_per_row;
    }
  }

  template <class Launch>
  void in_slices(const kernels::SymbolStep& step, int64_t work_per_row, Launch launch) {
    kernels::SymbolStep slice = step;
    in_slices(step.shard, work_per_row, [&](const kernels::Shard& rows) {
      slice.shard = rows;
      slice.nearest = step.nearest + (rows.first_row - step.shard.first_row);
      launch(slice);
    });
  }

  static bool is_pageable(const void* memory) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, memory), "locating an array");
    return attributes.type == cudaMemoryTypeUnregistered;
  }

  // The threads fill one pinned block while the GPU reads the other.
  void upload_in_stages(char* to, const char* from, size_t bytes) {
    constexpr size_t kSliceBytes = size_t{256} << 10;
    const PinnedBlock<kStageBytes> blocks[2];
    const struct Drain {
      CudaBackend* backend;
      ~Drain() { wait_quietly(backend->index_, backend->queue_.stream); }
    } before_the_blocks_go{this};
    for (size_t done = 0; done < bytes; done += kStageBytes) {
      std::byte* block = blocks[done / kStageBytes % 2].on_host();
      const size_t length = std::min(kStageBytes, bytes - done);
      workers_.for_each(static_cast<int64_t>((length - 1) / kSliceBytes + 1), kSliceBytes / 8,
                        [&](int64_t slice) {
                          const size_t start = slice * kSliceBytes;
                          std::memcpy(block + start, from + done + start,
                                      std::min(kSliceBytes, length - start));
                        });
      finish();  // with the other block
      transfer(to + done, block, length, cudaMemcpyHostToDevice);
    }
  }

  // A copy from pageable memory has read its source when it returns. Only the caller's own inputs
  // can be pinned, and they outlive the back end.
  void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    for (size_t done = 0; done < bytes; done += kBytesPerPoll) {
      if (done != 0) finish();
      const CurrentDevice current(index_);
      check(cudaMemcpyAsync(static_cast<char*>(to) + done, static_cast<const char*>(from) + done,
                            std::min(kBytesPerPoll, bytes - done), kind, queue_.stream),
            "copying memory");
    }
  }

  int index_;
  cpu::Workers& workers_;
  Queue queue_;
  Memory memory_;
  // Reading the faults there takes no copy, which would be a third of a small call.
  std::optional<PinnedBlock<sizeof(kernels::Faults)>> faults_page_;
  std::optional<Event> keys_checked_;
  bool is_detached_ = false;
  int64_t work_in_flight_ = 0;
};

}  // namespace

std::unique_ptr<detail::Backend> make_backend(Device device, Stream stream, GpuAllocator allocator,
                                              cpu::Workers& workers) {
  return std::make_unique<CudaBackend>(device.index, stream, std::move(allocator), workers);
}

}  // namespace warptally::cuda
