#include "kmeans/center_buffer.hpp"

#include <algorithm>
#include <numeric>

namespace warptally::detail {
namespace {

std::vector<bool> find_repeats(std::span<const double> values, int64_t num_columns) {
  const auto center = [&](int32_t i) { return values.subspan(i * num_columns, num_columns); };
  std::vector<int32_t> order(values.size() / num_columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, center);
  std::vector<bool> repeats(order.size());
  for (size_t i = 1; i < order.size(); ++i) {
    repeats[order[i]] = std::ranges::equal(center(order[i]), center(order[i - 1]));
  }
  return repeats;
}

}  // namespace

CenterBuffer::CenterBuffer(const Dataset& data, const kernels::Frame& host_frame,
                           std::span<const double> values)
    : data_(data),
      host_frame_(host_frame),
      count_(static_cast<int32_t>(values.size() / data.num_columns())),
      num_mapped_(kernels::padded_count(count_) * kernels::mapped_stride(data.num_columns())),
      num_values_(std::ssize(values)),
      storage_(data.backend(), num_mapped_ / 2 + num_values_ + kernels::ceil_div(count_, 8)) {
  write(values);
}

CenterBuffer::CenterBuffer(const CenterBuffer& other)
    : data_(other.data_),
      host_frame_(other.host_frame_),
      count_(other.count_),
      num_mapped_(other.num_mapped_),
      num_values_(other.num_values_),
      storage_(data_.backend(), other.storage_.size()) {
  data_.backend().copy(storage_.data(), other.storage_.data(), storage_.bytes());
}

kernels::Centers CenterBuffer::laid_over(double* block) const {
  double* values = block + num_mapped_ / 2;
  return {values,
          reinterpret_cast<float*>(block),
          reinterpret_cast<uint8_t*>(values + num_values_),
          count_,
          data_.num_columns(),
          data_.coding()};
}

void CenterBuffer::write(std::span<const double> values) {
  std::vector<double> block(storage_.size());
  const kernels::Centers staged = laid_over(block.data());

  const bool is_symbolic = staged.coding.is_symbolic();
  const auto repeats = is_symbolic ? std::vector<bool>() : find_repeats(values, staged.num_columns);
  for (int64_t center = 0; center < staged.count; ++center) {
    for (int64_t column = 0; column < staged.num_columns; ++column) {
      const double value = values[center * staged.num_columns + column];
      if (is_symbolic) {
        staged.set_word(center, column, static_cast<uint32_t>(value));
      } else {
        staged.set(center, column, value, repeats[center], host_frame_);
      }
    }
  }
  std::fill(staged.mapped + staged.count * kernels::mapped_stride(staged.num_columns),
            staged.mapped + num_mapped_, std::numeric_limits<float>::infinity());
  storage_.write(block);
}

std::vector<double> CenterBuffer::read() const {
  std::vector<double> values(num_values_);
  data_.backend().download(values.data(), view().values, values.size() * sizeof(double));
  return values;
}

}  // namespace warptally::detail
