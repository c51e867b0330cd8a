#include "cuda/memory.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "backend/tuning.hpp"

namespace warptally::cuda {
namespace {

// Between calls a pool keeps up to this share of the GPU's memory. The default pool would free it
// all at every wait, and mapping it again takes longer than most calls do.
constexpr uint64_t kRetainedShare = 16;
// Less than this is taken to fit, since asking the driver takes longer than a small call.
constexpr int64_t kSurelyFreeBytes = int64_t{64} << 20;

cudaMemPool_t make_pool(int index) {
  // Creating a pool is not stream work, so it may happen while a graph is being captured.
  const RelaxedCapture relaxed;
  const CurrentDevice current(index);
  cudaDeviceProp facts{};
  check(cudaGetDeviceProperties(&facts, index), "asking a GPU");
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, index};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  uint64_t threshold = facts.totalGlobalMem / kRetainedShare;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "creating a memory pool");
  return pool;
}

// Pools belong to the device rather than to a context, so they outlive cudaDeviceReset().
cudaMemPool_t pool_on(int index) {
  static std::mutex mutex;
  static auto& pools =
      *new std::map<int, cudaMemPool_t>;  // a call may outlast the program's statics
  const std::scoped_lock lock(mutex);
  const auto found = pools.find(index);
  return found != pools.end() ? found->second
                              : pools.emplace(index, make_pool(index)).first->second;
}

}  // namespace

Memory::Memory(int index, cudaStream_t stream, GpuAllocator allocator)
    : index_(index), stream_(stream), pool_(pool_on(index)), allocator_(std::move(allocator)) {}

void* Memory::allocate(size_t bytes) {
  std::shared_ptr<void> claim = cap_.claim(bytes);
  const bool is_lent = allocator_ && std::cmp_greater_equal(bytes, detail::tuning().min_lent_bytes);
  void* memory = is_lent ? loans_.emplace_back(allocator_(bytes)).get() : allocate_from_pool(bytes);
  if (claim) claims_[memory] = std::move(claim);
  return memory;
}

// The call's stream may be gone by the time that this is freed, and the freeing thread's own may
// end right after. cudaFree() needs no stream, and for a pool's memory waits for nothing.
std::shared_ptr<void> Memory::allocate_lasting(size_t bytes) {
  std::shared_ptr<void> claim = cap_.claim(bytes);
  return {allocate_from_pool(bytes), [index = index_, claim](void* memory) {
            const CurrentDevice current(index);
            const RelaxedCapture relaxed;
            if (cudaFree(memory) != cudaSuccess) cudaGetLastError();
          }};
}

int64_t Memory::room_for(int64_t wanted) const {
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

void Memory::release(void* memory) noexcept {
  claims_.erase(memory);
  if (std::erase_if(loans_, [&](const auto& loan) { return loan.get() == memory; }) > 0) return;
  const CurrentDevice current(index_);
  if (cudaFreeAsync(memory, stream_) != cudaSuccess) cudaGetLastError();
}

void* Memory::allocate_on_host(size_t bytes) {
  const CurrentDevice current(index_);
  void* memory = nullptr;
  if (cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) != cudaSuccess) {
    cudaGetLastError();
    throw OutOfMemory("the host cannot pin " + std::to_string(bytes) + " more bytes");
  }
  std::shared_ptr<void> loan(memory, [index = index_, stream = stream_](void* pinned) {
    wait_quietly(index, stream);
    if (cudaFreeHost(pinned) != cudaSuccess) cudaGetLastError();
  });
  return loans_.emplace_back(std::move(loan)).get();
}

void* Memory::allocate_from_pool(size_t bytes) {
  const CurrentDevice current(index_);
  void* memory = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfMemory(Device::cuda(index_).name() + " has no room for " + std::to_string(bytes) +
                      " more bytes");
  }
  check(status, "allocating memory");
  return memory;
}

}  // namespace warptally::cuda
