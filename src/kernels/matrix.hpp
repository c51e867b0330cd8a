// Reading the caller's elements in place, whatever their type and layout.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>
#include <warptally/array.hpp>

#include "kernels/portable.hpp"

namespace warptally::kernels {

// A stored bool. Any byte but zero is true, as in NumPy.
struct Bool8 {
  uint8_t byte;
  HOST_DEVICE explicit operator float() const { return lesser<uint8_t>(byte, 1); }
  HOST_DEVICE explicit operator double() const { return lesser<uint8_t>(byte, 1); }
};

// The one switch over element types: calls function(T{}).
CALLS_EITHER_SIDE
template <class Function>
HOST_DEVICE inline auto with_element_type(ElementType type, Function function) {
  // clang-format off
  switch (type) {
    case ElementType::boolean: return function(Bool8{});
    case ElementType::int8: return function(int8_t{});
    case ElementType::int16: return function(int16_t{});
    case ElementType::int32: return function(int32_t{});
    case ElementType::int64: return function(int64_t{});
    case ElementType::uint8: return function(uint8_t{});
    case ElementType::uint16: return function(uint16_t{});
    case ElementType::uint32: return function(uint32_t{});
    case ElementType::uint64: return function(uint64_t{});
    case ElementType::float16: return function(Float16{});
    case ElementType::bfloat16: return function(BFloat16{});
    case ElementType::float32: return function(float{});
    case ElementType::float64: break;
  }
  // clang-format on
  return function(double{});
}

// Whether k-means gives rows of this type float32 centres. Float32 holds every such value.
template <class T>
constexpr bool kIsNarrow = sizeof(T) == 1 || (sizeof(T) <= 4 && !std::is_integral_v<T>);

template <class T>
using RealFor = std::conditional_t<kIsNarrow<T>, float, double>;

template <class T>
constexpr bool kIsLongInteger = std::is_integral_v<T> && sizeof(T) == 8;

template <class T>
constexpr bool kIsFloat = !std::is_integral_v<T> && !std::is_same_v<T, Bool8>;

template <class T>
HOST_DEVICE bool float64_holds(T value) {
  if constexpr (kIsLongInteger<T>) {
    // The greatest values round up to a power of two that does not convert back.
    constexpr double kBeyond = std::is_signed_v<T> ? 0x1p63 : 0x1p64;
    const auto widened = static_cast<double>(value);
    return widened < kBeyond && static_cast<T>(widened) == value;
  } else {
    return true;
  }
}

// For an integer, or a bool as 0 or 1.
template <class T>
HOST_DEVICE auto as_integer(T element) {
  if constexpr (std::is_integral_v<T>) {
    return element;
  } else {
    return lesser<uint8_t>(element.byte, 1);
  }
}

HOST_DEVICE inline bool is_float(ElementType type) { return type >= ElementType::float16; }

inline bool is_narrow(ElementType type) {
  return with_element_type(type, []<class T>(T) { return kIsNarrow<T>; });
}

HOST_DEVICE inline int64_t element_bytes(ElementType type) {
  return with_element_type(type, []<class T>(T) { return int64_t{sizeof(T)}; });
}

template <size_t kBytes>
using Word = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

// Host memory may have any alignment and byte order. GPU memory is aligned, in the native order.
template <class T>
HOST_DEVICE T load_element(const std::byte* place, [[maybe_unused]] bool byte_swapped) {
#ifdef __CUDA_ARCH__
  return bit_cast<T>(__ldg(reinterpret_cast<const Word<sizeof(T)>*>(place)));
#else
  Word<sizeof(T)> word;
  std::memcpy(&word, place, sizeof(T));
  if (byte_swapped) [[unlikely]] {
    word = static_cast<decltype(word)>(__builtin_bswap64(word) >> (64 - 8 * sizeof(T)));
  }
  return std::bit_cast<T>(word);
#endif
}

HOST_DEVICE inline double rounded_to(bool is_narrow, double value) {
  return is_narrow ? static_cast<float>(value) : value;
}

HOST_DEVICE OUT_OF_LINE inline double load_as_double(const std::byte* place, ElementType type,
                                                     bool byte_swapped, const double* length,
                                                     bool has_narrow_units) {
  const double value = with_element_type(
      type, [&]<class T>(T) { return static_cast<double>(load_element<T>(place, byte_swapped)); });
  return length == nullptr ? value : rounded_to(has_narrow_units, value / *length);
}

// Sets values[i] to get(first + i * step), or to zero where that index reaches `end`.
CALLS_EITHER_SIDE
template <class Real, int kCount, class Get>
HOST_DEVICE void read_or_zero(int64_t first, int step, int64_t end, Real (&values)[kCount],
                              Get get) {
#ifdef __CUDA_ARCH__
  UNROLL
  for (int i = 0; i < kCount; ++i) values[i] = first + i * step < end ? get(first + i * step) : 0;
#else
  if (first + (kCount - 1) * step < end) {
    for (int i = 0; i < kCount; ++i) values[i] = get(first + i * step);
    return;
  }
  set_to_zero(values);
  for (int64_t i = 0; i < ceil_div(end - first, step); ++i) values[i] = get(first + i * step);
#endif
}

struct Matrix {
  const std::byte* data = nullptr;
  int64_t num_rows = 0;
  int64_t num_columns = 0;
  int64_t row_stride = 0;  // in bytes
  int64_t column_stride = 0;
  ElementType type = ElementType::float64;
  bool byte_swapped = false;
  // Under cosine, each row stands for itself divided by its length, rounded to float32 or float64.
  // Only load() gives the elements as they are stored.
  bool has_narrow_units = false;
  const double* lengths = nullptr;

