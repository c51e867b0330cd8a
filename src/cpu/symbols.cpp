#include "cpu/symbols.hpp"

#include <numeric>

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

// A row whose centre has not changed can only go to one that has.
struct Candidates {
  std::vector<int32_t> all;
  std::vector<int32_t> changed;
  std::vector<uint8_t> is_unchanged;  // empty unless so many are that it pays

  explicit Candidates(const kernels::SymbolStep& step) : all(step.centers.count) {
    // Measuring a row against its own centre costs as much as this many in a panel do.
    constexpr size_t kCentersPerOwn = 16;
    std::iota(all.begin(), all.end(), 0);
    if (step.previous.count == 0) return;
    for (const int32_t center : all) {
      const uint32_t* words = step.centers.words(center);
      is_unchanged.push_back(
          std::equal(words, words + step.centers.num_columns, step.previous.words(center)) ? 1 : 0);
      if (is_unchanged.back() == 0) changed.push_back(center);
    }
    if (!changed.empty() && changed.size() + kCentersPerOwn > all.size() * 3 / 4)
      is_unchanged.clear();
  }
};

// One thread's search, which collects rows until they fill a panel.
class PanelSearch {
 public:
  // With `has_own`, each row's label is a candidate too.
  PanelSearch(const kernels::SymbolStep& step, std::span<const int32_t> candidates, bool has_own,
              const Share& share)
      : step_(step),
        candidates_(candidates),
        has_own_(has_own),
        share_(share),
        panel_(step.centers.num_columns <= kMostPanelWords ? step.centers.num_columns : 0) {}

  void add(int64_t row) {
    if (panel_.empty()) return search_alone(row);
    const uint32_t* words = step_.shard.words(row);
    const int place = size_;
    for (PanelWords& column : panel_) column.words[place] = *words++;
    rows_[size_++] = row;
    if (size_ == kSymbolPanelRows) flush();
  }

  void flush() {
    if (size_ == 0) return;
    NearestInPanel found;
    vectors_.find_nearest_in_panel(panel_.data(), step_.centers, candidates_, found);
    for (int i = 0; i < size_; ++i) {
      keep(rows_[i], {found.distances.words[i], static_cast<int32_t>(found.centers.words[i])});
    }
    size_ = 0;
    if (candidates_.size() * panel_.size() > kWordsPerPoll) share_.poll();
  }

 private:
  using Choice = std::pair<uint32_t, int32_t>;  // a distance and its centre

  static constexpr size_t kWordsPerPoll = 1 << 12;
  // A wider row fills the vectors by itself, and its panel would outgrow the cache.
  static constexpr int64_t kMostPanelWords = 1 << 12;

  [[nodiscard]] Choice measure(int64_t row, int32_t center) const {
    return {vectors_.measure_one_row(step_.shard.words(row), step_.centers, center), center};
  }

  void keep(int64_t row, Choice best) const {
    if (has_own_) best = std::min(best, measure(row, step_.shard.labels[row]));
    step_.nearest[row] = best.second;
  }

  void search_alone(int64_t row) const {
    Choice best{UINT32_MAX, 0};
    for (const int32_t center : candidates_) {
      best = std::min(best, measure(row, center));
      share_.poll();
    }
    keep(row, best);
  }

  const kernels::SymbolStep& step_;
  std::span<const int32_t> candidates_;
  bool has_own_;
  const Share& share_;
  const VectorKernels& vectors_ = vector_kernels();
  std::vector<PanelWords> panel_;
  int64_t rows_[kSymbolPanelRows] = {};
  int size_ = 0;
};

}  // namespace

void find_nearest_symbols(const kernels::SymbolStep& step, Workers& workers) {
  if (step.gate.is_closed()) return;
  const Candidates candidates(step);
  const int64_t num_rows = step.shard.x.num_rows;
  const auto work = [&](Share& runs) {
    PanelSearch among_all(step, candidates.all, false, runs);
    PanelSearch among_changed(step, candidates.changed, true, runs);
    runs.for_each([&](int64_t run) {
      for (int64_t row = run * kSymbolPanelRows;
           row < std::min((run + 1) * kSymbolPanelRows, num_rows); ++row) {
        const int32_t label =
            candidates.is_unchanged.empty() ? kernels::kNoLabel : step.shard.labels[row];
        if (label == kernels::kNoLabel || candidates.is_unchanged[label] == 0) {
          among_all.add(row);
        } else if (candidates.changed.empty()) {
          step.nearest[row] = label;
        } else {
          among_changed.add(row);
        }
      }
    });
    among_all.flush();
    among_changed.flush();
  };
  workers.share(kernels::ceil_div(num_rows, kSymbolPanelRows),
                (16 + step.centers.count) * (step.centers.num_columns + 1), work);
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
