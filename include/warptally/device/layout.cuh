// The memory behind warptally::device::Totals, and how any thread adds to it.
#pragma once

#include <warptally/exact/specials.hpp>
#include <warptally/exact/total.hpp>

namespace warptally::device::detail {

using Word = unsigned long long;  // what CUDA's 64-bit atomics take

// Limbs for any product of two Floats. Those at the top take only carries.
template <class Float>
struct FullWidth {
  using F = exact::Format<Float>;
  static constexpr int kOrigin = 2 * (F::kMinExponent - F::kFractionBits);
  static constexpr int kNumLimbs = (2 * (F::kMaxExponent + 1) - kOrigin) / exact::kDigitBits + 4;
};

// Follows an addition of `amount` to a limb. Nothing bounds how often users' kernels add, so these
// limbs carry: the thread that overflows one makes up for it in the next.
__device__ inline void carry_from(Word* limb, Word before, int64_t amount) {
  for (;;) {
    const auto added = static_cast<Word>(amount);
    const Word after = before + added;
    if (static_cast<int64_t>((before ^ after) & (added ^ after)) >= 0) return;
    constexpr int64_t kCarry = int64_t{1} << (64 - exact::kDigitBits);
    amount = amount < 0 ? -kCarry : kCarry;
    before = atomicAdd(++limb, static_cast<Word>(amount));
  }
}

__device__ inline void add_to_limb(Word* limb, int64_t amount) {
  carry_from(limb, atomicAdd(limb, static_cast<Word>(amount)), amount);
}

// Adds the worth of pieces[i] in limbs[i]. A limb that carries has room for two pieces at once,
// which halves the additions. They are all under way before any is waited for.
template <int kCount>
__device__ void add_to_limbs(Word* limbs, const int32_t (&pieces)[kCount]) {
  constexpr int kPairs = (kCount + 1) / 2;
  int64_t amounts[kPairs] = {};
  Word before[kPairs] = {};
  WARPTALLY_UNROLL
  for (int i = 0; i < kCount; ++i)
    amounts[i / 2] += pieces[i] * (int64_t{1} << (i % 2 * exact::kDigitBits));
  WARPTALLY_UNROLL
  for (int i = 0; i < kPairs; ++i) {
    if (amounts[i] != 0) before[i] = atomicAdd(limbs + 2 * i, static_cast<Word>(amounts[i]));
  }
  WARPTALLY_UNROLL
  for (int i = 0; i < kPairs; ++i) carry_from(limbs + 2 * i, before[i], amounts[i]);
}

// What kernels did wrong since the last reset. All zeros is nothing.
struct Misuse {
  Word has_bad_key;
  Word bad_key;  // the greatest, as bits
  Word has_bad_column;
};

// One block of GPU memory: the Misuse, each total's specials, and several copies of all the limbs.
// Warps spread over the copies, so that they do not all queue for a few words.
//
// A group's limbs are its count, and then the total of each column.
template <class Float>
struct Layout {
  static constexpr int kLimbsPerTotal = FullWidth<Float>::kNumLimbs;
  static constexpr int kLimbsPerCount = 2;  // the second would take a carry

  Word* memory = nullptr;
  int num_groups = 0;
  int num_columns = 0;
  int num_copies = 1;  // a power of two

  WARPTALLY_HOST_DEVICE int64_t num_totals() const { return int64_t{num_groups} * num_columns; }
  WARPTALLY_HOST_DEVICE int64_t count_at(int64_t group) const {
    return group * (kLimbsPerCount + int64_t{num_columns} * kLimbsPerTotal);
  }
  WARPTALLY_HOST_DEVICE int64_t total_at(int64_t group, int64_t column) const {
    return count_at(group) + kLimbsPerCount + column * kLimbsPerTotal;
  }
  WARPTALLY_HOST_DEVICE int64_t limbs_per_copy() const { return count_at(num_groups); }
  WARPTALLY_HOST_DEVICE int64_t words_before(int copy) const {
    return kMisuseWords + num_totals() + copy * limbs_per_copy();
  }

  WARPTALLY_HOST_DEVICE Misuse* misuse() const { return reinterpret_cast<Misuse*>(memory); }
  WARPTALLY_HOST_DEVICE Word* specials() const { return memory + kMisuseWords; }
  WARPTALLY_HOST_DEVICE Word* limbs(int copy) const { return memory + words_before(copy); }

 private:
  static constexpr int kMisuseWords = sizeof(Misuse) / sizeof(Word);
};

__device__ inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }

template <class Float>
__device__ Word* limbs_of_this_warp(const Layout<Float>& layout) {
  const unsigned warp = blockIdx.x + blockIdx.y + blockIdx.z + rank_in_block() / warpSize;
  return layout.limbs(warp & (layout.num_copies - 1));
}

}  // namespace warptally::device::detail
