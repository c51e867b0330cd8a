// Everything that is compiled for one instruction set. Highway includes it once for each.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warptally::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "cpu/filter_tile.inc"
#include "cpu/seeding_leaf.inc"
#include "cpu/sheets.inc"
#include "cpu/symbols.inc"
// This builds on sheets.inc.
#include "cpu/bins.inc"

[[maybe_unused]] VectorKernels kernel_table() {
  return {hwy::TargetName(HWY_TARGET),
          filter_tile,
          find_nearest_in_panel,
          measure_one_row,
          find_nearer_rows,
          count_symbols,
          load_doubles,
          multiply,
          add_row,
          add_sheet,
          load_keys,
          find_bins,
          find_extremes,
          cut_for_cells,
          gain_from,
          add_center,
          boxes_reached};
}

}  // namespace
}  // namespace warptally::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
