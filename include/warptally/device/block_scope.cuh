// Totals that stay in a block's shared memory until the end of a scope.
//
// Full-width totals would not fit there, and real data uses a few of their limbs. So shared memory
// is a cache: a slot holds three limbs in a row, and the first addition to want it keeps it.
// Additions that find no slot go to global memory. That costs time, and changes no result.
#pragma once

#include <warptally/device/handle.cuh>
#include <warptally/device/words.cuh>

namespace warptally::device {

// Declare it __shared__. It takes 16 bytes a slot; a group needs one for its count, and about two
// for each column.
template <int kSlots = 1024>
struct BlockStorage {
  static_assert(kSlots > 0);
  static constexpr int kLimbsPerSlot = 3;

  uint32_t owners[kSlots];  // one more than the index of the slot's first limb, or 0
  int32_t words[kLimbsPerSlot][kSlots];
};

// Has the calls of a Handle. Its constructor and its destructor are barriers, so every thread of
// the block must make one, and must not meet a __syncthreads() that others have skipped.
template <class Float, int kSlots>
class BlockScope : public detail::Adder<Float, BlockScope<Float, kSlots>> {
 public:
  __device__ BlockScope(const Handle<Float>& totals, BlockStorage<kSlots>& storage)
      : layout_(totals.layout()), storage_(storage) {
    // A thread clears the slots that it flushes, so another scope can follow with no barrier.
    for (unsigned slot = detail::rank_in_block(); slot < kSlots; slot += detail::block_size()) {
      storage_.owners[slot] = 0;
      for (auto& words : storage_.words) words[slot] = 0;
    }
    __syncthreads();
  }

  BlockScope(const BlockScope&) = delete;
  BlockScope& operator=(const BlockScope&) = delete;

  __device__ ~BlockScope() {
#if __CUDA_ARCH__ >= 700
    __barrier_sync(0);  // which threads that return early may reach by another path
#else
    __syncthreads();
#endif
    for (unsigned slot = detail::rank_in_block(); slot < kSlots; slot += detail::block_size()) {
      const uint32_t owner = storage_.owners[slot];
      if (owner == 0) continue;
      int32_t words[kLimbsPerSlot];
      WARPTALLY_UNROLL
      for (int i = 0; i < kLimbsPerSlot; ++i) words[i] = storage_.words[i][slot];
      detail::add_to_limbs(limbs() + (owner - 1), words);
    }
  }

  __device__ const detail::Layout<Float>& layout() const { return layout_; }

 private:
  friend detail::Adder<Float, BlockScope>;
  static constexpr int kLimbsPerSlot = BlockStorage<kSlots>::kLimbsPerSlot;
  static constexpr int kMostProbes = 4;

  __device__ detail::Word* limbs() const { return detail::limbs_of_this_warp(layout_); }

  // Returns -1 if there is none to be had.
  __device__ int claim_slot(int64_t first_limb) const {
    if (first_limb >= UINT32_MAX) return -1;
    const auto owner = static_cast<uint32_t>(first_limb + 1);
    unsigned slot = __umulhi(owner * 0x9e3779b1U, kSlots);
    for (int probe = 0; probe < kMostProbes; ++probe, slot = slot + 1 < kSlots ? slot + 1 : 0) {
      const uint32_t found = atomicCAS(storage_.owners + slot, 0U, owner);
      if (found == 0 || found == owner) return static_cast<int>(slot);
    }
    return -1;
  }

  template <int kCount>
  __device__ void add_pieces(int64_t first_limb, const int32_t (&pieces)[kCount]) const {
    if constexpr (kCount > kLimbsPerSlot) {  // a product of doubles
      static_assert(kCount == 5);
      add_pieces<3>(first_limb, {pieces[0], pieces[1], pieces[2]});
      add_pieces<2>(first_limb + 3, {pieces[3], pieces[4]});
    } else {
      const int slot = claim_slot(first_limb);
      if (slot < 0) return detail::add_to_limbs(limbs() + first_limb, pieces);
      int32_t one_total[1][kCount];
      memcpy(one_total, pieces, sizeof(one_total));
      exact::add_to_words(
          one_total, [&](int /*total*/, int i) { return &storage_.words[i][slot]; },
          [&](int /*total*/, int64_t carry) {
            detail::add_to_limb(limbs() + first_limb + kCount - 1, carry);
          });
    }
  }

  detail::Layout<Float> layout_;
  BlockStorage<kSlots>& storage_;
};

}  // namespace warptally::device
