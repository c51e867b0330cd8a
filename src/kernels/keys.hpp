// The keys that say which total each row goes to.
#pragma once

#include "kernels/addends.hpp"
#include "kernels/results.hpp"

namespace warptally::kernels {

// Negative keys become huge ones, so that one comparison finds every key out of range.
template <class T>
HOST_DEVICE uint64_t to_key(T element) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(element);  // NOLINT(bugprone-signed-char-misuse)
  } else {
    return static_cast<float>(element) != 0 ? 1 : 0;
  }
}

struct Keys {
  Operand operand;
  int64_t stride = 0;
  int64_t num_rows = 0;
  uint32_t num_groups = 0;
  Faults* faults = nullptr;  // null if rows with a key out of range are just left out

  // Gives num_groups for a key out of range, and reports it.
  [[nodiscard]] HOST_DEVICE OUT_OF_LINE uint32_t at(int64_t row) const {
    const uint64_t key = with_element_type(
        operand.type, [&]<class T>(T) { return to_key(operand.load<T>(row * stride)); });
    if (key < num_groups) return static_cast<uint32_t>(key);
    if (faults != nullptr) faults->bad_key.report(row);
    return num_groups;
  }
};

// A report is slow, so each item stops at its first.
struct CheckKeys {
  static constexpr int64_t kRowsPerItem = 1024;

  Keys keys;

  [[nodiscard]] int64_t size() const { return ceil_div(keys.num_rows, kRowsPerItem); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 2 * kRowsPerItem; }

  HOST_DEVICE void operator()(int64_t item) const {
    const int64_t end = lesser((item + 1) * kRowsPerItem, keys.num_rows);
    for (int64_t row = item * kRowsPerItem; row < end && keys.at(row) < keys.num_groups;) ++row;
  }
};

// Finds how many groups there must be. Negative keys need none.
struct FindLargestKey {
  static constexpr int64_t kRowsPerItem = 2048;

  Keys keys;
  uint64_t* num_groups;  // stops at 2^64 - 1

  [[nodiscard]] int64_t size() const { return ceil_div(keys.num_rows, kRowsPerItem); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kRowsPerItem / 4; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t first = item * kRowsPerItem;
    const auto length = static_cast<int>(lesser(int64_t{kRowsPerItem}, keys.num_rows - first));
    const uint64_t needed =
        with_element_type(keys.operand.type, [&]<class Stored>(Stored) -> uint64_t {
          using T = std::conditional_t<std::is_integral_v<Stored>, Stored, uint8_t>;
          const auto largest_with = [&](int64_t stride, bool byte_swapped) {
            const std::byte* data = keys.operand.data + first * stride;
            T largest = std::numeric_limits<T>::lowest();
            UNROLL_BY_8
            for (int i = team.rank(); i < length; i += Team::kSize) {
              largest = greater(largest, load_element<T>(data + i * stride, byte_swapped));
            }
            return largest;
          };
          // Constants let a CPU use vectors.
          const bool is_dense = keys.stride == sizeof(T) && !keys.operand.byte_swapped;
          const T largest = is_dense ? largest_with(sizeof(T), false)
                                     : largest_with(keys.stride, keys.operand.byte_swapped);
          if (static_cast<double>(largest) < 0) return 0;
          return lesser(to_key(largest), std::is_integral_v<Stored> ? ~uint64_t{1} : 1) + 1;
        });
    const uint64_t teams_need = ~team.min(~needed);
    if (team.rank() == 0) atomic_raise(*num_groups, teams_need);
  }
};

}  // namespace warptally::kernels
