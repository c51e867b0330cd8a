// Copies of an accumulator's small pieces, which wait until they are worth a pass over its totals.
#pragma once

#include <atomic>
#include <span>

#include "ops/call.hpp"

namespace warptally::detail {

// Copies of it share one buffer, whose rows never change once written. So whichever copy appends
// first may do so in place.
class PendingRows {
 public:
  [[nodiscard]] bool is_empty() const { return num_rows_ == 0; }
  // These require some rows.
  [[nodiscard]] std::vector<ArrayView> arrays() const;
  [[nodiscard]] bool is_like(std::span<const ArrayView> arrays, Device device) const {
    return storage_->is_like(arrays, device);
  }

  // `arrays` have equally many rows, at least one, where the call works. Returns false, having
  // changed nothing, unless they can continue the rows here. `capacity` is for the first.
  bool try_append(Call& call, std::span<const ArrayView> arrays, int64_t capacity);

 private:
  struct Storage {
    std::vector<ArrayView> arrays;  // dense, with all the rows that there is room for
    std::vector<std::shared_ptr<void>> memory;
    std::atomic<int64_t> num_claimed = 0;

    [[nodiscard]] bool is_like(std::span<const ArrayView> others, Device device) const;
  };

  std::shared_ptr<Storage> storage_;
  int64_t num_rows_ = 0;
};

}  // namespace warptally::detail