  static Matrix dense(const void* data, ElementType type, int64_t num_rows, int64_t num_columns) {
    const int64_t bytes = element_bytes(type);
    return {static_cast<const std::byte*>(data),
            num_rows,
            num_columns,
            num_columns * bytes,
            bytes,
            type};
  }

  [[nodiscard]] bool is_dense() const {
    const int64_t bytes = element_bytes(type);
    return !byte_swapped && (num_columns == 1 || column_stride == bytes) &&
           (num_rows == 1 || row_stride == num_columns * bytes);
  }

  // Whether float32 holds every value.
  [[nodiscard]] bool has_narrow_values() const {
    return lengths != nullptr ? has_narrow_units : is_narrow(type);
  }

  [[nodiscard]] Matrix slice(int64_t first_row, int64_t length) const {
    Matrix part = *this;
    part.data += first_row * row_stride;
    part.num_rows = length;
    if (lengths != nullptr) part.lengths += first_row;
    return part;
  }

  [[nodiscard]] HOST_DEVICE const std::byte* address(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  // Requires that T is the element type.
  template <class T>
  [[nodiscard]] HOST_DEVICE T load(int64_t row, int64_t column) const {
    return load_element<T>(address(row, column), byte_swapped);
  }

  // Exact once the scan has passed the matrix.
  [[nodiscard]] HOST_DEVICE double at(int64_t row, int64_t column) const {
    if (lengths == nullptr && type == ElementType::float32) return load<float>(row, column);
    if (lengths == nullptr && type == ElementType::float64) return load<double>(row, column);
    return load_as_double(address(row, column), type, byte_swapped,
                          lengths == nullptr ? nullptr : lengths + row, has_narrow_units);
  }

  // The same for columns `first`, `first + step`, ... of rows row_at(0), row_at(1), ..., with one
  // choice of type for them all. Columns past the last give zero. Real must hold the values.
  CALLS_EITHER_SIDE
  template <class Real, int kRows, int kCount, class RowAt>
  HOST_DEVICE void read_block(RowAt row_at, int64_t first, int step,
                              Real (&values)[kRows][kCount]) const {
    with_element_type(type, [&]<class T>(T) {
      if constexpr (kIsNarrow<T> || sizeof(Real) == 8) {
        UNROLL_ON_GPU
        for (int r = 0; r < kRows; ++r) read_stored<T>(row_at(r), first, step, values[r]);
      }
    });
    if (lengths == nullptr) return;
    UNROLL_ON_GPU
    for (int r = 0; r < kRows; ++r) {
      const double length = lengths[row_at(r)];
      UNROLL_ON_GPU
      for (Real& value : values[r]) value = rounded_to(has_narrow_units, value / length);
    }
  }

  template <class Real, int kCount>
  HOST_DEVICE void read_along(int64_t row, int64_t first, int step, Real (&values)[kCount]) const {
    read_block([&](int) { return row; }, first, step, reinterpret_cast<Real(&)[1][kCount]>(values));
  }

  // One column of the rows from `first_row` on. Rows past the last give zero.
  template <int kCount>
  HOST_DEVICE void read_down(int64_t first_row, int64_t column, double (&values)[kCount]) const {
    const Matrix transposed{data,       num_columns, num_rows,    column_stride,
                            row_stride, type,        byte_swapped};
    transposed.read_along(column, first_row, 1, values);
    if (lengths == nullptr) return;
    for (int64_t i = 0; i < lesser<int64_t>(kCount, num_rows - first_row); ++i)
      values[i] = rounded_to(has_narrow_units, values[i] / lengths[first_row + i]);
  }

 private:
  template <class T, class Real, int kCount>
  HOST_DEVICE void read_stored(int64_t row, int64_t first, int step, Real (&values)[kCount]) const {
    const auto read = [&](int64_t stride, bool is_swapped) {
      read_or_zero(first, step, num_columns, values, [&](int64_t column) {
        const T element = load_element<T>(data + row * row_stride + column * stride, is_swapped);
        return static_cast<Real>(element);
      });
    };
#ifndef __CUDA_ARCH__
    if (column_stride == sizeof(T) && !byte_swapped) return read(sizeof(T), false);  // as vectors
#endif
    read(column_stride, byte_swapped);
  }
};

}  // namespace warptally::kernels
