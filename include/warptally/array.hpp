// Views of the caller's memory. They own nothing and copy nothing.
#pragma once

#include <cstdint>
#include <ranges>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>
#include <warptally/devices.hpp>
#include <warptally/exact/floats.hpp>

namespace warptally {

using exact::BFloat16;
using exact::Float16;

enum class ElementType : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};

template <class T>
concept Element =
    (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, Float16> ||
    std::is_same_v<T, BFloat16> || std::is_same_v<T, float> || std::is_same_v<T, double>;

template <Element T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_same_v<T, Float16>) return float16;
  if (std::is_same_v<T, BFloat16>) return bfloat16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? int32 : uint32;
  return std::is_signed_v<T> ? int64 : uint64;
}

template <class Range>
concept ElementRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                       Element<std::ranges::range_value_t<Range>>;

// An input of any shape and layout.
struct ArrayView {
  const void* data = nullptr;
  ElementType type = ElementType::float64;
  std::vector<int64_t> shape;
  std::vector<int64_t> byte_strides;  // one for each axis; any may be zero or negative
  Device device = Device::cpu();
  bool byte_swapped = false;  // stored in the other byte order

  ArrayView() = default;

  template <Element T>
  ArrayView(const T* values, size_t size, Device where)
      : data(values),
        type(element_type_of<T>()),
        shape{static_cast<int64_t>(size)},
        byte_strides{static_cast<int64_t>(sizeof(T))},
        device(where) {}

  // Any contiguous range is a vector in host memory.
  template <ElementRange Range>
  ArrayView(const Range& values)  // NOLINT(google-explicit-constructor)
      : ArrayView(std::ranges::data(values), std::ranges::size(values), Device::cpu()) {}

  // The elements for each index of the first axis.
  [[nodiscard]] int64_t row_size() const {
    int64_t size = 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) size *= shape[axis];
    return size;
  }
  [[nodiscard]] int64_t size() const { return shape.empty() ? 1 : shape[0] * row_size(); }
};

// Contiguous memory for a result.
struct OutputView {
  void* data = nullptr;
  ElementType type = ElementType::float64;
  int64_t size = 0;
  Device device = Device::cpu();
  // Set this if a call that fails may leave it half written. That saves a copy.
  bool is_disposable = false;

  template <Element T>
  OutputView(T* values, size_t length, Device where)
      : data(values),
        type(element_type_of<T>()),
        size(static_cast<int64_t>(length)),
        device(where) {}

  template <ElementRange Range>
    requires std::ranges::borrowed_range<Range> &&
             std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  OutputView(Range&& values)  // NOLINT(google-explicit-constructor)
      : OutputView(std::ranges::data(values), std::ranges::size(values), Device::cpu()) {}
};

// A vector in GPU memory: an input, or an output unless T is const.
template <class T>
struct GpuSpan {
  T* data;
  size_t size;

  // NOLINTBEGIN(google-explicit-constructor)
  operator ArrayView() const { return {data, size, Device::cuda()}; }
  operator OutputView() const
    requires(!std::is_const_v<T>)
  {
    return {data, size, Device::cuda()};
  }
  // NOLINTEND(google-explicit-constructor)
};

template <class T>
GpuSpan<T> on_gpu(T* data, size_t size) {
  return {data, size};
}

// Reads a vector as rows of `num_columns` values, one row after another.
inline ArrayView rows(ArrayView values, int64_t num_columns) {
  if (values.shape.size() != 1 || values.byte_strides.size() != 1) {
    throw std::invalid_argument("rows: values must be a vector");
  }
  if (num_columns < 1 || values.shape[0] % num_columns != 0) {
    throw std::invalid_argument("rows: num_columns must divide the number of values (" +
                                std::to_string(values.shape[0]) + "), got " +
                                std::to_string(num_columns));
  }
  values.shape = {values.shape[0] / num_columns, num_columns};
  values.byte_strides = {values.byte_strides[0] * num_columns, values.byte_strides[0]};
  return values;
}

}  // namespace warptally
