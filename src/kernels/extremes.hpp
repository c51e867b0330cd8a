// The least and the greatest element of a vector.
#pragma once

#include "kernels/atomics.hpp"
#include "kernels/bins.hpp"

namespace warptally::kernels {

// Each element as an integer of its own width, in the same order, so that nothing branches.
template <class T>
HOST_DEVICE auto to_ordinal(T element) {
  if constexpr (kIsFloat<T>) {
    return ordinal_of_bits(bit_cast<std::make_signed_t<Word<sizeof(T)>>>(element));
  } else {
    return as_integer(element);
  }
}

// Both fields only ever rise, so all zeros is the result for no elements. A NaN is an extreme.
struct ExtremeRanks {
  uint64_t least_inverted;
  uint64_t greatest;

  template <class Ordinal>
  HOST_DEVICE static uint64_t rank_of(Ordinal ordinal) {
    return to_domain<uint64_t>(
        static_cast<std::conditional_t<std::is_signed_v<Ordinal>, int64_t, uint64_t>>(ordinal));
  }

  template <class T>
  static T element_at(uint64_t rank) {
    const auto ordinal = static_cast<decltype(to_ordinal(T{}))>(rank - rank_of(to_ordinal(T{})));
    if constexpr (kIsFloat<T>) return bit_cast<T>(ordinal_of_bits(ordinal));
    return bit_cast<T>(ordinal);
  }
};

struct FindExtremes {
  static constexpr int64_t kRowsPerItem = 4096;

  Operand operand;
  int64_t stride;
  int64_t num_rows;
  ExtremeRanks* found;

  [[nodiscard]] int64_t size() const { return ceil_div(num_rows, kRowsPerItem); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return kRowsPerItem / 8; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const int64_t first = item * kRowsPerItem;
    const auto length = static_cast<int>(lesser(int64_t{kRowsPerItem}, num_rows - first));
    const ExtremeRanks mine = with_element_type(operand.type, [&]<class T>(T) {
      using Limits = std::numeric_limits<decltype(to_ordinal(T{}))>;
      const auto extremes_with = [&](int64_t step, bool byte_swapped) {
        const std::byte* data = operand.data + first * step;
        auto least = Limits::max();
        auto greatest = Limits::min();
        UNROLL_BY_8
        for (int i = team.rank(); i < length; i += Team::kSize) {
          const auto ordinal = to_ordinal(load_element<T>(data + i * step, byte_swapped));
          least = lesser(least, ordinal);
          greatest = greater(greatest, ordinal);
        }
        return ExtremeRanks{~ExtremeRanks::rank_of(least), ExtremeRanks::rank_of(greatest)};
      };
      // Constants let a CPU use vectors.
      return stride == sizeof(T) && !operand.byte_swapped
                 ? extremes_with(sizeof(T), false)
                 : extremes_with(stride, operand.byte_swapped);
    });
    raise_together(team, found->least_inverted, mine.least_inverted);
    raise_together(team, found->greatest, mine.greatest);
  }
};

}  // namespace warptally::kernels
