// Owns a set of kernels::StoredTotals. It never changes, so copies share its memory.
#pragma once

#include <functional>
#include <warptally/array.hpp>

#include "backend/backend.hpp"

namespace warptally::detail {

class LastingTotals {
 public:
  // Runs work that stores every total of `results` once, and can be run again.
  using Fill = std::function<void(const kernels::Results& results)>;

  // All zeros, which take no memory.
  explicit LastingTotals(int64_t size = 0) : size_(size) {}
  static LastingTotals of_products(int64_t size) {
    LastingTotals totals(size);
    totals.num_factors_ = 2;
    return totals;
  }

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool has_memory() const { return memory_ != nullptr; }
  // The bytes that are in use, for bringing them to a device.
  [[nodiscard]] ArrayView bytes() const;
  // The totals in those bytes, or in a copy of them.
  [[nodiscard]] kernels::StoredTotals in(const void* bytes) const;

  // These totals plus those that `fill` stores, on the back end. `here` is bytes() as the back end
  // sees them. Waits for the work, which may report to `faults`.
  [[nodiscard]] LastingTotals plus(Backend& backend, const void* here, kernels::Faults* faults,
                                   const Fill& fill) const;

 private:
  // The memory is a count of wide totals, the totals, and then the pool.
  [[nodiscard]] int64_t bytes_with(int64_t num_wide) const;

  int64_t size_;
  int num_factors_ = 1;
  int64_t num_wide_ = 0;
  std::shared_ptr<void> memory_;
  Device device_ = Device::cpu();
};

}  // namespace warptally::detail
