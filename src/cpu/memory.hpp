// Host memory for totals, which are read and written at random.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <string>
#include <warptally/errors.hpp>

namespace warptally::cpu {

// Throws OutOfMemory for null. Asks for huge pages, as NumPy does: with small ones, nearly every
// addition to a large array would miss the address cache too.
inline void* checked_and_advised(void* memory, size_t bytes) {
  constexpr size_t kPageBytes = 4096;
  constexpr size_t kLeastAdvisedBytes = 4 << 20;
  if (memory == nullptr)
    throw OutOfMemory("the host has no room for " + std::to_string(bytes) + " more bytes");
  if (bytes >= kLeastAdvisedBytes) {
    const size_t lead = kPageBytes - reinterpret_cast<uintptr_t>(memory) % kPageBytes;
    madvise(static_cast<char*>(memory) + lead, bytes - lead, MADV_HUGEPAGE);
  }
  return memory;
}

}  // namespace warptally::cpu
