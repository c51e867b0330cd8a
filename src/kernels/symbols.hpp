// Rows of bits or of categorical codes, as k-means holds them. Each bit or code is a symbol.
//
// A row is 32-bit words, in groups that each hold 32 symbols. Bit p of a symbol is in word p of its
// group, its plane. So bits have one plane and are simply packed, and two symbols differ if they do
// in any plane. Zeros fill the last group.
//
// A double holds any word. So the steps that only copy, hash or compare rows are the Euclidean
// ones.
#pragma once

#include "kernels/portable.hpp"

namespace warptally::kernels {

constexpr int kGroupSymbols = 32;

struct Coding {
  static constexpr int kMostCodes = 256;
  static constexpr int kMostPlanes = 8;

  int num_planes = 0;  // none for rows of numbers
  int num_codes = 0;   // a symbol is below this, which is at least 2

  [[nodiscard]] HOST_DEVICE bool is_symbolic() const { return num_planes != 0; }

  // The symbols that differ. Takes anything that gives words by index.
  template <class A, class B>
  [[nodiscard]] HOST_DEVICE int32_t distance(const A& a, const B& b, int64_t num_words) const {
    int32_t count = 0;
    for (int64_t word = 0; word < num_words;) {
      uint32_t differing = 0;
      for (int plane = 0; plane < num_planes; ++plane, ++word)
        differing |= static_cast<uint32_t>(a[word]) ^ static_cast<uint32_t>(b[word]);
      count += std::popcount(differing);
    }
    return count;
  }

  template <class Word>
  [[nodiscard]] HOST_DEVICE int symbol_at(const Word* group, int position) const {
    int symbol = 0;
    for (int plane = 0; plane < num_planes; ++plane)
      symbol |= static_cast<int>(static_cast<uint32_t>(group[plane]) >> position & 1) << plane;
    return symbol;
  }

  // A bit for each of the group's symbols that is `code`.
  [[nodiscard]] HOST_DEVICE uint32_t positions_of(int code, const uint32_t* group) const {
    uint32_t positions = ~uint32_t{0};
    for (int plane = 0; plane < num_planes; ++plane)
      positions &= (code >> plane & 1) != 0 ? group[plane] : ~group[plane];
    return positions;
  }
};

}  // namespace warptally::kernels
