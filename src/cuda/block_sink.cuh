// Where the threads of a block add their pieces.
#pragma once

#include <algorithm>
#include <bit>

#include "backend/tuning.hpp"
#include "kernels/portable.hpp"

namespace warptally::cuda {

// The first limbs are staged in shared memory. Spare room holds copies of them, one for each lane
// if it can, so that lanes adding to one limb do not queue.
struct Staging {
  int64_t* limbs;
  int num_staged;
  int copy_bits;

  static Staging plan(kernels::Limbs limbs) {
    const int64_t budget = detail::tuning().gpu_staged_limbs;
    const int64_t num_staged = std::min(limbs.size, budget);
    const auto num_copies =
        static_cast<uint32_t>(num_staged == 0 ? 1 : std::min<int64_t>(budget / num_staged, 32));
    return {limbs.data, static_cast<int>(num_staged), exact::bit_width(num_copies) - 1};
  }

  [[nodiscard]] HOST_DEVICE int num_slots() const { return num_staged << copy_bits; }
  [[nodiscard]] size_t shared_bytes() const { return num_slots() * sizeof(int64_t); }
};

// Shared memory adds only 32 bits natively, so a staged limb is a low word and a high word, and
// whichever thread wraps the low word carries. Low words start halfway up, so that a total near
// zero does not wrap back and forth. It takes all of the kernel's dynamic shared memory.
class BlockSink {
 public:
  __device__ explicit BlockSink(const Staging& staging) : staging_(staging) {}

  // The whole block calls this first, and flush() last.
  __device__ void clear() const {
    for (int slot = threadIdx.x; slot < staging_.num_slots(); slot += blockDim.x) {
      low_words()[slot] = kBias;
      high_words()[slot] = 0;
    }
    __syncthreads();
  }

  __device__ void add(int64_t limb, int32_t piece) const {
    if (piece == 0) return;
    if (limb >= staging_.num_staged) return publish(limb, piece);
    const int slot = slot_of(static_cast<int>(limb), threadIdx.x);
    const auto addend = static_cast<uint32_t>(piece);
    const uint32_t before = atomicAdd(low_words() + slot, addend);
    const int carry = (before + addend < before ? 1 : 0) - (piece < 0 ? 1 : 0);
    if (carry != 0) atomicAdd(high_words() + slot, static_cast<uint32_t>(carry));
  }

  __device__ void flush() const {
    __syncthreads();  // for every thread's last add
    for (int limb = threadIdx.x; limb < staging_.num_staged; limb += blockDim.x) {
      uint64_t sum = 0;
      for (int copy = 0; copy < 1 << staging_.copy_bits; ++copy) {
        const int slot = slot_of(limb, copy + limb);  // neighbours start in different banks
        sum += (uint64_t{high_words()[slot]} << 32) + low_words()[slot] - kBias;
      }
      if (sum != 0) publish(limb, static_cast<int64_t>(sum));
    }
  }

 private:
  static constexpr uint32_t kBias = uint32_t{1} << 31;

  __device__ static uint32_t* low_words() {
    extern __shared__ uint32_t staged_words[];
    return staged_words;
  }
  __device__ uint32_t* high_words() const { return low_words() + staging_.num_slots(); }

  __device__ int slot_of(int limb, uint32_t copy) const {
    return (limb << staging_.copy_bits) | static_cast<int>(copy & ((1 << staging_.copy_bits) - 1));
  }

  __device__ void publish(int64_t limb, int64_t amount) const {
    atomicAdd(reinterpret_cast<unsigned long long*>(staging_.limbs + limb),
              static_cast<unsigned long long>(amount));
  }

  Staging staging_;
};

}  // namespace warptally::cuda
