#include <stdexcept>

#include "cuda/backend.hpp"

namespace warptally::cuda {
namespace {

[[noreturn]] void refuse() {
  throw std::runtime_error("no usable GPU: this build of warptally has no CUDA support");
}

}  // namespace

std::vector<Device> usable_devices() { return {}; }

Stream stream_of_this_thread() { return nullptr; }

Device resolve_device(int /*index*/) { refuse(); }

Device device_holding(const void* /*memory*/) { refuse(); }

std::unique_ptr<detail::Backend> make_backend(
    Device /*device*/, Stream /*stream*/,
    GpuAllocator /*allocator*/,  // NOLINT(performance-unnecessary-value-param)
    cpu::Workers& /*workers*/) {
  refuse();
}

}  // namespace warptally::cuda
