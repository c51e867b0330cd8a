#include "cuda/backend.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <warptally/errors.hpp>

#include "backend/tuning.hpp"
#include "cuda/launch.hpp"
#include "cuda/memory_cap.hpp"
#include "cuda/pinned_block.hpp"

namespace warptally::cuda {
namespace {

// Between calls a pool keeps up to this share of the GPU's memory. The default pool would free it
// all at every wait, and mapping it again takes longer than most calls do.
constexpr uint64_t kRetainedShare = 16;
// Between two looks for an interrupt: multiply-adds of assignment, and bytes copied. Each takes
// about a fifth of a second on the slowest GPUs.
constexpr int64_t kWorkPerPoll = int64_t{1} << 37;
constexpr size_t kBytesPerPoll = size_t{256} << 20;
// The driver stages pageable memory on one thread. From this size on, we do it on all.
constexpr size_t kStageBytes = size_t{4} << 20;
// Less than this is taken to fit, since asking the driver takes longer than a small call.
constexpr int64_t kSurelyFreeBytes = int64_t{64} << 20;

struct Gpu {
  cudaMemPool_t pool;
  int num_multiprocessors;
  int shared_bytes_per_block;
};

Gpu set_up(int device) {
  // Creating a pool is not stream work, so it may happen while a graph is being captured.
  const RelaxedCapture relaxed;
  cudaDeviceProp facts{};
  check(cudaGetDeviceProperties(&facts, device), "asking a GPU");
  Gpu gpu{nullptr, facts.multiProcessorCount, static_cast<int>(facts.sharedMemPerBlockOptin)};
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  check(cudaMemPoolCreate(&gpu.pool, &properties), "creating a memory pool");
  uint64_t threshold = facts.totalGlobalMem / kRetainedShare;
  check(cudaMemPoolSetAttribute(gpu.pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "creating a memory pool");
  return gpu;
}

// Pools belong to the device rather than to a context, so they outlive cudaDeviceReset().
Gpu gpu_at(int device) {
  static std::mutex mutex;
  static auto& gpus = *new std::map<int, Gpu>;  // a call may outlast the program's statics
  const std::scoped_lock lock(mutex);
  const auto found = gpus.find(device);
  return found != gpus.end() ? found->second : gpus.emplace(device, set_up(device)).first->second;
}

class CudaBackend final : public detail::Backend {
 public:
  CudaBackend(int index, Stream stream, GpuAllocator allocator, cpu::Workers& workers)
      : index_(index), allocator_(std::move(allocator)), workers_(workers) {
    const CurrentDevice current(index_);
    const Gpu gpu = gpu_at(index);
    queue_ = {stream, gpu.num_multiprocessors, gpu.shared_bytes_per_block};
    pool_ = gpu.pool;
  }

  ~CudaBackend() override {
    if (!is_detached_) wait_quietly();
  }

  [[nodiscard]] Device device() const override { return Device::cuda(index_); }

  void* allocate(size_t bytes, detail::Place place) override {
    if (place == detail::Place::host) return loans_.emplace_back(allocate_on_host(bytes)).get();
    std::shared_ptr<void> claim = cap_.claim(bytes);
    const bool is_lent =
        allocator_ && std::cmp_greater_equal(bytes, detail::tuning().min_lent_bytes);
    void* memory =
        is_lent ? loans_.emplace_back(allocator_(bytes)).get() : allocate_from_pool(bytes);
    if (claim) claims_[memory] = std::move(claim);
    return memory;
  }

  // The call's stream may be gone by the time that this is freed.
  std::shared_ptr<void> allocate_lasting(size_t bytes) override {
    std::shared_ptr<void> claim = cap_.claim(bytes);
    return {allocate_from_pool(bytes), [index = index_, claim](void* memory) {
              const CurrentDevice current(index);
              const RelaxedCapture relaxed;
              if (cudaFreeAsync(memory, cudaStreamPerThread) != cudaSuccess) cudaGetLastError();
            }};
  }

  [[nodiscard]] int64_t room_for(int64_t wanted) const override {
    if (wanted < kSurelyFreeBytes) return cap_.room();
    const CurrentDevice current(index_);
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking a GPU");
    uint64_t reserved = 0;
    uint64_t used = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved),
          "asking a GPU");
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "asking a GPU");
    return std::min(cap_.room(), static_cast<int64_t>(free + reserved - used));
  }

  void release(void* memory) noexcept override {
    claims_.erase(memory);
    if (std::erase_if(loans_, [&](const auto& loan) { return loan.get() == memory; }) > 0) return;
    const CurrentDevice current(index_);
    if (cudaFreeAsync(memory, queue_.stream) != cudaSuccess) cudaGetLastError();
  }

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
    launch_sort(keys, order, starts, *this, queue_);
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
    return faults_page_ ? *reinterpret_cast<const kernels::Faults*>(faults_page_->on_host())
                        : kernels::Faults{};
  }

  void detach() override { is_detached_ = true; }

  void finish() override {
    {
      const CurrentDevice current(index_);
      check(cudaStreamSynchronize(queue_.stream), "running kernels");
    }
    work_in_flight_ = 0;
    workers_.poll();
  }

 private:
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
      ~Drain() { backend->wait_quietly(); }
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

  void wait_quietly() const noexcept {
    const CurrentDevice current(index_);
    if (cudaStreamSynchronize(queue_.stream) != cudaSuccess) cudaGetLastError();
  }

  std::shared_ptr<void> allocate_on_host(size_t bytes) {
    const CurrentDevice current(index_);
    void* memory = nullptr;
    if (cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) != cudaSuccess) {
      cudaGetLastError();
      throw OutOfMemory("the host cannot pin " + std::to_string(bytes) + " more bytes");
    }
    return {memory, [this](void* pinned) {
              wait_quietly();
              if (cudaFreeHost(pinned) != cudaSuccess) cudaGetLastError();
            }};
  }

  void* allocate_from_pool(size_t bytes) {
    const CurrentDevice current(index_);
    void* memory = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_, queue_.stream);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory(device().name() + " has no room for " + std::to_string(bytes) +
                        " more bytes");
    }
    check(status, "allocating memory");
    return memory;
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
  GpuAllocator allocator_;
  MemoryCap cap_;
  std::map<void*, std::shared_ptr<void>> claims_;
  std::vector<std::shared_ptr<void>> loans_;
  cpu::Workers& workers_;
  Queue queue_{};
  // Reading the faults there takes no copy, which would be a third of a small call.
  std::optional<PinnedBlock<sizeof(kernels::Faults)>> faults_page_;
  bool is_detached_ = false;
  cudaMemPool_t pool_ = nullptr;
  int64_t work_in_flight_ = 0;
};

}  // namespace

std::unique_ptr<detail::Backend> make_backend(Device device, Stream stream, GpuAllocator allocator,
                                              cpu::Workers& workers) {
  return std::make_unique<CudaBackend>(device.index, stream, std::move(allocator), workers);
}

}  // namespace warptally::cuda
