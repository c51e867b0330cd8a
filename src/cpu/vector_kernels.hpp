// The CPU's inner loops, compiled once for each instruction set.
#pragma once

#include <span>
#include <vector>

#include "cpu/sketch_search.hpp"
#include "kernels/assign_step.hpp"
#include "kernels/task.hpp"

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

// Sums take their addends in sheets: rows of doubles, with one expansion for each lane.
constexpr int kSheetRows = 8;
constexpr int kSheetLanes = 128;
constexpr int kSheetSize = kSheetRows * kSheetLanes;

struct alignas(64) LaneSums {
  double high[kSheetLanes];
  double low[kSheetLanes];
  int64_t has_lost[kSheetLanes];
};

// Addends cut for 128-bit cells, of which there is one for each group at each limb of the window.
struct alignas(64) CellPieces {
  uint64_t low[kSheetSize];
  int64_t high[kSheetSize];
  uint32_t limb[kSheetSize];  // for an outlier, kOutlier; its value is then zero
};
constexpr uint32_t kOutlier = 63;

// Tasks whose loops the compiler turns into vectors, given the instructions.
using VectorTask =
    std::variant<const kernels::AddMoves*, const kernels::AddSquaresInBands*,
                 const kernels::DrawSketch*, const kernels::EstimateDistances*,
                 const kernels::FindCrowdedTrials*, const kernels::RoundAllDistances<float>*,
                 const kernels::RoundAllDistances<double>*,
                 const kernels::RoundAllDistances<int32_t>*>;

struct VectorKernels {
  const char* target;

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

  // `count` elements from `offset` on, `stride` bytes apart.
  void (*load_doubles)(const kernels::Operand& operand, int64_t offset, int64_t stride, int count,
                       kernels::Portion portion, double* doubles);
  // Turns values into one part of their products with the weights.
  void (*multiply)(const kernels::Addends& addends, int part, const double* weights, int count,
                   double* values);
  // Sets `next` to `sums` plus one row or a whole sheet, in the first `num_lanes` lanes, rounded up
  // to whole vectors. They must be different objects. Returns whether no lane has lost anything.
  bool (*add_row)(const LaneSums& sums, const double* row, int num_lanes, LaneSums& next);
  bool (*add_sheet)(const LaneSums& sums, const double* sheet, int num_lanes, bool are_short,
                    LaneSums& next);
  // For dense rows of floats of up to 32 bits. Sets whole vectors of `sums` to the sums of
  // the columns, unless it returns false because one might not be exact.
  bool (*sum_float_rows)(ElementType type, std::span<const std::byte* const> rows, int num_columns,
                         double* sums);
  // Rounds finite sums into neighbouring float results.
  void (*store_sums)(const kernels::Results& results, int64_t first, const double* sums, int count);

  // Any key out of range becomes num_groups. Returns whether there was none.
  bool (*load_keys)(const kernels::Keys& keys, int64_t first_row, int count, uint32_t* groups);
  // The same for keys that are bins.
  void (*find_bins)(const kernels::Keys& keys, int64_t first_row, int count, uint32_t* groups);
  void (*find_extremes)(const kernels::FindExtremes& task, int64_t item);
  // Returns a bit for each limb that a nonzero value starts in, and bit kOutlier if any is one.
  uint64_t (*cut_for_cells)(const double* values, int count, kernels::Reach reach,
                            CellPieces& pieces);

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
