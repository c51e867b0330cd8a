// Pruning for few columns and many centres: a grid over the rows, in which each cell lists the
// only centres that can be nearest to a row inside it. Coarse cells sift all the centres, and fine
// cells sift their coarse cell's list. Both are rebuilt whenever the centres move.
#pragma once

#include "kernels/nearest.hpp"
#include "kernels/progress.hpp"

namespace warptally::kernels {

constexpr int kMaxGridColumns = 3;
template <int kColumns>
constexpr bool kFitsGrid = kColumns != kAnyColumns && kColumns <= kMaxGridColumns;
constexpr int64_t kMaxGridCenters = 65535;
constexpr int kMaxAxisBits = 14;
// What the grid gives a row that is outside it, or whose cell has too many centres to list.
constexpr int32_t kUnlisted = -3;

template <int kCapacity>
struct alignas(16) Shortlist {
  uint16_t count;  // zero if they did not fit
  uint16_t centers[kCapacity];
};
using FineCell = Shortlist<31>;
using CoarseCell = Shortlist<1023>;
// The start of a fine cell: one vector load, and the whole of most lists.
constexpr int kHeadCenters = 7;
using CellHead = Shortlist<kHeadCenters>;

struct GridAxis {
  float low;  // in the filter's frame
  float cells_per_unit;
  int bits;       // the axis has 2^bits fine cells,
  int fine_bits;  // and 2^fine_bits of them in each coarse one
};

template <int kColumns>
struct Box {
  FixedPoint<kColumns> low;
  FixedPoint<kColumns> high;
};

struct Grid {
  GridAxis axes[kMaxGridColumns];
  FineCell* fine_cells;  // null if there is no grid
  CoarseCell* coarse_cells;
  int64_t num_fine_cells;
  int64_t num_coarse_cells;

  // Null if the point is outside the grid.
  template <int kColumns>
  [[nodiscard]] HOST_DEVICE const FineCell* cell_of(const MappedPoint<kColumns>& point) const {
    uint32_t index = 0;
    UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const GridAxis& axis = axes[column];
      const float position = (point.values[column] - axis.low) * axis.cells_per_unit;
      if (!(position >= 0 && position < static_cast<float>(1 << axis.bits))) return nullptr;
      index = (index << axis.bits) | static_cast<uint32_t>(position);
    }
    return fine_cells + index;
  }

  template <int kColumns>
  [[nodiscard]] HOST_DEVICE CellHead head_of(const MappedPoint<kColumns>& point) const {
    CellHead head{};
    if (const FineCell* cell = cell_of(point)) {
#ifdef __CUDA_ARCH__
      head = bit_cast<CellHead>(__ldg(reinterpret_cast<const uint4*>(cell)));
#else
      std::memcpy(&head, cell, sizeof(head));
#endif
    }
    return head;
  }

  // The filter, on the list that starts with `head`.
  template <int kColumns>
  [[nodiscard]] HOST_DEVICE int32_t search(const CellHead& head, const MappedPoint<kColumns>& point,
                                           const float* mapped_centers,
                                           const FilterBound& bound) const {
    if (head.count <= 1) return head.count == 1 ? head.centers[0] : kUnlisted;
    float best = std::numeric_limits<float>::infinity();
    float second = best;
    int32_t label = kInDoubt;
    const auto offer = [&](int32_t center) {
      const MappedPoint<kColumns> mapped = as_points<kColumns>(mapped_centers)[center];
      const float distance = filter_distance(point, mapped);
      label = distance < best ? center : label;
      second = lesser(second, greater(best, distance));
      best = lesser(best, distance);
    };
    UNROLL
    for (int i = 0; i < kHeadCenters; ++i) {
      if (i == head.count) break;
      offer(head.centers[i]);
    }
    if (head.count > kHeadCenters) {
      const FineCell* cell = cell_of(point);
      for (int i = kHeadCenters; i < head.count; ++i) offer(cell->centers[i]);
    }
    return bound.separates(best, second, point.length()) ? label : kInDoubt;
  }
};

