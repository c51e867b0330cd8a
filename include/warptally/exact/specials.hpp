// Infinities and NaNs, which a total records beside its limbs. Records merge with a bitwise or.
#pragma once

#include <warptally/exact/floats.hpp>

namespace warptally::exact {

constexpr uint32_t kMetPlusInfinity = 1;
constexpr uint32_t kMetMinusInfinity = 2;
constexpr uint32_t kMetNaN = kMetPlusInfinity | kMetMinusInfinity;  // as inf - inf is

WARPTALLY_HOST_DEVICE inline uint32_t specials_of(double not_finite) {
  if (not_finite > 0) return kMetPlusInfinity;
  return not_finite < 0 ? kMetMinusInfinity : kMetNaN;
}

// The result of a total that has met any: an infinity, or the positive quiet NaN.
template <class Float>
WARPTALLY_HOST_DEVICE Float special_value(uint32_t specials) {
  using F = Format<Float>;
  uint64_t bits = F::kInfinity;
  if (specials == kMetNaN) bits |= uint64_t{1} << (F::kFractionBits - 1);
  if (specials == kMetMinusInfinity) bits |= F::kSignBit;
  return bit_cast<Float>(static_cast<typename F::Bits>(bits));
}

}  // namespace warptally::exact
