// Euclidean inertia. Over a cluster, the sum of w (x - c)^2 is that of w x^2, less 2 c sum(w x),
// plus c^2 sum(w). In exact arithmetic nothing cancels, so it needs no pass over the rows.
#pragma once

#include "kernels/cluster_totals.hpp"
#include "kernels/filter.hpp"

namespace warptally::kernels {

// One item for each coordinate of each centre.
struct AddInertia {
  // From the least product of three float64 values to the greatest limb of a total of them.
  static constexpr exact::Window kWindow{-3 * 1074,
                                         (3 * (1074 + 1024) + 64) / exact::kDigitBits + 9};

  ClusterTotals totals;
  Centers centers;
  RecordLayout square_layout;
  const int64_t* squares;
  Limbs limbs;

  [[nodiscard]] int64_t size() const { return centers.count * centers.num_columns; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 40; }

  template <class Sink>
  HOST_DEVICE void operator()(int64_t item, Sink& sink) const {
    const int64_t cluster = item / centers.num_columns;
    const int64_t column = item % centers.num_columns;
    const auto add_product = [&](const exact::Total& total, const auto& factor) {
      for (int i = 0; i < total.num_limbs(); ++i) {
        if (total.limbs[i] != 0) sink.add(0, cut(total.limb(i) * factor, kWindow.origin));
      }
    };
    if (cluster == 0) add_product(square_layout.column(squares, column), One{});
    const int64_t* record = totals.limbs.data + totals.offset(cluster);
    const exact::Term<2> center = exact::to_term(centers.values[item]);
    add_product(totals.layout.column(record, column), -twice(center));
    add_product(totals.layout.weight(record), center * center);
  }
};

}  // namespace warptally::kernels
