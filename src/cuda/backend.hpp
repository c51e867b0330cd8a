// The CUDA back end as plain C++. A build without CUDA links no_cuda.cpp instead.
#pragma once

#include <memory>
#include <vector>
#include <warptally/options.hpp>

#include "backend/backend.hpp"
#include "cpu/workers.hpp"

namespace warptally::cuda {

// Empty where there is no driver or no GPU.
std::vector<Device> usable_devices();

// A stream of the calling thread's own, on whichever GPU it is used.
Stream stream_of_this_thread();

// These throw std::runtime_error, saying why, if there is no such usable GPU.

// The GPU with this index, or the thread's current one for -1.
Device resolve_device(int index);
// The GPU that can read `memory`. Throws std::invalid_argument for ordinary host memory.
Device device_holding(const void* memory);
std::unique_ptr<detail::Backend> make_backend(Device device, Stream stream, GpuAllocator allocator,
                                              cpu::Workers& workers);

}  // namespace warptally::cuda
