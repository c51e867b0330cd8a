// Walking arrays of any rank and strides.
#pragma once

#include "kernels/matrix.hpp"

namespace warptally::kernels {

// Elements of one array, addressed by their offset in bytes.
struct Operand {
  const std::byte* data = nullptr;
  ElementType type = ElementType::boolean;
  bool byte_swapped = false;

  template <class T>
  [[nodiscard]] HOST_DEVICE T load(int64_t offset) const {
    return load_element<T>(data + offset, byte_swapped);
  }
};

// Bytes into the values and the weights, and elements into the results. Also used for strides.
struct Offsets {
  int64_t value = 0;
  int64_t weight = 0;
  int64_t result = 0;

  HOST_DEVICE Offsets operator+(const Offsets& other) const {
    return {value + other.value, weight + other.weight, result + other.result};
  }
  HOST_DEVICE Offsets operator*(int64_t count) const {
    return {value * count, weight * count, result * count};
  }
  bool operator==(const Offsets&) const = default;
};

struct Axis {
  int64_t length = 1;
  Offsets strides;
};

struct Axes {
  static constexpr int kMost = 16;
  int count = 0;
  Axis axes[kMost];  // the fastest first

  [[nodiscard]] HOST_DEVICE int64_t size() const {
    int64_t product = 1;
    for (int i = 0; i < count; ++i) product *= axes[i].length;
    return product;
  }

  [[nodiscard]] HOST_DEVICE Offsets offsets(int64_t index) const {
    Offsets sum;
    for (int i = 0; i < count; ++i) {
      const int64_t rest = i + 1 < count ? index / axes[i].length : 0;
      sum = sum + axes[i].strides * (index - rest * axes[i].length);
      index = rest;
    }
    return sum;
  }
};

// Copies elements `first` to `first + count - 1` to dense memory, in the native byte order.
struct PackElements {
  static constexpr int64_t kElementsPerItem = 256;

  Operand from;
  Axes axes;
  int64_t first;
  int64_t count;
  void* to;

  [[nodiscard]] int64_t size() const { return ceil_div(count, kElementsPerItem); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kElementsPerItem; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const Axis& inner = axes.axes[0];
    const int64_t end = lesser((item + 1) * kElementsPerItem, count);
    with_element_type(from.type, [&]<class T>(T) {
      for (int64_t i = item * kElementsPerItem + team.rank(); i < end;) {
        int64_t offset = axes.offsets(first + i).value;
        const int64_t run_end = lesser(i + inner.length - (first + i) % inner.length, end);
        for (; i < run_end; i += Team::kSize, offset += Team::kSize * inner.strides.value)
          static_cast<T*>(to)[i] = from.load<T>(offset);
      }
    });
  }
};

}  // namespace warptally::kernels
