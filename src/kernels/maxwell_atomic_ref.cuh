// As much of cuda::atomic_ref as atomics.hpp uses, for sm_5x, which libcu++ leaves out.
#pragma once

#include <cstdint>
#include <type_traits>

namespace warptally::kernels {

enum MemoryOrder : uint8_t { kRelaxed, kAcquire, kRelease };

template <class T>
class AtomicRef {
 public:
  __device__ explicit AtomicRef(T& place) : place_(reinterpret_cast<Word*>(&place)) {}

  [[nodiscard]] __device__ T load(MemoryOrder order) const {
    const Word value = *static_cast<volatile Word*>(place_);
    if (order == kAcquire) __threadfence();
    return static_cast<T>(value);
  }

  __device__ bool compare_exchange_strong(T& expected, T desired, MemoryOrder order) const {
    const T hoped = expected;
    expected = static_cast<T>(atomicCAS(ordered(order), Word(hoped), Word(desired)));
    return expected == hoped;
  }

  __device__ T fetch_add(T amount, MemoryOrder order) const {
    return static_cast<T>(atomicAdd(ordered(order), Word(amount)));
  }
  __device__ T fetch_or(T bits, MemoryOrder order) const {
    return static_cast<T>(atomicOr(ordered(order), Word(bits)));
  }
  __device__ T fetch_xor(T bits, MemoryOrder order) const {
    return static_cast<T>(atomicXor(ordered(order), Word(bits)));
  }
  __device__ T fetch_max(T value, MemoryOrder order) const {
    using Compared = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Word>, Word>;
    return static_cast<T>(atomicMax(reinterpret_cast<Compared*>(ordered(order)), Compared(value)));
  }

 private:
  static_assert(std::is_integral_v<T> && sizeof(T) >= 4);
  using Word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

  [[nodiscard]] __device__ Word* ordered(MemoryOrder order) const {
    if (order == kRelease) __threadfence();
    return place_;
  }

  Word* place_;
};

}  // namespace warptally::kernels
