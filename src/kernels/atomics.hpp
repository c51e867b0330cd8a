// Atomics on plain memory, for host and device. The functions are relaxed.
#pragma once

#include <atomic>

#include "kernels/portable.hpp"

#if __CUDA_ARCH__ >= 600
#include <cuda/atomic>
#elif defined(__CUDA_ARCH__)
#include "kernels/maxwell_atomic_ref.cuh"
#endif

namespace warptally::kernels {

#if __CUDA_ARCH__ >= 600
template <class T>
using AtomicRef = ::cuda::atomic_ref<T, ::cuda::thread_scope_device>;
constexpr auto kRelaxed = ::cuda::memory_order_relaxed;
constexpr auto kAcquire = ::cuda::memory_order_acquire;
constexpr auto kRelease = ::cuda::memory_order_release;
#elif !defined(__CUDA_ARCH__)
template <class T>
using AtomicRef = std::atomic_ref<T>;
constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelease = std::memory_order_release;
#endif

template <class T>
HOST_DEVICE T atomic_read(T& place) {
  return AtomicRef<T>(place).load(kRelaxed);
}

// Returns the value before.
template <class T>
HOST_DEVICE T atomic_add(T& place, T amount) {
  return AtomicRef<T>(place).fetch_add(amount, kRelaxed);
}

// On failure, `expected` becomes the value found.
template <class T>
HOST_DEVICE bool atomic_replace(T& place, T& expected, T desired) {
  return AtomicRef<T>(place).compare_exchange_strong(expected, desired, kRelaxed);
}

template <class T>
HOST_DEVICE void atomic_set_bits(T& place, T bits) {
  if ((atomic_read(place) & bits) != bits) AtomicRef<T>(place).fetch_or(bits, kRelaxed);
}

// Reads first: after a few calls nearly none has anything to write.
template <class T>
HOST_DEVICE void atomic_raise(T& place, T value) {
  T seen = atomic_read(place);
#ifdef __CUDA_ARCH__
  if (seen < value) AtomicRef<T>(place).fetch_max(value, kRelaxed);
#else
  while (seen < value && !atomic_replace(place, seen, value)) {
  }
#endif
}

// The whole team calls this, each member with a value of its own.
template <class Team>
HOST_DEVICE void raise_together(Team team, uint64_t& place, uint64_t value) {
  if (team.ballot(value > atomic_read(place)) == 0) return;
  const uint64_t teams_greatest = ~team.min(~value);
  if (team.rank() == 0) atomic_raise(place, teams_greatest);
}

}  // namespace warptally::kernels
