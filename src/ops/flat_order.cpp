#include "ops/flat_order.hpp"

#include <algorithm>

namespace warptally::detail {

FlatOrder::FlatOrder(const ArrayView& array) : shape_(array.shape) {
  for (size_t axis = shape_.size(); axis-- > 0;) {
    size_ *= shape_[axis];
    if (shape_[axis] != 1) axes_.push_back(axis);
  }
  std::ranges::stable_sort(axes_, {},
                           [&](size_t axis) { return std::abs(array.byte_strides[axis]); });
}

ArrayView FlatOrder::flatten(Call& call, const ArrayView& array) const {
  ArrayView flat = array;
  flat.shape.clear();
  flat.byte_strides.clear();
  for (const size_t axis : size_ > 0 ? axes_ : std::vector<size_t>{}) {
    if (!flat.shape.empty() && array.byte_strides[axis] == flat.byte_strides[0] * flat.shape[0]) {
      flat.shape[0] *= shape_[axis];
    } else {
      flat.shape.insert(flat.shape.begin(), shape_[axis]);
      flat.byte_strides.insert(flat.byte_strides.begin(), array.byte_strides[axis]);
    }
  }
  if (flat.shape.size() > 1) flat = call.pack(flat, call.backend());
  flat.byte_strides = {flat.shape.empty() ? 0 : flat.byte_strides.back()};
  flat.shape = {size_};
  return flat;
}

std::vector<kernels::SliceAxis> FlatOrder::slices_across(size_t axis) const {
  std::vector<kernels::SliceAxis> slices;
  int64_t period = 1;
  for (const size_t kept : axes_) {
    const int64_t start = std::exchange(period, period * std::max<int64_t>(shape_[kept], 1));
    if (kept == axis) continue;
    uint32_t stride = 1;
    for (size_t later = kept + 1; later < shape_.size(); ++later)
      stride *= later == axis ? 1 : shape_[later];
    kernels::SliceAxis* last = slices.empty() ? nullptr : &slices.back();
    if (last != nullptr && last->period * last->length == start &&
        last->key_stride * last->length == stride) {
      last->length *= shape_[kept];
    } else {
      slices.push_back({start, static_cast<uint32_t>(shape_[kept]), stride});
    }
  }
  return slices;
}

std::vector<int64_t> FlatOrder::index_of(int64_t position) const {
  std::vector<int64_t> index(shape_.size());
  for (const size_t axis : axes_) {
    index[axis] = position % shape_[axis];
    position /= shape_[axis];
  }
  return index;
}

}  // namespace warptally::detail
