// The exact totals of k-means, and how a row enters and leaves them.
#pragma once

#include <warptally/exact/total.hpp>

#include "kernels/shard.hpp"

namespace warptally::kernels {

// The weight of a row when there are none.
struct One {};

template <int kDigits>
HOST_DEVICE const exact::Term<kDigits>& operator*(const exact::Term<kDigits>& term,
                                                  One /*weight*/) {
  return term;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used at once
}

// A record describes a set of rows: their count, their weight, and one total for each column.
// Without weights, the count serves as the weight.
struct RecordLayout {
  bool is_weighted = false;
  bool has_float32_terms = false;  // which take one digit rather than two
  exact::Window weight_window;
  exact::Window column_window;
  int64_t num_columns = 0;

  [[nodiscard]] HOST_DEVICE int weight_offset() const { return is_weighted ? 1 : 0; }
  [[nodiscard]] HOST_DEVICE int64_t column_offset(int64_t column) const {
    return weight_offset() + weight_window.num_limbs + column * column_window.num_limbs;
  }
  [[nodiscard]] HOST_DEVICE int64_t num_limbs() const { return column_offset(num_columns); }

  // The count and the weight alone.
  [[nodiscard]] RecordLayout head() const {
    RecordLayout without_columns = *this;
    without_columns.num_columns = 0;
    return without_columns;
  }

  [[nodiscard]] HOST_DEVICE exact::Total weight(const int64_t* record) const {
    return {record + weight_offset(), weight_window};
  }
  [[nodiscard]] HOST_DEVICE exact::Total column(const int64_t* record, int64_t column) const {
    return {record + column_offset(column), column_window};
  }

  // Calls use(weight), with a Term or One.
  template <class Use>
  HOST_DEVICE void with_weight(const Shard& shard, int64_t row, Use use) const {
    return is_weighted ? use(exact::to_term(shard.weight(row))) : use(One{});
  }

  // Calls use(Float{}, weight), with the shortest types that hold the row's values and weight.
  template <class Use>
  HOST_DEVICE void with_factors(const Shard& shard, int64_t row, Use use) const {
    with_weight(shard, row, [&](auto weight) {
      return has_float32_terms ? use(float{}, weight) : use(double{}, weight);
    });
  }

  // For a total with the weights' window. `direction` is 1 to add, and -1 to take out.
  template <class Sink, class Weight>
  HOST_DEVICE void add_weight(Sink& sink, int64_t total, const Weight& weight,
                              int32_t direction) const {
    if constexpr (std::is_same_v<Weight, One>) {
      sink.count(total, direction);
    } else {
      sink.add(total, cut(direction < 0 ? -weight : weight, weight_window.origin));
    }
  }

  template <class Sink, class Weight>
  HOST_DEVICE void count_row(Sink& sink, int64_t record, const Weight& weight,
                             int32_t direction) const {
    if constexpr (!std::is_same_v<Weight, One>) sink.count(record, direction);
    add_weight(sink, record + (std::is_same_v<Weight, One> ? 0 : 1), weight, direction);
  }
};

// First the count and weight of the rows that moved in this step, then a record for each cluster,
// whose columns total weight * x. Bits and codes have no columns, and SymbolTotals follow.
struct ClusterTotals {
  RecordLayout layout;
  Limbs limbs;

  [[nodiscard]] HOST_DEVICE int64_t offset(int64_t cluster) const {
    return layout.column_offset(0) + cluster * layout.num_limbs();
  }

  [[nodiscard]] HOST_DEVICE bool has_weight(int64_t cluster) const {
    return !layout.weight(limbs.data + offset(cluster)).is_zero();
  }

  // Totals can be subtracted exactly, so a step touches only the rows whose label changed.
  template <int kColumns = kAnyColumns, class Sink, class Team = SoloTeam>
  HOST_DEVICE void move_row(Sink& sink, const Shard& shard, int64_t row, int32_t from, int32_t to,
                            Team team = {}) const {
    const auto point = preload<kColumns>({&shard.x, row});
    const bool leaves = from != kNoLabel;
    const int64_t source = offset(from);
    const int64_t target = offset(to);
    layout.with_factors(shard, row, [&]<class Float>(Float, auto weight) {
      if (team.rank() == 0) {
        layout.count_row(sink, 0, weight, 1);
        layout.count_row(sink, target, weight, 1);
        if (leaves) layout.count_row(sink, source, weight, -1);
      }
      if (layout.num_columns == 0) return;
      for (int64_t column = team.rank(); column < point.size(); column += Team::kSize) {
        const auto value = exact::to_term(static_cast<Float>(point[column]));
        const auto pieces = cut(value * weight, layout.column_window.origin);
        sink.add(target + layout.column_offset(column), pieces);
        if (leaves) sink.add(source + layout.column_offset(column), -pieces);
      }
    });
  }
};

// One record of all the rows, whose columns total weight * x^2. Inertia follows from it.
struct AddSquares {
  Shard shard;
  RecordLayout layout;
  Limbs limbs;

  [[nodiscard]] int64_t size() const { return shard.x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 1 + 5 * layout.num_columns; }

  template <class Sink>
  HOST_DEVICE void operator()(int64_t row, Sink& sink) const {
    layout.with_factors(shard, row, [&]<class Float>(Float, auto weight) {
      layout.count_row(sink, 0, weight, 1);
      for (int64_t column = 0; column < layout.num_columns; ++column) {
        const auto value = exact::to_term(static_cast<Float>(shard.x.at(row, column)));
        sink.add(layout.column_offset(column),
                 cut(value * value * weight, layout.column_window.origin));
      }
    });
  }
};

}  // namespace warptally::kernels
