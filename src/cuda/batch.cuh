// Loading keys and addends in quads: four neighbouring elements, with one vector load if they
// allow.
//
// Fetching looks only at an element's size, and converting comes after all the fetches. So a thread
// has every load in flight at once, and kernels need not be compiled for each type.
#pragma once

#include "kernels/keys.hpp"

namespace warptally::cuda {

constexpr int kQuad = 4;

// How a kernel is compiled for each kind of addend.
template <kernels::Addends::Kind kAddendKind>
struct ModeFor {
  using Kind = kernels::Addends::Kind;
  static constexpr bool kCounts = kAddendKind == Kind::ones;
  static constexpr bool kMayHaveWeights =
      kAddendKind == Kind::narrow || kAddendKind == Kind::general;
  static constexpr int kMostParts = kAddendKind == Kind::general ? 2 : 1;
  using Real = std::conditional_t<kAddendKind == Kind::doubles || kAddendKind == Kind::general,
                                  double, float>;
  using Word = kernels::Word<sizeof(Real)>;
};

using OnesMode = ModeFor<kernels::Addends::Kind::ones>;
using FloatsMode = ModeFor<kernels::Addends::Kind::floats>;
using DoublesMode = ModeFor<kernels::Addends::Kind::doubles>;
using NarrowMode = ModeFor<kernels::Addends::Kind::narrow>;
using GeneralMode = ModeFor<kernels::Addends::Kind::general>;

// Quads at even steps along a run, of which `num_left` elements remain from the first.
template <int kSpacing>
struct QuadsAlong {
  int64_t first;
  int num_left;

  __device__ int64_t offset(int quad, int64_t stride) const {
    return (first + quad * kSpacing) * stride;
  }
  __device__ bool are_whole(int num_quads) const {
    return count(num_quads - 1) >= kQuad || num_left % kQuad == 0;
  }
  __device__ int count(int quad) const { return num_left - quad * kSpacing; }  // may be past 0 to 4
};

// `quads` has offset(quad, stride), count(quad), and are_whole(): whether each is full or empty.
// Missing elements are zeros,
// and one that is too big for a Word becomes the largest.
template <class Stored, class Word, int kQuads, class Quads>
__device__ void fetch_as(const std::byte* data, int64_t stride, const Quads& quads,
                         Word (&words)[kQuads][kQuad]) {
  struct alignas(kernels::lesser<size_t>(kQuad * sizeof(Stored), 16)) Vector {
    Stored elements[kQuad];
  };
  const auto to_word = [](Stored element) {
    return static_cast<Word>(kernels::lesser<uint64_t>(element, ~Word{0}));
  };
  uint32_t low_bits = 0;
  UNROLL
  for (int q = 0; q < kQuads; ++q)
    low_bits |= reinterpret_cast<uintptr_t>(data + quads.offset(q, sizeof(Stored)));
  if (stride == sizeof(Stored) && low_bits % alignof(Vector) == 0 && quads.are_whole(kQuads)) {
    Vector vectors[kQuads] = {};
    UNROLL
    for (int q = 0; q < kQuads; ++q) {
      const auto* place = reinterpret_cast<const Vector*>(data + quads.offset(q, sizeof(Stored)));
      __builtin_assume(__isGlobal(place));
      if (quads.count(q) > 0) vectors[q] = *place;
    }
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i)
      words[i / kQuad][i % kQuad] = to_word(vectors[i / kQuad].elements[i % kQuad]);
    return;
  }
  UNROLL
  for (int q = 0; q < kQuads; ++q) {
    const std::byte* place = data + quads.offset(q, stride);
    UNROLL
    for (int i = 0; i < kQuad; ++i, place += stride) {
      words[q][i] = i < quads.count(q) ? to_word(kernels::load_element<Stored>(place, false)) : 0;
    }
  }
}

