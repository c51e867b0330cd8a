// A Lloyd step on rows of a few columns, which each back end writes for itself.
#pragma once

#include "kernels/cluster_totals.hpp"
#include "kernels/grid.hpp"

namespace warptally::kernels {

// Gives each of the shard's rows the label of its nearest centre, and moves the rows whose label
// changed between the totals. Labels that were never set are kNoLabel.
struct AssignStep {
  Shard shard;
  Centers centers;
  Frame frame;
  Grid grid;
  ClusterTotals totals;  // has no limbs if only labels are wanted
  Gate gate;

  [[nodiscard]] HOST_DEVICE bool has_grid() const { return grid.fine_cells != nullptr; }
  [[nodiscard]] HOST_DEVICE bool has_totals() const { return totals.limbs.size != 0; }

  // The label of a row for which the filter gave none.
  template <int kColumns, class Team>
  [[nodiscard]] HOST_DEVICE OUT_OF_LINE int32_t settle(Team team, int64_t row) const {
    const MatrixRow point{&shard.x, row};
    Candidates candidates{nullptr, centers.count};
    if constexpr (kFitsGrid<kColumns>) {
      if (has_grid()) {
        MappedPoint<kColumns> mapped{};
        for (int c = 0; c < kColumns; ++c) mapped.values[c] = frame.map(point[c], frame.origin[c]);
        const FineCell* cell = grid.cell_of(mapped);
        if (cell != nullptr && cell->count != 0) candidates = {cell->centers, cell->count};
      }
    }
    return nearest_center<kColumns>(team, point, candidates, centers);
  }
};

}  // namespace warptally::kernels
