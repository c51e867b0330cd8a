#include "kmeans/center_buffer.hpp"

#include <bit>

namespace warptally::detail {

CenterBuffer::CenterBuffer(const Dataset& data, int32_t count, bool is_mapped)
    : data_(data),
      view_{.count = count, .num_columns = data.num_columns(), .coding = data.coding()} {
  const int64_t num_values = count * data.num_columns();
  const int64_t mapped_size =
      is_mapped ? kernels::padded_count(count) * kernels::mapped_stride(data.num_columns()) / 2 : 0;
  const int64_t reported_size = data.has_unit_rows() ? num_values : 0;
  storage_ = {data.backend(),
              mapped_size + num_values + reported_size + kernels::ceil_div(count, 8)};
  if (is_mapped) view_.mapped = reinterpret_cast<float*>(storage_.data());
  view_.values = storage_.data() + mapped_size;
  if (data.has_unit_rows()) view_.reported = view_.values + num_values;
  view_.is_repeat = reinterpret_cast<uint8_t*>(view_.values + num_values + reported_size);
}

CenterBuffer::CenterBuffer(const Dataset& data, const std::optional<kernels::Frame>& frame,
                           const Buffer<double>& values)
    : CenterBuffer(data, static_cast<int32_t>(values.size() / data.num_columns()),
                   frame || data.coding().is_symbolic()) {
  Backend& backend = data.backend();
  if (view_.mapped != nullptr) {
    storage_.fill(0);  // for the columns that pad the filter's view
    backend.run(kernels::SetCenters{values.data(), view_, frame.value_or(kernels::Frame{})});
  } else {
    backend.copy(view_.values, values.data(), values.bytes());
    backend.fill(view_.is_repeat, 0, view_.count);
  }
  if (data.has_unit_rows())
    backend.run(kernels::NormaliseCenters{{}, {}, view_, data.has_narrow_rows(), {}});
}

CenterBuffer::CenterBuffer(const CenterBuffer& other)
    : CenterBuffer(other.data_, other.view_.count, other.view_.mapped != nullptr) {
  data_.backend().copy(storage_.data(), other.storage_.data(), storage_.bytes());
}

void CenterBuffer::mark_repeats() const {
  if (view_.coding.is_symbolic()) return;  // their distances are exact, so a tie is no doubt
  const uint64_t num_slots = std::bit_ceil(uint64_t{2} * view_.count);
  const auto slots =
      Buffer<int32_t>::filled(data_.backend(), static_cast<int64_t>(num_slots), kMinusOne);
  data_.backend().run(kernels::MarkRepeats{view_, slots.data(), num_slots - 1});
}

std::vector<double> CenterBuffer::read() const {
  std::vector<double> copy(view_.count * view_.num_columns);
  data_.backend().download(copy.data(), view_.values, copy.size() * sizeof(double));
  return copy;
}

Buffer<double> CenterBuffer::copy_reported() const {
  Buffer<double> copy(data_.backend(), view_.count * view_.num_columns);
  data_.backend().copy(copy.data(), data_.has_unit_rows() ? view_.reported : view_.values,
                       copy.bytes());
  return copy;
}

}  // namespace warptally::detail
