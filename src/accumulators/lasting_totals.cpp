#include "accumulators/lasting_totals.hpp"

#include <algorithm>
#include <warptally/errors.hpp>

namespace warptally::detail {
namespace {

using kernels::StoredTotal;
using kernels::StoredTotals;

// Up to this many totals each have limbs set aside, which spares counting those that need them.
constexpr int64_t kLeastPoolSize = 256;
constexpr int64_t kHeaderBytes = 64;

}  // namespace

int64_t LastingTotals::bytes_with(int64_t num_wide) const {
  const int64_t wide_bytes =
      StoredTotals{.num_factors = num_factors_}.window().num_limbs * int64_t{sizeof(int64_t)};
  if (size_ > INT64_MAX / (2 * wide_bytes))
    throw OutOfMemory("no memory holds " + std::to_string(size_) + " totals");
  return kHeaderBytes + size_ * int64_t{sizeof(StoredTotal)} + num_wide * wide_bytes;
}

ArrayView LastingTotals::bytes() const {
  return {static_cast<const uint8_t*>(memory_.get()),
          static_cast<size_t>(has_memory() ? bytes_with(num_wide_) : 0), device_};
}

StoredTotals LastingTotals::in(const void* bytes) const {
  if (bytes == nullptr) return {};
  auto* const start = static_cast<std::byte*>(const_cast<void*>(bytes));
  return {.totals = reinterpret_cast<StoredTotal*>(start + kHeaderBytes),
          .pool = reinterpret_cast<int64_t*>(start + bytes_with(0)),
          .num_factors = num_factors_};
}

LastingTotals LastingTotals::plus(Backend& backend, const void* here, kernels::Faults* faults,
                                  const Fill& fill) const {
  LastingTotals sum(size_);
  sum.num_factors_ = num_factors_;
  sum.device_ = backend.device();
  sum.num_wide_ = num_wide_;
  // How many will be wide is known only afterwards. If the pool was too small, all is done again.
  for (int64_t pool_size = -1; pool_size < sum.num_wide_;) {
    pool_size = std::min(size_, std::max(kLeastPoolSize, 2 * sum.num_wide_));
    sum.memory_ = nullptr;
    sum.memory_ = backend.allocate_lasting(bytes_with(pool_size));
    kernels::Results results{.faults = faults, .before = in(here), .after = in(sum.memory_.get())};
    results.after.pool_size = pool_size;
    try {
      if (pool_size < size_) {
        results.after.num_wide = static_cast<int64_t*>(sum.memory_.get());
        backend.fill(results.after.num_wide, 0, sizeof(int64_t));
        fill(results);
        backend.download(&sum.num_wide_, results.after.num_wide, sizeof(int64_t));
      } else {
        fill(results);
        backend.finish();
        sum.num_wide_ = size_;
      }
    } catch (...) {
      backend.finish();  // kernels may still be writing to the memory
      throw;
    }
  }
  return sum;
}

}  // namespace warptally::detail
