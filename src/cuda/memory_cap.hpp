// WARPTALLY_GPU_MEMORY: the most bytes that one call may hold on a GPU.
#pragma once

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string>
#include <warptally/errors.hpp>

namespace warptally::cuda {

class MemoryCap {
 public:
  MemoryCap() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): we never change the environment.
    const char* setting = std::getenv("WARPTALLY_GPU_MEMORY");
    if (setting == nullptr || *setting == '\0') return;
    const std::string text = setting;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), most_);
    if (error != std::errc{} || *end != '\0' || most_ < 1)
      throw std::invalid_argument("WARPTALLY_GPU_MEMORY must be a number of bytes, got " + text);
    held_ = std::make_shared<std::atomic<int64_t>>(0);
  }

  [[nodiscard]] bool is_set() const { return held_ != nullptr; }
  [[nodiscard]] int64_t room() const { return is_set() ? most_ - *held_ : INT64_MAX; }

  // The bytes count for as long as the result lasts, which may be after the call.
  [[nodiscard]] std::shared_ptr<void> claim(size_t bytes) const {
    if (!is_set()) return nullptr;
    const auto wanted = static_cast<int64_t>(bytes);
    if (wanted > room()) {
      throw OutOfMemory("this call needs at least " + std::to_string(*held_ + wanted) +
                        " bytes on the GPU, but WARPTALLY_GPU_MEMORY is " + std::to_string(most_));
    }
    *held_ += wanted;
    return {held_.get(), [held = held_, wanted](void* /*claim*/) { *held -= wanted; }};
  }

 private:
  int64_t most_ = INT64_MAX;
  std::shared_ptr<std::atomic<int64_t>> held_;
};

}  // namespace warptally::cuda
