// Lets the caller abandon a long call.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace warptally::detail {

class Interrupts {
 public:
  explicit Interrupts(std::function<void()> check) : check_(std::move(check)) {}

  // For the calling thread only. Cheap enough to call between any two pieces of work.
  void poll() {
    if (!check_ || Clock::now() < due_) return;
    check_();
    due_ = Clock::now() + kInterval;
  }

 private:
  using Clock = std::chrono::steady_clock;
  // Python's check takes the GIL, which a busy thread may hold for 5 ms.
  static constexpr std::chrono::milliseconds kInterval{100};

  std::function<void()> check_;
  Clock::time_point due_ = Clock::now() + kInterval;
};

}  // namespace warptally::detail
