// The seeding sample, arranged so that trying a centre visits only the rows around it.
#pragma once

#include <span>
#include <vector>

#include "cpu/vector_kernels.hpp"
#include "cpu/workers.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

// Rows in k-d order fill leaves, and leaves fill trees. Each leaf and tree has a bounding box, and
// knows its rows' greatest distance to a centre, so with few columns most can be passed over and
// seeding is near linear in k. The sample's shape alone sets the order of every sum.
class SampleForest {
 public:
  // Requires positive weights under 2^60. `scale` brings typical distances near one.
  SampleForest(HostRows sample, std::span<const double> weights, double scale,
               cpu::Workers& workers);

  [[nodiscard]] int64_t num_trees() const { return std::ssize(tree_masses_); }

  // Appends the trees in which a centre at this row might be the nearest for some row.
  void find_trees_reached(int64_t row, std::vector<int64_t>& trees) const;

  // Sets gains[t] to what a centre at rows[t] would take off the tree's mass, for each t in the bit
  // set `trials`. Different trees may be given to different threads, here and in add_center().
  void measure_gains(int64_t tree, std::span<const int64_t> rows, uint64_t trials, double* gains);

  void add_center(int64_t tree, int64_t row);

  // Draws rows with replacement, each by its mass: weight times squared distance to the nearest
  // centre. `shares` are in (0, 1]. Returns false if no row has any mass.
  bool draw(std::span<const double> shares, std::span<int64_t> rows);

 private:
  // Boxes in blocks of cpu::kBoxesPerBlock. The spare ones in the last block reach nothing.
  class BoxLevel {
   public:
    BoxLevel(int64_t num_boxes, int64_t num_columns);
    void include(int64_t box, const double* point);
    double& reach(int64_t box) { return reaches_[box]; }
    [[nodiscard]] cpu::Boxes block(int64_t index) const;

   private:
    int64_t num_columns_;
    std::vector<double> lows_;
    std::vector<double> highs_;
    std::vector<double> reaches_;
  };

  // Weightless copies of the last row fill the last leaf.
  [[nodiscard]] const double* point(int64_t row) const {
    return scaled_[std::min(row, last_row_)].values;
  }
  [[nodiscard]] int64_t num_leaves() const { return std::ssize(rows_) / cpu::kLeafRows; }
  cpu::Leaf leaf(int64_t index);
  void sort_by_position(std::span<int64_t> rows) const;
  void set_summary(int64_t leaf_index, cpu::LeafSummary summary);
  void summarise_tree(int64_t tree);

  const cpu::VectorKernels& vectors_ = cpu::vector_kernels();
  HostRows scaled_;
  int64_t last_row_ = scaled_.size() - 1;
  // These four are in the order of the leaves.
  std::vector<int64_t> rows_;
  std::vector<double> points_;
  std::vector<double> weights_;
  std::vector<double> distances_;
  std::vector<double> tree_masses_;
  std::vector<double> leaf_masses_;
  std::vector<double> running_masses_;  // over the trees
  BoxLevel tree_boxes_;
  BoxLevel leaf_boxes_;
};

}  // namespace warptally::detail
