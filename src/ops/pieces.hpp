// Arrays that share their rows, brought to where a call works: whole, or else piece by piece.
#pragma once

#include "ops/call.hpp"

namespace warptally::detail {

// The length of the pieces in which host arrays must stream through a GPU, or zero if they fit. The
// work needs `scratch_bytes` beside each row.
int64_t rows_per_piece(Call& call, std::span<const ArrayView> arrays, int64_t scratch_bytes);

// An array with no axes is one row.
inline int64_t count_rows(const ArrayView& array) {
  return array.shape.empty() ? 1 : array.shape[0];
}
int64_t bytes_per_row(std::span<const ArrayView> arrays);

class Pieces {
 public:
  using Visit = std::function<void(std::span<const ArrayView> arrays, int64_t first_row)>;

  Pieces(Call& call, std::vector<ArrayView> arrays, int64_t piece_rows);
  // For the engines of totals, whose working memory is at most twice their input.
  static Pieces for_totals(Call& call, std::vector<ArrayView> arrays);

  [[nodiscard]] bool is_whole() const { return piece_rows_ == 0; }

  // The next piece is copied while the work on this one runs. A piece is dense.
  void for_each(const Visit& visit) const;

 private:
  [[nodiscard]] std::vector<ArrayView> load(int64_t first_row) const;

  Call& call_;
  std::vector<ArrayView> arrays_;  // already brought, if they are whole
  int64_t piece_rows_;
  std::vector<Buffer<std::byte>> buffers_;  // two for each array
};

}  // namespace warptally::detail
