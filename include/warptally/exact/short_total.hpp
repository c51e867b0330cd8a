// An exact number that fits 128 bits, as nearly every real total does. It needs only registers.
#pragma once

#include <warptally/exact/rounding.hpp>
#include <warptally/exact/total.hpp>

namespace warptally::exact {

// value * 2^exponent, with |value| < 2^127.
struct ShortTotal {
  // Two magnitudes of this many bits can be added.
  static constexpr int kRoomyBits = 125;

  __int128_t value = 0;
  int exponent = 0;

  [[nodiscard]] WARPTALLY_HOST_DEVICE __uint128_t magnitude() const {
    return static_cast<__uint128_t>(value < 0 ? -value : value);
  }

  // The bits in the magnitude. Requires a value that is not zero.
  [[nodiscard]] WARPTALLY_HOST_DEVICE int width() const {
    const auto high = static_cast<uint64_t>(magnitude() >> 64);
    return high != 0 ? 64 + bit_width(high) : bit_width(static_cast<uint64_t>(magnitude()));
  }

  // The same number, with an odd value unless it is zero.
  [[nodiscard]] WARPTALLY_HOST_DEVICE ShortTotal reduced() const {
    if (value == 0) return {};
    const auto low = static_cast<uint64_t>(value);
    const int zeros =
        low != 0 ? trailing_zeros(low) : 64 + trailing_zeros(static_cast<uint64_t>(value >> 64));
    return {value >> zeros, exponent + zeros};
  }

  [[nodiscard]] WARPTALLY_HOST_DEVICE Unrounded unrounded() const {
    if (value == 0) return {};
    const int shift = greater(width() - 64, 0);
    const __uint128_t kept = magnitude() >> shift;
    return {static_cast<uint64_t>(kept), exponent + shift, kept << shift != magnitude(), value < 0};
  }
};

// Returns false if the total does not fit.
WARPTALLY_HOST_DEVICE inline bool shorten(const Total& total, ShortTotal& result) {
  constexpr __int128_t kRoom = __int128_t{1} << (ShortTotal::kRoomyBits - kDigitBits);
  int lowest = 0;
  while (lowest + 1 < total.window.num_limbs && total.limbs[lowest] == 0) ++lowest;
  result = {0, total.window.origin + lowest * kDigitBits};
  for (int i = total.window.num_limbs - 1; i >= lowest; --i) {
    if (result.value >= kRoom || result.value <= -kRoom) return false;
    result.value = result.value * (1 << kDigitBits) + total.limbs[i];
  }
  return true;
}

// Returns false, having changed nothing, if the sum might not fit.
WARPTALLY_HOST_DEVICE inline bool try_add(ShortTotal& total, const ShortTotal& other) {
  if (other.value == 0) return true;
  if (total.value == 0) {
    total = other;
    return true;
  }
  const int exponent = lesser(total.exponent, other.exponent);
  if (greater(total.exponent + total.width(), other.exponent + other.width()) - exponent >
      ShortTotal::kRoomyBits) {
    return false;
  }
  const auto aligned = [exponent](const ShortTotal& part) {
    return static_cast<__int128_t>(static_cast<__uint128_t>(part.value)
                                   << (part.exponent - exponent));
  };
  total = {aligned(total) + aligned(other), exponent};
  return true;
}

// Requires a finite addend.
WARPTALLY_HOST_DEVICE inline bool try_add(ShortTotal& total, double addend) {
  const Unpacked<double> number(addend);
  return try_add(total, ShortTotal{number.significand(), number.exponent});
}

}  // namespace warptally::exact
