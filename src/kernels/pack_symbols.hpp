// From the caller's bits and codes to the rows of kernels/symbols.hpp.
#pragma once

#include "kernels/keys.hpp"
#include "kernels/symbols.hpp"

namespace warptally::kernels {

// Finds the first element outside 0 to `most`, and counts each code if there are limbs for that.
struct CountCodes {
  Matrix x;
  uint64_t most;
  FirstPosition* first_bad;  // row * num_columns + column
  Limbs limbs;

  [[nodiscard]] int64_t size() const { return x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return x.num_columns; }

  template <class Sink>
  HOST_DEVICE void operator()(int64_t row, Sink& sink) const {
    with_element_type(x.type, [&]<class T>(T) {
      for (int64_t column = 0; column < x.num_columns; ++column) {
        const uint64_t code = to_key(x.load<T>(row, column));
        if (code > most || (std::is_signed_v<T> && code > INT64_MAX))
          return first_bad->report(row * x.num_columns + column);
        if (limbs.size != 0) sink.count(static_cast<int64_t>(code), 1);
      }
    });
  }
};

// One item for each group of each row.
struct PackSymbols {
  Matrix x;
  // How many of an element's bits are symbols. With none, the element is one code.
  int bits_per_element;
  Coding coding;
  uint8_t symbol_of_code[Coding::kMostCodes];
  int64_t num_groups;
  uint32_t* words;

  [[nodiscard]] int64_t size() const { return x.num_rows * num_groups; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return bits_per_element != 0 ? 4 : 32; }

  HOST_DEVICE void operator()(int64_t item) const {
    const int64_t row = item / num_groups;
    const int64_t group = item - row * num_groups;
    with_element_type(x.type, [&]<class T>(T) {
      const auto element_at = [&](int64_t column) {
        return column < x.num_columns ? to_key(x.load<T>(row, column)) : 0;
      };
      if (bits_per_element == 0)
        return pack_codes(element_at, group, words + item * coding.num_planes);
      const int64_t first_bit = group * kGroupSymbols;
      const int element_shift = exact::trailing_zeros(bits_per_element);
      uint32_t word = 0;
      for (int bit = 0; bit < kGroupSymbols; bit += bits_per_element) {
        word |= element_at((first_bit + bit) >> element_shift) >>
                (first_bit & (bits_per_element - 1)) << bit;
      }
      words[item] = word;
    });
  }

 private:
  template <class ElementAt>
  HOST_DEVICE void pack_codes(ElementAt element_at, int64_t group, uint32_t* planes) const {
    const int64_t first = group * kGroupSymbols;
    uint64_t octets[kGroupSymbols / 8] = {};  // a byte for each symbol
    UNROLL
    for (int octet = 0; octet < kGroupSymbols / 8; ++octet) {
      UNROLL
      for (int i = 0; i < 8; ++i) {
        // Past the last column this is code 0, whose symbol is always 0.
        octets[octet] |= uint64_t{symbol_of_code[element_at(first + 8 * octet + i) & 0xff]}
                         << (8 * i);
      }
    }
    for (int plane = 0; plane < coding.num_planes; ++plane) {
      uint32_t word = 0;
      UNROLL
      for (int octet = 0; octet < kGroupSymbols / 8; ++octet) {
        // The product gathers the lowest bit of each byte in the top byte.
        const uint64_t gathered =
            (octets[octet] >> plane & 0x0101010101010101) * 0x0102040810204080;
        word |= static_cast<uint32_t>(gathered >> 56) << (8 * octet);
      }
      planes[plane] = word;
    }
  }
};

}  // namespace warptally::kernels
