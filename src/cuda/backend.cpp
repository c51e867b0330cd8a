#include "cuda/backend.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <warptally/errors.hpp>

#include "cuda/launch.hpp"

namespace warptally::cuda {
namespace {

// A pool keeps this much between calls. The default pool would free it all at every wait.
constexpr uint64_t kRetainedBytes = uint64_t{256} << 20;
// Between two looks for an interrupt: multiply-adds of assignment, and bytes copied. Each takes
// about a fifth of a second on the slowest GPUs.
constexpr int64_t kWorkPerPoll = int64_t{1} << 37;
constexpr size_t kBytesPerPoll = size_t{256} << 20;

// Pools belong to the device rather than to a context, so they outlive cudaDeviceReset().
cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::scoped_lock lock(mutex);
  cudaMemPool_t& pool = pools[device];
  if (pool == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    uint64_t threshold = kRetainedBytes;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
          "creating a memory pool");
  }
  return pool;
}

class CudaBackend final : public detail::Backend {
 public:
  CudaBackend(int index, Stream stream, detail::Interrupts& interrupts)
      : index_(index), queue_{stream, 0}, interrupts_(interrupts) {
    const CurrentDevice current(index_);
    check(
        cudaDeviceGetAttribute(&queue_.num_multiprocessors, cudaDevAttrMultiProcessorCount, index),
        "asking a GPU");
    pool_ = pool_of(index);
  }

  ~CudaBackend() override {
    const CurrentDevice current(index_);
    if (cudaStreamSynchronize(queue_.stream) != cudaSuccess) cudaGetLastError();
  }

  [[nodiscard]] Device device() const override { return Device::cuda(index_); }

  void* allocate(size_t bytes) override {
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

  void release(void* memory) noexcept override {
    const CurrentDevice current(index_);
    if (cudaFreeAsync(memory, queue_.stream) != cudaSuccess) cudaGetLastError();
  }

  void fill(void* memory, uint8_t byte, size_t bytes) override {
    const CurrentDevice current(index_);
    check(cudaMemsetAsync(memory, byte, bytes, queue_.stream), "filling memory");
  }

  void copy(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDeviceToDevice);
  }

  void upload(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDeviceToHost);
    finish();
  }

  void run(const kernels::Task& task) override {
    const CurrentDevice current(index_);
    launch_task(task, queue_);
  }

  // A kernel cannot be stopped, so a long assignment goes in slices.
  void assign(const kernels::AssignStep& step) override {
    const int64_t work_per_row = step.centers.count * (step.centers.num_columns + 2);
    const int64_t rows_to_fill_gpu = int64_t{1024} * queue_.num_multiprocessors;
    const int64_t slice_rows = std::max(kWorkPerPoll / work_per_row, rows_to_fill_gpu);
    kernels::AssignStep slice = step;
    for (int64_t done = 0; done < step.shard.x.num_rows; done += slice_rows) {
      if (work_in_flight_ >= kWorkPerPoll) finish();
      slice.shard = step.shard.slice(done, std::min(slice_rows, step.shard.x.num_rows - done));
      const CurrentDevice current(index_);
      launch_assign(slice, queue_);
      work_in_flight_ += slice.shard.x.num_rows * work_per_row;
    }
  }

  void finish() override {
    {
      const CurrentDevice current(index_);
      check(cudaStreamSynchronize(queue_.stream), "running kernels");
    }
    work_in_flight_ = 0;
    interrupts_.poll();
  }

 private:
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
  Queue queue_;
  detail::Interrupts& interrupts_;
  cudaMemPool_t pool_ = nullptr;
  int64_t work_in_flight_ = 0;
};

}  // namespace

std::unique_ptr<detail::Backend> make_backend(Device device, Stream stream,
                                              detail::Interrupts& interrupts) {
  return std::make_unique<CudaBackend>(device.index, stream, interrupts);
}

}  // namespace warptally::cuda
