// The CPU's inner loops for k-means, compiled once for each instruction set.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "cpu/sketch_search.hpp"
#include "kernels/assign_step.hpp"
#include "kernels/crowding.hpp"
#include "kernels/direct_labels.hpp"
#include "kernels/draw_sketch.hpp"
#include "kernels/members.hpp"
#include "kernels/moves.hpp"
#include "kernels/rounded_distances.hpp"
#include "kernels/scan.hpp"
#include "kernels/symbol_step.hpp"
#include "kernels/unit_rows.hpp"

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

// Rows of bits or codes are held in panels: the first word of each of this many rows, then the
// second...
constexpr int kSymbolPanelRows = 64;

struct alignas(64) PanelWords {
  uint32_t words[kSymbolPanelRows];
};

struct NearestInPanel {
  PanelWords centers;
  PanelWords distances;
};

// Tasks whose loops the compiler turns into vectors, given the instructions.
using VectorTask =
    std::variant<const kernels::AddMoves*, const kernels::AddSquaresInBands*,
                 const kernels::DrawSketch*, const kernels::EstimateDistances*,
                 const kernels::FindCrowdedTrials*, const kernels::RoundAllDistances<float>*,
                 const kernels::RoundAllDistances<double>*,
                 const kernels::RoundAllDistances<int32_t>*, const kernels::RoundDistances<float>*,
                 const kernels::RoundDistances<double>*, const kernels::MeasureLengths*,
                 const kernels::Scan*, const kernels::LabelDirectly*>;

struct TotalKernels;

struct VectorKernels {
  const char* target;
  const TotalKernels* totals;

  void (*run_task)(VectorTask task, Share& items);

  // Fills tile.labels for `num_rows` rows. Lists in tile.selected the rows for which that differs
  // from the shard's label, and returns how many there are.
  int (*filter_tile)(const kernels::AssignStep& step, int64_t first_row, int num_rows, Tile& tile);

  void (*widen_halves)(const uint16_t* halves, std::span<float> floats);
  void (*search_sketches)(const SketchSearch& search, Share& items);

  // Among some centres, in rising order.
  void (*find_nearest_in_panel)(const PanelWords* panel, const kernels::Centers& centers,
                                std::span<const int32_t> candidates, NearestInPanel& nearest);
  // Coding::distance(), with the processor's own popcount.
  uint32_t (*measure_one_row)(const uint32_t* row, const kernels::Centers& centers, int32_t center);
  // Finds each row's distance to `point`, and returns a bit for each that is below its bound.
  uint64_t (*find_nearer_rows)(const PanelWords* panel, const uint32_t* point, int64_t num_words,
                               int num_planes, const PanelWords& bounds, PanelWords& found);
  // SymbolTotals::add_row(), for rows with no weights and totals that no other thread adds to.
  void (*count_symbols)(const kernels::SymbolStep& step, int64_t row, int32_t cluster,
                        int32_t direction);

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
