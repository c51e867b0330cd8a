#include "ops/pending_rows.hpp"

#include <algorithm>

namespace warptally::detail {

bool PendingRows::Storage::is_like(std::span<const ArrayView> others, Device device) const {
  return arrays[0].device == device &&
         std::ranges::equal(arrays, others, {}, &ArrayView::type, &ArrayView::type);
}

std::vector<ArrayView> PendingRows::arrays() const {
  std::vector<ArrayView> filled = storage_->arrays;
  for (ArrayView& array : filled) array.shape[0] = num_rows_;
  return filled;
}

bool PendingRows::try_append(Call& call, std::span<const ArrayView> arrays, int64_t capacity) {
  Backend& backend = call.backend();
  const std::shared_ptr<Storage> storage = is_empty() ? std::make_shared<Storage>() : storage_;
  for (size_t i = 0; is_empty() && i < arrays.size(); ++i) {
    ArrayView room = arrays[i];
    room.shape[0] = capacity;
    storage->memory.push_back(
        backend.allocate_lasting(room.size() * kernels::element_bytes(room.type)));
    storage->arrays.push_back(dense_like(room, storage->memory.back().get(), backend.device()));
  }
  const int64_t num_rows = num_rows_ + arrays[0].shape[0];
  int64_t expected = num_rows_;
  if (num_rows > storage->arrays[0].shape[0] || !storage->is_like(arrays, backend.device()) ||
      !storage->num_claimed.compare_exchange_strong(expected, num_rows)) {
    return false;
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    auto* const rows = static_cast<std::byte*>(storage->memory[i].get());
    call.pack_into(arrays[i], backend, rows + num_rows_ * storage->arrays[i].byte_strides[0]);
  }
  backend.finish();
  storage_ = storage;
  num_rows_ = num_rows;
  return true;
}

}  // namespace warptally::detail
