#include "cpu/sketch_search.hpp"

#include "backend/tuning.hpp"
#include "cpu/keyed.hpp"
#include "cpu/vector_kernels.hpp"

namespace warptally::cpu {
namespace {

constexpr int64_t kProductsPerNanosecond = 64;
// Each item measures its own clusters against all the others, so long ones waste less. These bound
// its rows, and its time between two looks for an interrupt.
constexpr int64_t kMostItemRows = 4096;
constexpr int64_t kMostItemProducts = int64_t{1} << 31;

// A shard's rows all have labels, or none has.
bool can_prune(const kernels::SketchStep& step) {
  const detail::Tuning& tuning = detail::tuning();
  return step.shard.labels[0] != kernels::kNoLabel &&
         step.centers.count * std::min<int64_t>(step.centers.num_columns, 128) >=
             tuning.min_pruned_size &&
         step.shard.x.num_rows >= step.centers.count * tuning.min_pruned_rows_per_center;
}

// Block by block, so that a panel's rows lie near each other in memory.
const uint32_t* sort_by_label(const kernels::SketchStep& step, Workers& workers) {
  auto* order = static_cast<uint32_t*>(step.scratch);
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t block_rows = int64_t{128} * std::max(step.centers.count, 256);
  std::vector<uint32_t> starts(int64_t{step.centers.count} + 1);
  for (int64_t first = 0, length = 0; first < num_rows; first += length) {
    length = num_rows - first < 2 * block_rows ? num_rows - first : block_rows;
    const auto* labels = reinterpret_cast<const std::byte*>(step.shard.labels + first);
    sort_rows({{labels, ElementType::int32},
               sizeof(int32_t),
               length,
               static_cast<uint32_t>(step.centers.count)},
              order + first, starts.data(), workers);
    for (uint32_t& row : std::span(order + first, length)) row += first;
  }
  return order;
}

std::vector<uint8_t> find_moved(const kernels::Centers& centers, const kernels::Centers& previous) {
  std::vector<uint8_t> has_moved(centers.count, 1);
  for (int32_t i = 0; i < previous.count; ++i)
    has_moved[i] = std::equal(centers[i], centers[i + 1], previous[i]) ? 0 : 1;
  return has_moved;
}

}  // namespace

void search_sketches(const kernels::SketchStep& step, Workers& workers) {
  if (step.gate.is_closed()) return;
  const VectorKernels& vectors = vector_kernels();
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t num_columns = step.row_sketch.chunks_per_point * kernels::SketchChunk::kColumns;
  SketchSearch search{step,
                      reinterpret_cast<const uint32_t*>(step.center_sketch.chunks),
                      num_columns / 2,
                      nullptr,
                      nullptr,
                      0};
  std::vector<float> widened(step.frame.is_whole ? 0 : step.centers.count * num_columns);
  if (!step.frame.is_whole) {
    vectors.widen_halves(step.center_sketch.chunks->coordinates, widened);
    search.center_words = reinterpret_cast<const uint32_t*>(widened.data());
    search.words_per_point = num_columns;
  }

  std::vector<uint8_t> has_moved;
  if (can_prune(step)) {
    has_moved = find_moved(step.centers, step.previous);
    search.order = sort_by_label(step, workers);
    search.has_moved = has_moved.data();
  }

  const int64_t products_per_row = (step.centers.count + 16) * num_columns;
  const int64_t item_rows = std::min({kMostItemRows, kMostItemProducts / products_per_row,
                                      num_rows / (8 * workers.max_threads())});
  search.rows_per_item = kPanelRows * (item_rows / kPanelRows + 1);
  workers.share(kernels::ceil_div(num_rows, search.rows_per_item),
                search.rows_per_item * products_per_row / kProductsPerNanosecond,
                [&](Share& items) { vectors.search_sketches(search, items); });
}

}  // namespace warptally::cpu
