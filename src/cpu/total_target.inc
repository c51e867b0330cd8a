// The kernels of totals for one instruction set. Highway includes it once for each.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warptally::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "cpu/sheets.inc"
// These build on that one.
#include "cpu/bins.inc"
#include "cpu/cells.inc"
#include "cpu/lanes.inc"
#include "cpu/short_sums.inc"
#include "cpu/split_sums.inc"

}  // namespace

const TotalKernels* total_table() {
  static constexpr TotalKernels kTable{
      load_doubles,  multiply,       clear_nans,       sum_integers, sum_floats, split_doubles,
      peel_doubles,  split_products, sum_short_rows,   split_rows,   add_rows,   load_totals,
      store_lanes,   store_sums,     store_means,      load_keys,    find_bins,  list_owned,
      find_extremes, cut_for_cells,  cut_for_one_cell, cut_integers};
  return &kTable;
}

}  // namespace warptally::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
