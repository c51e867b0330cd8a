// Everything that is compiled for one instruction set. Highway includes it once for each.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warptally::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "cpu/filter_tile.inc"
#include "cpu/seeding_leaf.inc"
#include "cpu/sheets.inc"
#include "cpu/sketch_panel.inc"
#include "cpu/symbols.inc"
// These build on those above.
#include "cpu/bins.inc"
#include "cpu/sketch_search.inc"

template <class Task>
HWY_FLATTEN HWY_NOINLINE void run_items(const Task task, Share& items) {
  items.for_each([&](int64_t item) HWY_ATTR { task(item, kernels::SoloTeam{}); });
}

void run_task(VectorTask task, Share& items) {
  std::visit([&](const auto* chosen) HWY_ATTR { run_items(*chosen, items); }, task);
}

[[maybe_unused]] VectorKernels kernel_table() {
  return {hwy::TargetName(HWY_TARGET),
          run_task,
          filter_tile,
          widen_halves,
          search_sketches,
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
