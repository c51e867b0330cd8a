#include "kmeans/symbol_contest.hpp"

#include <algorithm>
#include <numeric>

namespace warptally::detail {

using cpu::kSymbolPanelRows;

SymbolContest::SymbolContest(const HostRows& sample, std::span<const double> weights,
                             kernels::Coding coding, cpu::Workers& workers)
    : workers_(workers),
      num_words_(sample.num_columns),
      num_planes_(coding.num_planes),
      rows_(sample.values.begin(), sample.values.end()),
      weights_(weights.begin(), weights.end()),
      masses_(kernels::ceil_div(sample.size(), kSymbolPanelRows)),
      running_masses_(masses_.size()) {
  panels_.resize(num_panels() * num_words_);
  weights_.resize(num_panels() * kSymbolPanelRows);
  distances_.resize(num_panels());
  for (int64_t row = 0; row < sample.size(); ++row) {
    const int64_t panel = row / kSymbolPanelRows;
    // Before the first centre, all are equally far, and farther than any can be.
    distances_[panel].words[row % kSymbolPanelRows] = uint32_t{1} << 31;
    for (int64_t word = 0; word < num_words_; ++word)
      panels_[panel * num_words_ + word].words[row % kSymbolPanelRows] =
          rows_[row * num_words_ + word];
  }
  for (int64_t panel = 0; panel < num_panels(); ++panel) sum_mass(panel);
}

void SymbolContest::sum_mass(int64_t panel) {
  masses_[panel] = 0;
  for (int row = 0; row < kSymbolPanelRows; ++row) masses_[panel] += mass_of(panel, row);
}

uint64_t SymbolContest::measure(int64_t panel, int64_t row, cpu::PanelWords& found) const {
  return vectors_.find_nearer_rows(&panels_[panel * num_words_], &rows_[row * num_words_],
                                   num_words_, num_planes_, distances_[panel], found);
}

bool SymbolContest::draw(std::span<const double> shares, std::span<int64_t> rows) {
  std::partial_sum(masses_.begin(), masses_.end(), running_masses_.begin());
  if (running_masses_.back() == 0) return false;
  for (size_t i = 0; i < shares.size(); ++i) {
    const double target = shares[i] * running_masses_.back();
    const int64_t panel =
        std::ranges::lower_bound(running_masses_, target) - running_masses_.begin();
    // If rounding leaves some over, the last row with mass takes it.
    double left = target - (panel > 0 ? running_masses_[panel - 1] : 0);
    for (int row = 0; row < kSymbolPanelRows && left > 0; ++row) {
      if (mass_of(panel, row) > 0) rows[i] = panel * kSymbolPanelRows + row;
      left -= mass_of(panel, row);
    }
  }
  return true;
}

int64_t SymbolContest::winner_of(std::span<const int64_t> rows) {
  const int64_t num_trials = std::ssize(rows);
  if (num_trials == 1) return rows[0];
  constexpr int64_t kBlockPanels = 16;
  const int64_t num_blocks = kernels::ceil_div(num_panels(), kBlockPanels);
  gains_.resize(num_blocks * num_trials);
  workers_.for_each(num_blocks, kBlockPanels * num_trials * (num_words_ + 4), [&](int64_t block) {
    const int64_t end = std::min((block + 1) * kBlockPanels, num_panels());
    cpu::PanelWords found;
    for (int64_t trial = 0; trial < num_trials; ++trial) {
      double gain = 0;
      for (int64_t panel = block * kBlockPanels; panel < end; ++panel) {
        kernels::for_each_bit(measure(panel, rows[trial], found), [&](int row) {
          gain += weights_[panel * kSymbolPanelRows + row] *
                  (distances_[panel].words[row] - found.words[row]);
        });
      }
      gains_[block * num_trials + trial] = gain;
    }
  });
  for (int64_t i = num_trials; i < std::ssize(gains_); ++i) gains_[i % num_trials] += gains_[i];
  return rows[std::max_element(gains_.begin(), gains_.begin() + num_trials) - gains_.begin()];
}

void SymbolContest::add_center(int64_t row) {
  workers_.for_each(num_panels(), num_words_ + 8, [&](int64_t panel) {
    cpu::PanelWords found;
    const uint64_t nearer = measure(panel, row, found);
    kernels::for_each_bit(nearer, [&](int i) { distances_[panel].words[i] = found.words[i]; });
    if (nearer != 0) sum_mass(panel);
  });
}

}  // namespace warptally::detail