// Lists the candidates that a pivot, the one nearest the box's middle, does not beat all over the
// box. The difference of two squared distances is linear, so a rival does best at the corner on its
// own side of the pivot. If it is surely farther even there, it neither wins nor ties anywhere.
template <class Team, int kColumns, int kCapacity>
HOST_DEVICE void sift(Team team, const Box<kColumns>& box, Candidates candidates,
                      const Centers& centers, Shortlist<kCapacity>& survivors) {
  FixedPoint<kColumns> middle;
  for (int c = 0; c < kColumns; ++c) middle.values[c] = box.low[c] / 2 + box.high[c] / 2;
  // Any pivot is sound, so the low half of an estimate can make room for its centre.
  uint64_t nearest = ~uint64_t{0};
  for (int32_t i = team.rank(); i < candidates.count; i += Team::kSize) {
    const auto estimate = bit_cast<uint64_t>(estimate_distance(middle, centers[candidates[i]]));
    nearest = lesser(nearest, (estimate >> 32 << 32) | static_cast<uint32_t>(candidates[i]));
  }
  FixedPoint<kColumns> pivot;
  const double* pivot_center = centers[static_cast<uint32_t>(team.min(nearest))];
  for (int c = 0; c < kColumns; ++c) pivot.values[c] = pivot_center[c];

  int count = 0;
  for_each_passing(
      team, candidates, centers,
      [&](const double* rival) {
        FixedPoint<kColumns> corner;
        for (int c = 0; c < kColumns; ++c) {
          corner.values[c] = rival[c] > pivot[c] ? box.high[c] : box.low[c];
        }
        return estimate_distance(corner, rival) <=
               surely_farther_above(estimate_distance(corner, pivot.values), kColumns);
      },
      [&](int32_t center) {
        if (count < kCapacity && team.rank() == 0) {
          survivors.centers[count] = static_cast<uint16_t>(center);
        }
        ++count;
      });
  if (team.rank() == 0) survivors.count = count <= kCapacity ? static_cast<uint16_t>(count) : 0;
}

struct GridInputs {
  Grid grid;
  Centers centers;
  Frame frame;
  Gate gate;

  // Holds every row that cell_of() sends to this cell, in the rows' own units.
  //
  // A position is below 2^14, and the frame's origin lies within the grid unless mapping is
  // lossless. So its three float32 roundings move it by under 2^-8 of a cell, well inside the
  // margin. The last rounding here is monotone, and rows are doubles, so it passes none.
  template <int kColumns>
  [[nodiscard]] HOST_DEVICE Box<kColumns> box(int64_t cell, bool is_coarse) const {
    constexpr double kMarginCells = 1.0 / 64;
    Box<kColumns> result;
    UNROLL
    for (int column = kColumns - 1; column >= 0; --column) {
      const GridAxis& axis = grid.axes[column];
      const int span_bits = is_coarse ? axis.fine_bits : 0;
      const int index_bits = axis.bits - span_bits;
      const auto first = static_cast<double>((cell & ((1 << index_bits) - 1)) << span_bits);
      cell >>= index_bits;
      const double width = 1.0 / axis.cells_per_unit;
      const auto unmap = [&](double position) {
        return (position * width + axis.low + frame.origin[column]) / frame.scale;
      };
      result.low.values[column] = unmap(first - kMarginCells);
      result.high.values[column] = unmap(first + (1 << span_bits) + kMarginCells);
    }
    return result;
  }

  template <class Team, class Cell>
  HOST_DEVICE void fill_cell(Team team, int64_t cell, Candidates candidates, Cell* cells) const {
    with_columns<kMaxGridColumns>(centers.num_columns, [&]<int kColumns>() {
      const Box<kColumns> bounds = box<kColumns>(cell, std::is_same_v<Cell, CoarseCell>);
      sift(team, bounds, candidates, centers, cells[cell]);
    });
  }
};

struct FillCoarseCells : GridInputs {
  [[nodiscard]] int64_t size() const { return grid.num_coarse_cells; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return int64_t{4} * centers.count; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t cell, Team team) const {
    if (!gate.is_closed()) fill_cell(team, cell, {nullptr, centers.count}, grid.coarse_cells);
  }
};

struct FillFineCells : GridInputs {
  [[nodiscard]] int64_t size() const { return grid.num_fine_cells; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 150; }

  HOST_DEVICE void operator()(int64_t cell) const {
    if (gate.is_closed()) return;
    int64_t parent = 0;
    int lower_bits = exact::bit_width(grid.num_fine_cells) - 1;
    for (int column = 0; column < centers.num_columns; ++column) {
      const GridAxis& axis = grid.axes[column];
      lower_bits -= axis.bits;
      const int64_t position = (cell >> lower_bits) & ((1 << axis.bits) - 1);
      parent = (parent << (axis.bits - axis.fine_bits)) | (position >> axis.fine_bits);
    }
    const CoarseCell& coarse = grid.coarse_cells[parent];
    if (coarse.count == 0) {
      grid.fine_cells[cell].count = 0;
    } else {
      fill_cell(SoloTeam{}, cell, {coarse.centers, coarse.count}, grid.fine_cells);
    }
  }
};

}  // namespace warptally::kernels
