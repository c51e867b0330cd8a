#include "kmeans/symbol_codec.hpp"

#include <algorithm>

namespace warptally::detail {

using kernels::kGroupSymbols;

SymbolCodec SymbolCodec::for_bits(int64_t num_columns, int bits_per_element) {
  SymbolCodec codec;
  codec.num_columns_ = num_columns;
  codec.bits_per_element_ = bits_per_element;
  return codec;
}

SymbolCodec SymbolCodec::for_codes(int64_t num_columns, const Codes& used) {
  SymbolCodec codec;
  codec.num_columns_ = num_columns;
  int num_symbols = 0;
  for (size_t code = 0; code < used.size(); ++code) {
    if (!used[code]) continue;
    codec.symbol_of_code_[code] = num_symbols;
    codec.code_of_symbol_[num_symbols++] = code;
  }
  num_symbols = std::max(num_symbols, 2);
  codec.coding_ = {exact::bit_width(num_symbols - 1), num_symbols};
  return codec;
}

kernels::Matrix SymbolCodec::pack(Backend& backend, const kernels::Matrix& x,
                                  Buffer<uint32_t>& storage) const {
  const int64_t element_bytes = kernels::element_bytes(x.type);
  const int64_t row_bytes = num_words() * int64_t{sizeof(uint32_t)};
  if (bits_per_element_ == 8 * element_bytes && x.num_columns * element_bytes == row_bytes &&
      !x.byte_swapped && (x.num_columns == 1 || x.column_stride == element_bytes) &&
      (reinterpret_cast<intptr_t>(x.data) | x.row_stride) % alignof(uint32_t) == 0) {
    return {x.data, x.num_rows, num_words(), x.row_stride, sizeof(uint32_t), ElementType::uint32};
  }
  storage = Buffer<uint32_t>(backend, x.num_rows * num_words());
  kernels::PackSymbols task{x, bits_per_element_, coding_, {}, num_groups(), storage.data()};
  std::ranges::copy(symbol_of_code_, task.symbol_of_code);
  backend.run(task);
  return kernels::Matrix::dense(storage.data(), ElementType::uint32, x.num_rows, num_words());
}

uint64_t SymbolCodec::element_at(const double* row, int64_t column) const {
  const int64_t first = column * symbols_per_element();
  const double* group = row + first / kGroupSymbols * coding_.num_planes;
  const auto position = static_cast<int>(first % kGroupSymbols);
  if (bits_per_element_ == 0) return code_of_symbol_[coding_.symbol_at(group, position)];
  const auto word = static_cast<uint64_t>(group[0]);
  if (bits_per_element_ == 64) return static_cast<uint64_t>(group[1]) << 32 | word;
  return word >> position & ((uint64_t{1} << bits_per_element_) - 1);
}

std::vector<uint64_t> SymbolCodec::unpack(std::span<const double> words) const {
  std::vector<uint64_t> elements;
  elements.reserve(words.size() / num_words() * num_columns_);
  for (const double* row = words.data(); row != words.data() + words.size(); row += num_words()) {
    for (int64_t column = 0; column < num_columns_; ++column)
      elements.push_back(element_at(row, column));
  }
  return elements;
}

bool SymbolCodec::is_before(const double* a, const double* b) const {
  const int64_t first_unequal_word = std::mismatch(a, a + num_words(), b).first - a;
  for (int64_t column =
           first_unequal_word / coding_.num_planes * kGroupSymbols / symbols_per_element();
       column < num_columns_; ++column) {
    const uint64_t of_a = element_at(a, column);
    const uint64_t of_b = element_at(b, column);
    if (of_a != of_b) return of_a < of_b;
  }
  return false;
}

}  // namespace warptally::detail
