// What the exact core needs from the compiler, spelled once for host and device in C++17.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define WARPTALLY_HOST_DEVICE __host__ __device__
#else
#define WARPTALLY_HOST_DEVICE
#endif

// For a loop over a small array that must stay in registers.
#ifdef __CUDA_ARCH__
#define WARPTALLY_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define WARPTALLY_UNROLL
#else
#define WARPTALLY_UNROLL _Pragma("GCC unroll 8")
#endif

namespace warptally::exact {

template <class To, class From>
WARPTALLY_HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  // NOLINTNEXTLINE(bugprone-*memory*): CUDA's halves are plain bits with constructors.
  memcpy(&to, &from, sizeof(To));
  return to;
}

// The number of bits up to and including the highest one. Requires value > 0.
WARPTALLY_HOST_DEVICE inline int bit_width(uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(value));
#else
  return 64 - __builtin_clzll(value);
#endif
}

// Requires value > 0.
WARPTALLY_HOST_DEVICE inline int trailing_zeros(uint64_t value) {
  return bit_width(value & (0 - value)) - 1;
}

template <class T>
WARPTALLY_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WARPTALLY_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace warptally::exact
