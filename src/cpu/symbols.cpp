#include "cpu/symbols.hpp"

#include "cpu/vector_kernels.hpp"

namespace warptally::cpu {
namespace {

// For limbs that no other thread adds to.
struct OwnedSink {
  int64_t* limbs;

  template <int kCount>
  void add(int64_t total, const exact::Pieces<kCount>& pieces) const {
    for (int i = 0; i < kCount; ++i) limbs[total + pieces.first_limb + i] += pieces.values[i];
  }
  void count(int64_t limb, int32_t amount) const { limbs[limb] += amount; }
};

// Adds and takes out the rows that join or leave clusters `begin` to `end - 1`.
__attribute__((flatten)) void move_owned(const kernels::SymbolStep& step, int64_t first_row,
                                         int64_t end_row, uint32_t begin, uint32_t end) {
  // With more codes, most of the vectors would add nothing.
  constexpr int kMostCodesForVectors = 8;
  const bool uses_vectors =
      !step.shard.is_weighted() && step.centers.coding.num_codes <= kMostCodesForVectors;
  const auto count_symbols = vector_kernels().count_symbols;
  const kernels::SymbolTotals symbols(step.totals, step.centers);
  const OwnedSink sink{step.totals.limbs.data};
  const int32_t* labels = step.shard.labels;
  const int32_t* nearest = step.nearest;

  constexpr int kBlockRows = 256;
  int listed[kBlockRows];
  for (int64_t first = first_row; first < end_row; first += kBlockRows) {
    const int64_t length = std::min<int64_t>(kBlockRows, end_row - first);
    if (std::equal(labels + first, labels + first + length, nearest + first)) continue;
    for (const int32_t direction : {1, -1}) {
      const int32_t* clusters = (direction > 0 ? nearest : labels) + first;
      int count = 0;
      for (int i = 0; i < length; ++i) {
        listed[count] = i;
        count += (labels[first + i] != nearest[first + i]) & (clusters[i] - begin < end - begin);
      }
      for (const int i : std::span(listed, count)) {
        if (uses_vectors) {
          count_symbols(step, first + i, clusters[i], direction);
        } else {
          symbols.add_row(sink, step.totals.layout, step.shard, first + i, clusters[i], direction);
        }
      }
    }
  }
}

}  // namespace

void find_nearest_symbols(const kernels::SymbolStep& step, Workers& workers) {
  if (step.gate.is_closed()) return;
  const auto find = vector_kernels().find_nearest_in_panel;
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t num_words = step.centers.num_columns;
  workers.share(kernels::ceil_div(num_rows, kSymbolPanelRows),
                (16 + step.centers.count) * (num_words + 1), [&](Share& panels) {
                  std::vector<PanelWords> panel(num_words);
                  panels.for_each([&](int64_t index) {
                    const int64_t first = index * kSymbolPanelRows;
                    const int64_t length = std::min<int64_t>(kSymbolPanelRows, num_rows - first);
                    for (int64_t row = 0; row < length; ++row) {
                      const uint32_t* words = step.shard.words(first + row);
                      for (int64_t word = 0; word < num_words; ++word)
                        panel[word].words[row] = words[word];
                    }
                    uint32_t nearest[kSymbolPanelRows];
                    find(panel.data(), step.centers, nearest);
                    std::copy_n(nearest, length, step.nearest + first);
                  });
                });
}

// Each thread reads all the labels, and moves the rows of its own clusters. So the totals, which
// can be large, need no copy for each thread.
void move_symbols(const kernels::SymbolStep& step, Workers& workers) {
  if (step.gate.is_closed()) return;
  constexpr int64_t kMostOwners = 32;
  constexpr int64_t kLeastWordsPerOwner = 1 << 15;
  constexpr int64_t kWordsPerPoll = 1 << 22;
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t num_clusters = step.centers.count;
  const int64_t num_owners =
      std::clamp<int64_t>(num_rows * step.centers.num_columns / kLeastWordsPerOwner, 1,
                          std::min<int64_t>({workers.max_threads(), kMostOwners, num_clusters}));
  const int64_t rows_per_poll = kernels::ceil_div(kWordsPerPoll, step.centers.num_columns);
  for (int64_t row = 0; row < num_rows; row += rows_per_poll) {
    workers.for_each(num_owners, INT32_MAX, [&](int64_t owner) {
      move_owned(step, row, std::min(row + rows_per_poll, num_rows),
                 owner * num_clusters / num_owners, (owner + 1) * num_clusters / num_owners);
    });
  }
}

}  // namespace warptally::cpu
