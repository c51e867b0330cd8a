// Where the threads of a block add their pieces.
#pragma once

#include <algorithm>
#include <warptally/device/words.cuh>

#include "backend/tuning.hpp"
#include "cuda/runtime.hpp"
#include "kernels/portable.hpp"

namespace warptally::cuda {

template <class T>
__device__ T* dynamic_shared(size_t byte_offset = 0) {
  extern __shared__ __align__(16) std::byte shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes + byte_offset);
}

// Concurrent calls share this setting, so a kernel must always be allowed the same amount.
template <class Kernel>
void allow_shared_bytes(Kernel kernel, int64_t bytes) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "reserving shared memory");
}

// The first limbs are staged in shared memory. Spare room holds copies of them, one for each lane
// if it can, so that lanes adding to one limb do not queue.
struct Staging {
  int64_t* limbs;
  int num_staged;
  int copy_bits;

  static Staging plan(kernels::Limbs limbs, int64_t num_words) {
    const int64_t num_staged = std::min(limbs.size, num_words);
    const int64_t num_copies = num_staged == 0 ? 1 : std::min<int64_t>(num_words / num_staged, 32);
    return {limbs.data, static_cast<int>(num_staged), exact::bit_width(num_copies) - 1};
  }

  [[nodiscard]] HOST_DEVICE int num_words() const { return num_staged << copy_bits; }
  // A multiple of 16, so that anything can follow.
  [[nodiscard]] HOST_DEVICE size_t shared_bytes() const { return (num_words() + 3) / 4 * 16; }
};

__device__ inline void add_to_limb(int64_t* limb, int64_t amount) {
  if (amount == 0) return;
  atomicAdd(reinterpret_cast<unsigned long long*>(limb), static_cast<unsigned long long>(amount));
}

// Limbs as words at the start of the kernel's dynamic shared memory.
//
// `home(limb)` gives the place in global memory of a staged limb.
class StagedLimbs {
 public:
  __device__ explicit StagedLimbs(const Staging& staging) : staging_(staging) {}

  // The whole block calls this first, and flush() last.
  __device__ void clear() const {
    for (int i = threadIdx.x; 4 * i < staging_.num_words(); i += blockDim.x)
      dynamic_shared<int4>()[i] = {};
    __syncthreads();
  }

  // Adds to several totals side by side; see exact::add_to_words().
  template <int kTotals, int kCount, class Home>
  __device__ void add_each(const int (&firsts)[kTotals], const int32_t (&pieces)[kTotals][kCount],
                           Home home) const {
    exact::add_to_words(
        pieces, [&](int t, int i) { return word(firsts[t] + i, threadIdx.x); },
        [&](int t, int64_t amount) { add_to_limb(home(firsts[t] + kCount - 1), amount); });
  }

  template <int kCount, class Home>
  __device__ void add(int first, const int32_t (&pieces)[kCount], Home home) const {
    int32_t one[1][kCount];
    memcpy(one, pieces, sizeof(one));
    add_each({first}, one, home);
  }

  // A kernel sees at most 2^30 rows, so a count never overflows.
  __device__ void count(int limb, int32_t amount) const {
    atomicAdd(word(limb, threadIdx.x), amount);
  }

  template <class Home>
  __device__ void flush(Home home) const {
    __syncthreads();  // for every thread's last add
    for (int limb = threadIdx.x; limb < staging_.num_staged; limb += blockDim.x) {
      int64_t sum = 0;
      // Neighbours start in different banks.
      for (int copy = 0; copy < 1 << staging_.copy_bits; ++copy) sum += *word(limb, copy + limb);
      if (sum != 0) add_to_limb(home(limb), sum);
    }
  }

 protected:
  Staging staging_;

 private:
  __device__ int32_t* word(int limb, uint32_t copy) const {
    return dynamic_shared<int32_t>() + (copy & ((1 << staging_.copy_bits) - 1)) +
           limb * (1 << staging_.copy_bits);
  }
};

// Stages the first limbs of a run of totals, and adds to the rest where they are.
class BlockSink : public StagedLimbs {
 public:
  using StagedLimbs::StagedLimbs;

  template <int kCount>
  __device__ void add(int64_t total, const exact::Pieces<kCount>& pieces) const {
    const int64_t first = total + pieces.first_limb;
    if (first + kCount <= staging_.num_staged)
      return add_staged(static_cast<int>(first), pieces.values);
    UNROLL
    for (int i = 0; i < kCount; ++i) add_to_limb(staging_.limbs + first + i, pieces.values[i]);
  }

  template <int kCount>
  __device__ void add_staged(int first, const int32_t (&pieces)[kCount]) const {
    StagedLimbs::add(first, pieces, home());
  }

  __device__ void count(int64_t limb, int32_t amount) const {
    if (limb >= staging_.num_staged) return add_to_limb(staging_.limbs + limb, amount);
    StagedLimbs::count(static_cast<int>(limb), amount);
  }

  __device__ void flush() const { StagedLimbs::flush(home()); }

 protected:
  struct Home {
    int64_t* limbs;
    __device__ int64_t* operator()(int limb) const { return limbs + limb; }
  };
  [[nodiscard]] __device__ Home home() const { return {staging_.limbs}; }
};

}  // namespace warptally::cuda
