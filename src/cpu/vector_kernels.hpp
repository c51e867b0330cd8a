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

struct LeafSummary {
  double mass;  // the sum of weight * distance
  double greatest_distance;
};

// Bounding boxes, laid out like panels, each with the greatest distance of a row inside it.
constexpr int kBoxesPerBlock = 32;

struct Boxes {
  const double* lows;
  const double* highs;
  const double* reaches;
  int64_t num_columns;
};

struct VectorKernels {
  const char* target;

  // Fills tile.labels for `num_rows` rows. Lists in tile.selected the rows for which that differs
  // from the shard's label, and returns how many there are.
  int (*filter_tile)(const kernels::AssignStep& step, int64_t first_row, int num_rows, Tile& tile);

  // The rest give the same bits on every target.
  // How much a centre at `point` would lower the leaf's mass.
  double (*gain_from)(const Leaf& leaf, const double* point);
  // Lowers the leaf's distances for a centre at `point`.
  LeafSummary (*add_center)(const Leaf& leaf, const double* point);
  // Bit i is set if box i is nearer to `point` than its reach.
  uint32_t (*boxes_reached)(const Boxes& boxes, const double* point);
};

// The targets that this CPU can run, best first.
std::span<const VectorKernels> supported_vector_kernels();

// The best, or the one that the tuning names.
const VectorKernels& vector_kernels();

}  // namespace warptally::cpu
