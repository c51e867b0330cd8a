// Between the caller's bits or codes and the rows of kernels/symbols.hpp.
#pragma once

#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "backend/buffer.hpp"

namespace warptally::detail {

class SymbolCodec {
 public:
  using Codes = std::bitset<kernels::Coding::kMostCodes>;

  // For rows of unsigned integers, each of whose bits is a symbol.
  static SymbolCodec for_bits(int64_t num_columns, int bits_per_element);
  // Only the codes in use get a symbol, in their order. So A, C, G and T take two planes.
  static SymbolCodec for_codes(int64_t num_columns, const Codes& used);

  [[nodiscard]] kernels::Coding coding() const { return coding_; }
  [[nodiscard]] int64_t num_groups() const {
    return kernels::ceil_div(num_columns_ * symbols_per_element(), kernels::kGroupSymbols);
  }
  [[nodiscard]] int64_t num_words() const { return num_groups() * coding_.num_planes; }

  // The rows as words: where they are if they already have that form, or else in `storage`.
  [[nodiscard]] kernels::Matrix pack(Backend& backend, const kernels::Matrix& x,
                                     Buffer<uint32_t>& storage) const;

  // Whole rows of words, back to their elements.
  [[nodiscard]] std::vector<uint64_t> unpack(std::span<const double> words) const;

  // The lexicographic order of two rows' elements, which is not that of their words.
  [[nodiscard]] bool is_before(const double* a, const double* b) const;

 private:
  [[nodiscard]] uint64_t element_at(const double* row, int64_t column) const;
  [[nodiscard]] int symbols_per_element() const { return std::max(bits_per_element_, 1); }

  int64_t num_columns_ = 0;
  int bits_per_element_ = 0;  // none for codes
  kernels::Coding coding_{1, 2};
  std::array<uint8_t, kernels::Coding::kMostCodes> code_of_symbol_{};
  std::array<uint8_t, kernels::Coding::kMostCodes> symbol_of_code_{};
};

}  // namespace warptally::detail
