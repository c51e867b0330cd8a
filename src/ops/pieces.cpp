#include "ops/pieces.hpp"

#include <future>

#include "backend/tuning.hpp"
#include "cuda/backend.hpp"

namespace warptally::detail {
namespace {

// Longer pieces are no quicker, and the first cannot overlap anything.
constexpr int64_t kMostPieceBytes = int64_t{256} << 20;
// Very many tiny pieces would take far longer than the work.
constexpr int64_t kTinyPieceBytes = int64_t{64} << 10;
constexpr int64_t kMostTinyPieces = 10'000;

// A broadcast axis takes no room.
int64_t bytes_held(std::span<const ArrayView> arrays) {
  int64_t total = 0;
  for (const ArrayView& array : arrays) {
    int64_t bytes = kernels::element_bytes(array.type);
    for (size_t axis = 0; axis < array.shape.size(); ++axis)
      bytes *= array.byte_strides[axis] != 0 ? array.shape[axis] : 1;
    total += bytes;
  }
  return total;
}

}  // namespace

int64_t bytes_per_row(std::span<const ArrayView> arrays) {
  int64_t bytes = 0;
  for (const ArrayView& array : arrays)
    bytes += array.row_size() * kernels::element_bytes(array.type);
  return bytes;
}

int64_t rows_per_piece(Call& call, std::span<const ArrayView> arrays, int64_t scratch_bytes) {
  const int64_t num_rows = count_rows(arrays[0]);
  const int64_t row_bytes = bytes_per_row(arrays);
  if (num_rows < 2 || row_bytes == 0 || arrays[0].device.is_cuda()) return 0;
  if (tuning().piece_rows > 0) return tuning().piece_rows;
  if (!call.backend().device().is_cuda()) return 0;
  // A quarter of the room, or with pieces a half, is left for results and other fixed needs.
  const int64_t needed = bytes_held(arrays) / row_bytes * (row_bytes + scratch_bytes);
  const int64_t room = call.backend().room_for(needed);
  if (needed <= room / 4 * 3) return 0;
  const int64_t room_per_row = 2 * (2 * row_bytes + scratch_bytes);
  const int64_t fewest = std::min(kernels::ceil_div(kTinyPieceBytes, row_bytes),
                                  kernels::ceil_div(num_rows, kMostTinyPieces));
  if (room / room_per_row < fewest) {
    throw OutOfMemory("this call needs at least " + std::to_string(fewest * room_per_row) +
                      " bytes on the GPU, where its room is " + std::to_string(room));
  }
  return std::min({room / room_per_row, kernels::ceil_div(kMostPieceBytes, row_bytes), num_rows,
                   tuning().shard_rows});
}

Pieces::Pieces(Call& call, std::vector<ArrayView> arrays, int64_t piece_rows)
    : call_(call), arrays_(std::move(arrays)), piece_rows_(piece_rows) {
  for (ArrayView& array : arrays_) {
    if (is_whole()) {
      array = call.bring(std::move(array), call.backend());
    } else {
      for (int i = 0; i < 2; ++i)
        buffers_.emplace_back(call.backend(), piece_rows * bytes_per_row({&array, 1}));
    }
  }
}

Pieces Pieces::for_totals(Call& call, std::vector<ArrayView> arrays) {
  const int64_t piece_rows = rows_per_piece(call, arrays, 2 * bytes_per_row(arrays));
  return {call, std::move(arrays), piece_rows};
}

// On a thread and a stream of its own.
std::vector<ArrayView> Pieces::load(int64_t first_row) const {
  Call loader({.device = call_.backend().device(),
               .threads = call_.workers().max_threads(),
               .stream = cuda::stream_of_this_thread()},
              {});
  std::vector<ArrayView> piece = arrays_;
  for (size_t i = 0; i < piece.size(); ++i) {
    ArrayView& rows = piece[i];
    rows.data = static_cast<const std::byte*>(rows.data) + first_row * rows.byte_strides[0];
    rows.shape[0] = std::min(piece_rows_, rows.shape[0] - first_row);
    std::byte* memory = buffers_[2 * i + first_row / piece_rows_ % 2].data();
    if (rows.size() > 0) loader.pack_into(rows, loader.backend(), memory);
    rows = dense_like(rows, memory, loader.backend().device());
  }
  loader.finish();
  return piece;
}

void Pieces::for_each(const Visit& visit) const {
  if (is_whole()) return visit(arrays_, 0);
  const int64_t num_rows = arrays_[0].shape[0];
  std::ignore = call_.workers().max_threads();  // which it finds once, and on this thread
  call_.backend().finish();
  auto next = std::async(std::launch::async, &Pieces::load, this, 0);
  for (int64_t first = 0; first < num_rows; first += piece_rows_) {
    const std::vector<ArrayView> piece = next.get();
    if (first + piece_rows_ < num_rows)
      next = std::async(std::launch::async, &Pieces::load, this, first + piece_rows_);
    const size_t num_kept = call_.num_copies();
    visit(piece, first);
    call_.backend().finish();  // so that its buffers are free again
    call_.drop_copies_after(num_kept);
    call_.workers().poll();
  }
}

}  // namespace warptally::detail
