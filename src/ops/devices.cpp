#include <charconv>
#include <stdexcept>
#include <warptally/devices.hpp>

#include "cpu/vector_kernels.hpp"
#include "cuda/backend.hpp"

namespace warptally {

Device Device::parse(std::string_view name) {
  if (name == "auto") return {};
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix)) {
    int index = -1;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, index).ptr == end && index >= 0) {
      return cuda(index);
    }
  }
  throw std::invalid_argument("device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got '" +
                              std::string(name) + "'");
}

std::string Device::name() const {
  if (!is_cuda()) return kind == Kind::cpu ? "cpu" : "auto";
  return index < 0 ? "cuda" : "cuda:" + std::to_string(index);
}

std::vector<Device> devices() {
  std::vector<Device> found = cuda::usable_devices();
  found.insert(found.begin(), Device::cpu());
  return found;
}

std::string vector_target() { return cpu::vector_kernels().target; }

std::string version() { return WARPTALLY_VERSION; }

}  // namespace warptally
