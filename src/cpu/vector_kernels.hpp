// The CPU's inner loops, compiled once for each instruction set.
#pragma once

#include <span>
#include <vector>

#include "kernels/assign_step.hpp"

namespace warptally::cpu {

// The filter holds rows in panels: this many values of the first column, then of the second...
constexpr int kPanelRows = 32;

// One thread's working memory for a tile of whole panels.
struct Tile {
  Tile(int64_t num_rows, int64_t num_columns)
      : points(num_rows * num_columns),
        labels(num_rows),
        // A compressing store may write a whole vector.
        selected(num_rows + kPanelRows),
        selected_labels(num_rows) {}

  std::vector<float> points;
  std::vector<int32_t> labels;    // from the filter: a centre, or kInDoubt
  std::vector<int32_t> selected;  // rows of the tile
  std::vector<int32_t> selected_labels;
};

// Seeding holds its sample in leaves, laid out like panels.
constexpr int kLeafRows = 64;

struct Leaf {
  const double* points;
  const double* weights;
  double* distances;  // squared, to the nearest centre so far
  int64_t num_columns;
};

struct VectorKernels {
  const char* target;

  // Fills tile.labels for `num_rows` rows. Lists in tile.selected the rows for which that differs
  // from the shard's label, and returns how many there are.
  int (*filter_tile)(const kernels::AssignStep& step, int64_t first_row, int num_rows, Tile& tile);

  // Both give the same bits on every target.
  // How much a centre at `point` would lower the leaf's sum of weight * distance.
  double (*gain_from)(const Leaf& leaf, const double* point);
  // Lowers the leaf's distances for a centre at `point`.
  void (*add_center)(const Leaf& leaf, const double* point);
};

// The targets that this CPU can run, best first.
std::span<const VectorKernels> supported_vector_kernels();

// The best, or the one that the tuning names.
const VectorKernels& vector_kernels();

}  // namespace warptally::cpu
