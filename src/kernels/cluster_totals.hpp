// The exact totals of k-means, and how a row enters and leaves them.
#pragma once

#include <warptally/exact/total.hpp>

#include "kernels/shard.hpp"

namespace warptally::kernels {

template <class Sink, int kDigits>
HOST_DEVICE inline void add_term(Sink& sink, int64_t first_limb, const exact::Window& window,
                                 const exact::Term<kDigits>& term) {
  for_each_piece(term, window.origin,
                 [&](int limb, int32_t piece) { sink.add(first_limb + limb, piece); });
}

// A record describes a set of rows: their count, their weight, and one total for each column.
// Without weights, the count serves as the weight.
struct RecordLayout {
  bool is_weighted = false;
  exact::Window weight_window;
  exact::Window column_window;
  int64_t num_columns = 0;

  [[nodiscard]] HOST_DEVICE int weight_offset() const { return is_weighted ? 1 : 0; }
  [[nodiscard]] HOST_DEVICE int64_t column_offset(int64_t column) const {
    return weight_offset() + weight_window.num_limbs + column * column_window.num_limbs;
  }
  [[nodiscard]] HOST_DEVICE int64_t num_limbs() const { return column_offset(num_columns); }

  [[nodiscard]] HOST_DEVICE exact::Total weight(const int64_t* record) const {
    return {record + weight_offset(), weight_window};
  }
  [[nodiscard]] HOST_DEVICE exact::Total column(const int64_t* record, int64_t column) const {
    return {record + column_offset(column), column_window};
  }

  // `direction` is 1 to add the row, and -1 to take it out.
  template <class Sink>
  HOST_DEVICE void count_row(Sink& sink, int64_t record, const exact::Term<2>& weight,
                             int32_t direction) const {
    sink.add(record, direction);
    if (is_weighted) {
      add_term(sink, record + weight_offset(), weight_window, direction < 0 ? -weight : weight);
    }
  }
};

// First the count and weight of the rows that moved in this step, then a record for each cluster,
// whose columns total weight * x.
struct ClusterTotals {
  RecordLayout layout;
  Limbs limbs;

  [[nodiscard]] HOST_DEVICE int64_t offset(int64_t cluster) const {
    return layout.column_offset(0) + cluster * layout.num_limbs();
  }

  // Totals can be subtracted exactly, so a step touches only the rows whose label changed.
  template <class Sink>
  HOST_DEVICE void move_row(Sink& sink, const Shard& shard, int64_t row, int32_t from,
                            int32_t to) const {
    const exact::Term<2> weight = exact::to_term(shard.weight(row));
    const bool leaves = from != kNoLabel;
    const int64_t source = offset(from);
    const int64_t target = offset(to);
    layout.count_row(sink, 0, weight, 1);
    layout.count_row(sink, target, weight, 1);
    if (leaves) layout.count_row(sink, source, weight, -1);
    for (int64_t column = 0; column < layout.num_columns; ++column) {
      const int64_t first_limb = layout.column_offset(column);
      const auto transfer = [&](int limb, int32_t piece) {
        sink.add(target + first_limb + limb, piece);
        if (leaves) sink.add(source + first_limb + limb, -piece);
      };
      const exact::Term<2> value = exact::to_term(shard.x.at(row, column));
      if (layout.is_weighted) {
        for_each_piece(value * weight, layout.column_window.origin, transfer);
      } else {
        for_each_piece(value, layout.column_window.origin, transfer);
      }
    }
  }
};

// One record of all the rows, whose columns total weight * x^2. Inertia follows from it.
struct AddSquares {
  Shard shard;
  RecordLayout layout;
  Limbs limbs;

  [[nodiscard]] int64_t size() const { return shard.x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 5 * layout.num_columns; }

  template <class Sink>
  HOST_DEVICE void operator()(int64_t row, Sink& sink) const {
    const exact::Term<2> weight = exact::to_term(shard.weight(row));
    layout.count_row(sink, 0, weight, 1);
    for (int64_t column = 0; column < layout.num_columns; ++column) {
      const exact::Term<2> value = exact::to_term(shard.x.at(row, column));
      if (layout.is_weighted) {
        add_term(sink, layout.column_offset(column), layout.column_window, value * value * weight);
      } else {
        add_term(sink, layout.column_offset(column), layout.column_window, value * value);
      }
    }
  }
};

}  // namespace warptally::kernels
