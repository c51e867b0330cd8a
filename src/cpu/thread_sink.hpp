// Where one CPU thread adds its pieces.
#pragma once

#include <algorithm>
#include <vector>

#include "backend/tuning.hpp"
#include "kernels/atomics.hpp"

namespace warptally::cpu {

// The first limbs are private until flush(). Any beyond the budget are added to atomically.
class ThreadSink {
 public:
  explicit ThreadSink(kernels::Limbs limbs)
      : shared_(limbs.data), staged_(std::min(limbs.size, detail::tuning().cpu_staged_limbs)) {}

  void add(int64_t limb, int32_t piece) {
    if (static_cast<size_t>(limb) < staged_.size()) [[likely]] {
      staged_[limb] += piece;
    } else {
      publish(limb, piece);
    }
  }

  void flush() {
    for (int64_t limb = 0; limb < std::ssize(staged_); ++limb) publish(limb, staged_[limb]);
  }

 private:
  void publish(int64_t limb, int64_t amount) {
    if (amount != 0) kernels::atomic_add(shared_[limb], amount);
  }

  int64_t* shared_;
  // Not int64_t, so that the compiler knows that a store here changes no size or stride.
  std::vector<long long> staged_;
};

}  // namespace warptally::cpu
