// Where the threads of a block add their pieces.
#pragma once

#include <algorithm>
#include <warptally/exact/term.hpp>

#include "backend/tuning.hpp"
#include "kernels/portable.hpp"

namespace warptally::cuda {

template <class T>
__device__ T* dynamic_shared(size_t byte_offset = 0) {
  extern __shared__ __align__(16) std::byte shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes + byte_offset);
}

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
  // A multiple of 16, so that anything can follow.
  [[nodiscard]] HOST_DEVICE size_t shared_bytes() const { return (num_slots() + 1) / 2 * 16; }
};

// Shared memory adds only 32 bits natively, so a staged limb is a low word and a high word, and
// whichever thread overflows the low word carries. Both are signed, so that a total near zero does
// not carry back and forth. It takes the start of the kernel's dynamic shared memory.
class BlockSink {
 public:
  __device__ explicit BlockSink(const Staging& staging) : staging_(staging) {}

  // The whole block calls this first, and flush() last.
  __device__ void clear() const {
    for (int word = threadIdx.x; word < 2 * staging_.num_slots(); word += blockDim.x) {
      dynamic_shared<int32_t>()[word] = 0;
    }
    __syncthreads();
  }

  template <int kCount>
  __device__ void add(int64_t total, const exact::Pieces<kCount>& pieces) const {
    const int64_t first = total + pieces.first_limb;
    if (first + kCount > staging_.num_staged) {
      UNROLL
      for (int i = 0; i < kCount; ++i) publish(first + i, pieces.values[i]);
      return;
    }
    int32_t* const low = low_word(static_cast<int>(first), threadIdx.x);
    int32_t before[kCount];
    UNROLL
    for (int i = 0; i < kCount; ++i) {
      before[i] = atomicAdd(low + (i << staging_.copy_bits), pieces.values[i]);
    }
    UNROLL
    for (int i = 0; i < kCount; ++i) {
      const int32_t piece = pieces.values[i];
      const auto after = static_cast<int32_t>(static_cast<uint32_t>(before[i]) + piece);
      if (((before[i] ^ after) & (piece ^ after)) < 0) {
        atomicAdd(low + (i << staging_.copy_bits) + staging_.num_slots(), piece < 0 ? -1 : 1);
      }
    }
  }

  // A kernel sees at most 2^30 rows, so a count never overflows the low word.
  __device__ void count(int64_t limb, int32_t amount) const {
    if (limb >= staging_.num_staged) return publish(limb, amount);
    atomicAdd(low_word(static_cast<int>(limb), threadIdx.x), amount);
  }

  __device__ void flush() const {
    __syncthreads();  // for every thread's last add
    for (int limb = threadIdx.x; limb < staging_.num_staged; limb += blockDim.x) {
      int64_t sum = 0;
      for (int copy = 0; copy < 1 << staging_.copy_bits; ++copy) {
        const int32_t* low = low_word(limb, copy + limb);  // neighbours start in different banks
        sum += low[staging_.num_slots()] * (int64_t{1} << 32) + *low;
      }
      publish(limb, sum);
    }
  }

 private:
  __device__ int32_t* low_word(int limb, uint32_t copy) const {
    return dynamic_shared<int32_t>() + (limb << staging_.copy_bits) +
           (copy & ((1 << staging_.copy_bits) - 1));
  }

  __device__ void publish(int64_t limb, int64_t amount) const {
    if (amount == 0) return;
    atomicAdd(reinterpret_cast<unsigned long long*>(staging_.limbs + limb),
              static_cast<unsigned long long>(amount));
  }

  Staging staging_;
};

}  // namespace warptally::cuda