template <bool kMayBeLong, class Word, int kQuads, class Quads>
__device__ void fetch(const kernels::Operand& operand, int64_t offset, int64_t stride,
                      const Quads& quads, Word (&words)[kQuads][kQuad]) {
  const std::byte* data = operand.data + offset;
  const int size = kernels::element_bytes(operand.type);
  if (size == 4) return fetch_as<uint32_t>(data, stride, quads, words);
  if constexpr (kMayBeLong) {
    if (size == 8) return fetch_as<uint64_t>(data, stride, quads, words);
  }
  return size == 2 ? fetch_as<uint16_t>(data, stride, quads, words)
                   : fetch_as<uint8_t>(data, stride, quads, words);
}

template <class Real, class Word, int kQuads>
__device__ void convert(ElementType type, kernels::Portion portion,
                        const Word (&words)[kQuads][kQuad], Real (&reals)[kQuads][kQuad]) {
  const auto convert_all = [&]<class Given>(Given) {
    // A type that is too big never comes. Leaving its case undefined would look cheaper, but the
    // compiler then keeps the last batch's values for it, in registers that it has to spill.
    using T = std::conditional_t<sizeof(Given) <= sizeof(Word), Given, float>;
    UNROLL
    for (int i = 0; i < kQuads * kQuad; ++i) {
      const auto stored = static_cast<kernels::Word<sizeof(T)>>(words[i / kQuad][i % kQuad]);
      reals[i / kQuad][i % kQuad] = kernels::to_real<Real>(kernels::bit_cast<T>(stored), portion);
    }
  };
  if (type == ElementType::float32) return convert_all(float{});
  kernels::with_element_type(type, convert_all);
}

template <class Mode, int kQuads>
class AddendBatch {
 public:
  using Real = Mode::Real;

  // `strides` lead from one element of a quad to the next.
  template <class Quads>
  __device__ void fetch_from(const kernels::Addends& addends, const kernels::Offsets& start,
                             const kernels::Offsets& strides, const Quads& value_quads,
                             const Quads& weight_quads) {
    constexpr bool kMayBeLong = sizeof(Word) == 8;
    if constexpr (!Mode::kCounts)
      fetch<kMayBeLong>(addends.values, start.value, strides.value, value_quads, values_);
    if (Mode::kMayHaveWeights && addends.is_weighted) {
      fetch<kMayBeLong>(addends.weights, start.weight, strides.weight, weight_quads, weights_);
    }
  }

  // Also fills `weights`, if there are any. Narrow values are left for the caller to multiply,
  // since their products would take twice the registers.
  __device__ void get_part(const kernels::Addends& addends, int part, Real (&values)[kQuads][kQuad],
                           Real (&weights)[kQuads][kQuad]) const {
    convert(addends.values.type, addends.portion(part), values_, values);
    if constexpr (Mode::kMayHaveWeights) {
      if (!addends.is_weighted) return;
      convert(addends.weights.type, kernels::Portion::whole, weights_, weights);
      if constexpr (Mode::kMostParts == 2) {
        UNROLL
        for (int i = 0; i < kQuads * kQuad; ++i) {
          Real& value = values[i / kQuad][i % kQuad];
          value = kernels::part_of_product(value, weights[i / kQuad][i % kQuad], addends.num_parts,
                                           part);
        }
      }
    }
  }

  // These sum to a 64-bit integer, and each has only 32 bits.
  __device__ double upper_half(int quad, int i, bool is_signed) const {
    const uint32_t offset = is_signed ? 1U << 31 : 0;
    return fma(static_cast<double>(static_cast<uint32_t>(values_[quad][i] >> 32) ^ offset), 0x1p32,
               -0x1p32 * offset);
  }
  __device__ double lower_half(int quad, int i) const {
    return static_cast<uint32_t>(values_[quad][i]);
  }

 private:
  using Word = Mode::Word;

  Word values_[kQuads][kQuad] = {};
  Word weights_[kQuads][kQuad] = {};
};

}  // namespace warptally::cuda
