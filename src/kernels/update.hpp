// From merged totals to the next centres, and to the stop test.
#pragma once

#include <warptally/exact/division.hpp>

#include "kernels/atomics.hpp"
#include "kernels/cluster_totals.hpp"
#include "kernels/filter.hpp"
#include "kernels/progress.hpp"

namespace warptally::kernels {

// Fills in a step's report, as a part of its update.
struct StopTest {
  exact::Total total_weight;
  double tolerance;
  Gate gate;
  StepReport* report;

  HOST_DEVICE void report_empty_cluster() const { atomic_add(report->num_empty_clusters, 1U); }

  HOST_DEVICE void report_moves(const ClusterTotals& totals) const {
    int64_t* moved = totals.limbs.data;
    const exact::Total moved_weight = totals.layout.weight(moved);
    exact::Accumulator<2> excess;
    excess.add(moved_weight);
    excess.add_product(total_weight, exact::to_term(-tolerance));
    report->moved = moved[0];
    report->moved_no_weight = moved_weight.is_zero();
    report->within_tolerance = excess.sign() <= 0;
    report->has_run = true;
    for (int64_t i = 0; i < totals.offset(0); ++i) moved[i] = 0;
  }
};

// One item for each coordinate of each centre, and a last one for the report. `current` keeps its
// values, since they are the result if the run stops here.
struct UpdateCenters {
  ClusterTotals totals;
  Centers current;
  Centers next;
  Frame frame;
  StopTest stop_test;

  // The report gets a warp to itself, rather than holding up a centre's.
  [[nodiscard]] HOST_DEVICE int64_t size() const { return 32 * ceil_div(num_values(), 32) + 1; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 20; }

  HOST_DEVICE void operator()(int64_t item) const {
    if (stop_test.gate.is_closed()) return;
    if (item == size() - 1) stop_test.report_moves(totals);
    if (item < num_values()) update(item / current.num_columns, item % current.num_columns);
  }

 private:
  [[nodiscard]] HOST_DEVICE int64_t num_values() const {
    return current.count * current.num_columns;
  }

  // Most float32 means are settled by an estimate. Its at most 12 limbs take two roundings each,
  // and the rest three, so it is off by under 2^-48 of the sum of their magnitudes.
  HOST_DEVICE bool try_mean(const int64_t* record, int64_t column, double& mean) const {
    if (!totals.layout.has_float32_terms || totals.layout.is_weighted) return false;
    const exact::Total total = totals.layout.column(record, column);
    double sum = 0;
    double size = 0;
    for (int i = total.num_limbs(); i-- > 0;) {
      constexpr double kDigitBase = 1 << exact::kDigitBits;
      sum = sum * kDigitBase + static_cast<double>(total.limbs[i]);
      size = size * kDigitBase + fabs(static_cast<double>(total.limbs[i]));
    }
    const double unit = power_of_two(total.window.origin);
    const double factor = unit / static_cast<double>(record[0]);
    const auto below = static_cast<float>((sum - size * 0x1p-47) * factor);
    const auto above = static_cast<float>((sum + size * 0x1p-47) * factor);
    mean = below;
    return bit_cast<uint32_t>(below) == bit_cast<uint32_t>(above);
  }

  HOST_DEVICE void update(int64_t cluster, int64_t column) const {
    const int64_t* record = totals.limbs.data + totals.offset(cluster);
    const exact::Total weight = totals.layout.weight(record);
    double value = current[cluster][column];
    if (weight.is_zero()) {
      if (column == 0) stop_test.report_empty_cluster();
    } else if (!try_mean(record, column, value)) {
      const exact::Unrounded mean = divide(totals.layout.column(record, column), weight);
      value = totals.layout.has_float32_terms ? exact::round_to<float>(mean)
                                              : exact::round_to<double>(mean);
    }
    next.set(cluster, column, value, frame);
  }
};

}  // namespace warptally::kernels
