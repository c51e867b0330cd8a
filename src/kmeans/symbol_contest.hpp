// The seeding sample for bits and codes. A popcount is so quick that every trial meets every row.
#pragma once

#include <span>
#include <vector>

#include "cpu/vector_kernels.hpp"
#include "cpu/workers.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

// A row's mass is its weight times its distance to the nearest centre. The sample's shape alone
// sets the order of every sum.
class SymbolContest {
 public:
  SymbolContest(const HostRows& sample, std::span<const double> weights, kernels::Coding coding,
                cpu::Workers& workers);

  // Draws rows with replacement, each by its mass. `shares` are in (0, 1]. Returns false if no row
  // has any mass.
  bool draw(std::span<const double> shares, std::span<int64_t> rows);
  // The first of the rows that would lower the total mass most.
  int64_t winner_of(std::span<const int64_t> rows);
  void add_center(int64_t row);

 private:
  [[nodiscard]] int64_t num_panels() const { return std::ssize(masses_); }
  [[nodiscard]] double mass_of(int64_t panel, int row) const {
    return weights_[panel * cpu::kSymbolPanelRows + row] * distances_[panel].words[row];
  }
  // A bit for each of the panel's rows that a centre at `row` would be the nearest to.
  uint64_t measure(int64_t panel, int64_t row, cpu::PanelWords& found) const;
  void sum_mass(int64_t panel);

  const cpu::VectorKernels& vectors_ = cpu::vector_kernels();
  cpu::Workers& workers_;
  int64_t num_words_;
  int num_planes_;
  std::vector<uint32_t> rows_;
  std::vector<cpu::PanelWords> panels_;
  std::vector<double> weights_;  // zero for the rows that fill the last panel
  std::vector<cpu::PanelWords> distances_;
  std::vector<double> masses_;  // of the panels
  std::vector<double> running_masses_;
  std::vector<double> gains_;
};

}  // namespace warptally::detail
