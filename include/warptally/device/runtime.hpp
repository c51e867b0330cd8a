// The CUDA runtime's errors, current GPU and memory, in C++ terms. The library uses these too.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <warptally/errors.hpp>

namespace warptally::device::detail {

// Throws OutOfMemory or std::runtime_error. `doing` completes "CUDA failed while ...".
inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next call would report it again
  const std::string message =
      std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw std::runtime_error(message);
}

// Makes a GPU current, and gives the caller's back afterwards. A failure here shows up in the call
// that follows.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index) noexcept {
    int current = index;
    cudaGetDevice(&current);
    if (current != index && cudaSetDevice(index) == cudaSuccess) previous_ = current;
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (previous_ >= 0) cudaSetDevice(previous_);
  }

 private:
  int previous_ = -1;  // -1 if nothing changed
};

// cudaDeviceReset() frees all memory, and the same addresses are then given out again. So this
// frees nothing in a later context than its own, which it knows by the default stream's number.
struct FreeInContext {
  int device = 0;
  unsigned long long context = 0;

  [[nodiscard]] bool is_alive() const {
    const CurrentDevice current(device);
    unsigned long long now = 0;
    return cudaStreamGetId(cudaStreamLegacy, &now) == cudaSuccess && now == context;
  }

  void operator()(void* memory) const {
    if (is_alive()) cudaFree(memory);
  }
};

template <class T>
using GpuMemory = std::unique_ptr<T, FreeInContext>;

// On the current GPU.
template <class T>
GpuMemory<T> allocate(size_t size) {
  FreeInContext free;
  void* memory = nullptr;
  check(cudaGetDevice(&free.device), "finding the current GPU");
  check(cudaStreamGetId(cudaStreamLegacy, &free.context), "asking a GPU");
  check(cudaMalloc(&memory, size * sizeof(T)), "allocating memory");
  return {static_cast<T*>(memory), free};
}

}  // namespace warptally::device::detail
