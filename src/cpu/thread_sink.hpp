// Where one CPU thread adds its pieces.
#pragma once

#include <algorithm>
#include <vector>
#include <warptally/exact/term.hpp>

#include "backend/tuning.hpp"
#include "kernels/atomics.hpp"

namespace warptally::cpu {

// The first limbs are private until flush(). Any beyond the budget are added to atomically.
class ThreadSink {
 public:
  explicit ThreadSink(kernels::Limbs limbs)
      : shared_(limbs.data),
        num_staged_(std::min(limbs.size, detail::tuning().cpu_staged_limbs)),
        staged_(num_staged_) {}

  template <int kCount>
  void add(int64_t total, const exact::Pieces<kCount>& pieces) {
    const int64_t first = total + pieces.first_limb;
    if (first + kCount <= num_staged_) [[likely]] {
      UNROLL
      for (int i = 0; i < kCount; ++i) staged_[first + i] += pieces.values[i];
    } else {
      for (int i = 0; i < kCount; ++i) publish(first + i, pieces.values[i]);
    }
  }

  void count(int64_t limb, int32_t amount) { add(limb, exact::Pieces<1>{0, {amount}}); }

  void flush() {
    for (int64_t limb = 0; limb < num_staged_; ++limb) publish(limb, staged_[limb]);
  }

 private:
  void publish(int64_t limb, int64_t amount) {
    if (amount != 0) kernels::atomic_add(shared_[limb], amount);
  }

  int64_t* shared_;
  int64_t num_staged_;
  // Not int64_t, so that the compiler knows that a store here changes no size or stride.
  std::vector<long long> staged_;
};

}  // namespace warptally::cpu
