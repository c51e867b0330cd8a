// All that the operations know of a CPU or a GPU.
#pragma once

#include <cstddef>
#include <warptally/devices.hpp>

#include "kernels/assign_step.hpp"
#include "kernels/task.hpp"

namespace warptally::detail {

// Made for one call. Work happens in the order of the requests, though perhaps after they return.
// Destroying a back end waits for its work, so that the caller's memory is free again.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Device device() const = 0;

  // Aligned to 64 bytes at least. Throws OutOfMemory.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;

  virtual void fill(void* memory, uint8_t byte, size_t bytes) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  // Both have finished with the host's memory when they return.
  virtual void upload(void* to, const void* from_host, size_t bytes) = 0;
  virtual void download(void* to_host, const void* from, size_t bytes) = 0;

  virtual void run(const kernels::Task& task) = 0;
  virtual void assign(const kernels::AssignStep& step) = 0;

  // Waits for all work, and throws if any failed.
  virtual void finish() = 0;
};

}  // namespace warptally::detail
