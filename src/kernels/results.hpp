// Rounding exact totals into the caller's type.
#pragma once

#include <warptally/exact/division.hpp>

#include "kernels/exact_sum.hpp"
#include "kernels/matrix.hpp"

namespace warptally::kernels {

// The lowest position at which something went wrong. Zero bytes mean nowhere.
struct FirstPosition {
  uint64_t inverted;

  HOST_DEVICE void report(int64_t position) {
    atomic_raise(inverted, ~static_cast<uint64_t>(position));
  }
  [[nodiscard]] bool found() const { return inverted != 0; }
  [[nodiscard]] int64_t position() const { return static_cast<int64_t>(~inverted); }
};

struct Faults {
  FirstPosition bad_key;      // a row
  FirstPosition no_weight;    // a result
  FirstPosition overflow;     // an integer result
  FirstPosition not_a_whole;  // an integer result that would be NaN
};

struct Results {
  void* data = nullptr;
  ElementType type = ElementType::float64;
  bool are_means = false;
  // The mean where the weights sum to zero, unless that is a fault.
  double empty = std::numeric_limits<double>::quiet_NaN();
  bool refuses_no_weight = false;
  Faults* faults = nullptr;  // may be null if no result can be at fault

  // Returns false, having stored nothing, for a mean that needs the long way.
  [[nodiscard]] HOST_DEVICE bool try_store(int64_t index, const exact::ShortTotal& sum,
                                           const exact::ShortTotal& weight) const {
    exact::Unrounded result;
    if (!are_means) {
      result = sum.unrounded();
    } else if (weight.value == 0) {
      store_empty(index);
      return true;
    } else if (!is_float(type) || !divide_short(sum, weight, result)) {
      return false;
    }
    store(index, result);
    return true;
  }

  // For a sum that one finite double holds, or that is already rounded to a float64 result.
  HOST_DEVICE void store(int64_t index, double sum) const {
    if (type == ElementType::float64) {
      static_cast<double*>(data)[index] = sum;
    } else if (type == ElementType::float32) {
      static_cast<float*>(data)[index] = static_cast<float>(sum);
    } else if (type == ElementType::bfloat16) {
      // Rounded here, since a call costs as much as the sum of a few rows does.
      static_cast<BFloat16*>(data)[index] =
          exact::round_to<BFloat16>(exact::Unrounded::of(exact::Unpacked(sum)));
    } else {
      store(index, exact::Unrounded::of(exact::Unpacked(sum)));
    }
  }

  // Uses up `sum`.
  HOST_DEVICE OUT_OF_LINE void store(int64_t index, ExactSum<2>& sum,
                                     const ExactSum<1>& weight) const {
    if (!are_means) {
      return sum.specials != 0 ? store_special(index, sum.specials)
                               : store(index, sum.finite.value());
    }
    if (weight.specials != 0) return store_special(index, kMetNaN);
    const exact::Unrounded divisor = weight.finite.value();
    if (divisor.is_zero()) return store_empty(index);
    if (sum.specials != 0) {
      const bool flips = divisor.negative && sum.specials != kMetNaN;
      return store_special(index, flips ? sum.specials ^ kMetNaN : sum.specials);
    }
    store(index, is_float(type) ? divide_long(sum.finite, weight.finite, divisor)
                                : divide_to_whole(sum.finite, weight.finite));
  }

 private:
  HOST_DEVICE OUT_OF_LINE void store(int64_t index, exact::Unrounded result) const {
    with_element_type(type, [&]<class T>(T) {
      T& place = static_cast<T*>(data)[index];
      if constexpr (kIsFloat<T>) {
        place = exact::round_to<T>(result);
      } else if constexpr (std::is_integral_v<T>) {
        if (!to_integer(result, place)) faults->overflow.report(index);
      }
    });
  }

  HOST_DEVICE OUT_OF_LINE void store_special(int64_t index, uint32_t specials) const {
    with_element_type(type, [&]<class T>(T) {
      if constexpr (kIsFloat<T>) {
        using F = exact::Format<T>;
        uint64_t bits = F::kInfinity;
        if (specials == kMetNaN) bits |= uint64_t{1} << (F::kFractionBits - 1);
        if (specials == kMetMinusInfinity) bits |= F::kSignBit;
        static_cast<T*>(data)[index] = bit_cast<T>(static_cast<F::Bits>(bits));
      } else {
        faults->not_a_whole.report(index);
      }
    });
  }

  HOST_DEVICE void store_empty(int64_t index) const {
    if (refuses_no_weight) return faults->no_weight.report(index);
    if (!is_finite(empty)) return store_special(index, specials_of(empty));
    store(index, exact::Unrounded::of(exact::Unpacked(empty)));
  }
};

}  // namespace warptally::kernels
