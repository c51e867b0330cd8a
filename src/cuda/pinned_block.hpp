// Host memory that the GPU can reach. Blocks are borrowed, since pinning one is slow.
#pragma once

#include <cstddef>
#include <mutex>
#include <utility>

#include "cuda/runtime.hpp"

namespace warptally::cuda {

template <size_t kBytes>
class PinnedBlock {
 public:
  PinnedBlock() {
    const std::scoped_lock lock(idle_mutex_);
    if (idle_ == nullptr) idle_ = new Block{};
    // The memory is ours rather than CUDA's, so cudaDeviceReset() can only unpin it.
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, idle_), "pinning memory");
    if (attributes.type == cudaMemoryTypeUnregistered) {
      const RelaxedCapture relaxed;  // another thread may be capturing a graph
      check(
          cudaHostRegister(idle_, sizeof(Block), cudaHostRegisterMapped | cudaHostRegisterPortable),
          "pinning memory");
      check(cudaPointerGetAttributes(&attributes, idle_), "pinning memory");
    }
    on_gpu_ = attributes.devicePointer;
    block_ = std::exchange(idle_, idle_->next);
  }

  PinnedBlock(const PinnedBlock&) = delete;
  PinnedBlock& operator=(const PinnedBlock&) = delete;

  ~PinnedBlock() {
    const std::scoped_lock lock(idle_mutex_);
    block_->next = std::exchange(idle_, block_);
  }

  [[nodiscard]] std::byte* on_host() const { return block_->bytes; }
  [[nodiscard]] void* on_gpu() const { return on_gpu_; }

 private:
  struct alignas(4096) Block {
    std::byte bytes[kBytes];
    Block* next;
  };

  static inline std::mutex idle_mutex_;
  static inline Block* idle_ = nullptr;  // a linked list

  Block* block_ = nullptr;
  void* on_gpu_ = nullptr;
};

}  // namespace warptally::cuda
