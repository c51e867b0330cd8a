// The four floating-point formats, two of which C++17 has no type for.
#pragma once

#include <warptally/exact/portable.hpp>

namespace warptally::exact {

struct BFloat16 {
  uint16_t bits;

  WARPTALLY_HOST_DEVICE explicit operator float() const {
    return bit_cast<float>(uint32_t{bits} << 16);
  }
  WARPTALLY_HOST_DEVICE explicit operator double() const { return static_cast<float>(*this); }
};

struct Float16 {
  uint16_t bits;

  WARPTALLY_HOST_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value = 0;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
    const uint32_t magnitude = bits & 0x7fffU;
    if (magnitude < 0x0400) {
      return bit_cast<float>(sign | bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    }
    // Moves the exponent from a bias of 15 to one of 127; infinity and NaN go to the very top.
    const uint32_t rebias = magnitude < 0x7c00 ? 127 - 15 : 255 - 31;
    return bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
#endif
  }
  WARPTALLY_HOST_DEVICE explicit operator double() const { return static_cast<float>(*this); }
};

template <class Word, int kFraction, int kExponent>
struct BinaryFormat {
  using Bits = Word;
  static constexpr int kFractionBits = kFraction;
  static constexpr int kMaxExponent = (1 << (kExponent - 1)) - 1;
  static constexpr int kMinExponent = 1 - kMaxExponent;  // of a normal number
  static constexpr uint64_t kInfinity = ((uint64_t{1} << kExponent) - 1) << kFraction;
  static constexpr uint64_t kSignBit = uint64_t{1} << (kExponent + kFraction);
};

template <class Float>
struct Format;
template <>
struct Format<Float16> : BinaryFormat<uint16_t, 10, 5> {};
template <>
struct Format<BFloat16> : BinaryFormat<uint16_t, 7, 8> {};
template <>
struct Format<float> : BinaryFormat<uint32_t, 23, 8> {};
template <>
struct Format<double> : BinaryFormat<uint64_t, 52, 11> {};

}  // namespace warptally::exact
