// A Lloyd step on bits or codes. Distances are small integers, so nothing is ever in doubt.
#pragma once

#include "kernels/members.hpp"
#include "kernels/symbol_totals.hpp"
#include "kernels/update.hpp"

namespace warptally::kernels {

// A back end finds each row's nearest centre, and then moves the symbols of the rows for which that
// is not their label. CommitLabels does the rest.
struct SymbolStep {
  Shard shard;
  Centers centers;
  Centers previous;  // if it has any, those that the labelled rows were labelled for
  int32_t* nearest;  // for each of the shard's rows
  ClusterTotals totals;
  Gate gate;

  [[nodiscard]] HOST_DEVICE int64_t num_groups() const {
    return centers.num_columns / centers.coding.num_planes;
  }
};

// For a GPU whose tensor cores cannot take the rows.
struct FindNearestSymbols {
  SymbolStep step;

  [[nodiscard]] int64_t size() const { return step.shard.x.num_rows; }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return step.centers.count * step.centers.num_columns;
  }

  HOST_DEVICE void operator()(int64_t row) const {
    if (step.gate.is_closed()) return;
    step.nearest[row] =
        step.centers.coding.num_planes == 1 ? search<true>(row) : search<false>(row);
  }

 private:
  // Each word of the row is loaded once for several centres.
  template <bool kHasOnePlane>
  [[nodiscard]] HOST_DEVICE int32_t search(int64_t row) const {
    constexpr int kAtOnce = 8;
    static_assert(kCenterPadding % kAtOnce == 0);
    const Centers& centers = step.centers;
    const int num_planes = kHasOnePlane ? 1 : centers.coding.num_planes;
    const uint32_t* words = step.shard.words(row);
    int32_t best = 0;
    int32_t least = INT32_MAX;
    for (int64_t first = 0; first < centers.count; first += kAtOnce) {
      int32_t distances[kAtOnce] = {};
      for (int word = 0; word < centers.num_columns;) {
        uint32_t differing[kAtOnce] = {};
        for (int plane = 0; plane < num_planes; ++plane, ++word) {
          UNROLL
          for (int i = 0; i < kAtOnce; ++i)
            differing[i] |= words[word] ^ centers.words(first + i)[word];
        }
        UNROLL
        for (int i = 0; i < kAtOnce; ++i) distances[i] += std::popcount(differing[i]);
      }
      UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (distances[i] >= least || first + i >= centers.count) continue;
        least = distances[i];
        best = static_cast<int32_t>(first + i);
      }
    }
    return best;
  }
};

// Moves the rows between the clusters' records, and gives them their new labels.
struct CommitLabels {
  SymbolStep step;
  Limbs limbs;  // just the records

  [[nodiscard]] int64_t size() const { return step.shard.x.num_rows; }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 2; }

  template <class Sink>
  HOST_DEVICE void operator()(int64_t row, Sink& sink) const {
    if (step.gate.is_closed()) return;
    int32_t& label = step.shard.labels[row];
    if (label == step.nearest[row]) return;
    step.totals.move_row(sink, step.shard, row, label, step.nearest[row]);
    label = step.nearest[row];
  }
};

// Gives each position its heaviest symbol, the lowest on a tie. One item for each group of each
// centre, and a last one for the stop test.
struct UpdateModes {
  ClusterTotals totals;
  Centers current;
  Centers next;
  StopTest stop_test;

  [[nodiscard]] HOST_DEVICE int64_t size() const {
    return current.count * (current.num_columns / current.coding.num_planes) + 1;
  }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return totals.layout.weight_window.num_limbs * current.coding.num_codes * kGroupSymbols;
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    if (stop_test.gate.is_closed()) return;
    if (item == size() - 1) {
      if (team.rank() == 0) stop_test.report_moves(totals);
      return;
    }
    const int num_planes = current.coding.num_planes;
    const int64_t cluster = item % current.count;
    const int64_t group = item / current.count;
    const exact::Total weight = totals.layout.weight(totals.limbs.data + totals.offset(cluster));
    const bool is_empty = weight.is_zero();
    if (is_empty && group == 0 && team.rank() == 0) stop_test.report_empty_cluster();

    const SymbolTotals symbols(totals, current);
    const int64_t* cell = totals.limbs.data + symbols.cell(group, cluster);
    int modes[kGroupSymbols / Team::kSize];
    for (int position = team.rank(); int& mode : modes) {
      mode = weight.num_limbs() == 1 ? mode_at<1>(symbols, cell, weight, position)
                                     : mode_at<0>(symbols, cell, weight, position);
      position += Team::kSize;
    }
    for (int plane = 0; plane < num_planes; ++plane) {
      uint32_t word = 0;
      for (int i = 0; i < kGroupSymbols / Team::kSize; ++i)
        word |= team.ballot((modes[i] >> plane & 1) != 0) << (i * Team::kSize);
      const int64_t column = group * num_planes + plane;
      if (team.rank() == 0)
        next.set_word(cluster, column, is_empty ? current.words(cluster)[column] : word);
    }
  }

 private:
  // For any number of limbs if kLimbs is zero.
  template <int kLimbs>
  [[nodiscard]] HOST_DEVICE int mode_at(const SymbolTotals& symbols, const int64_t* cell,
                                        const exact::Total& weight, int position) const {
    const int num_limbs = kLimbs != 0 ? kLimbs : weight.num_limbs();
    const int num_codes = current.coding.num_codes;
    const auto total_of = [&](int symbol) { return cell + symbols.within_cell(symbol, position); };
    // Whether a total is above the one with limbs other(i).
    const auto outweighs = [&](const int64_t* limbs, auto other) {
      if (kLimbs == 1) return limbs[0] > other(0);
      __int128_t excess = -1;
      for (int i = 0; i < num_limbs; ++i)
        excess = (i == 0 ? excess : excess >> exact::kDigitBits) + limbs[i] - other(i);
      return excess >= 0;
    };
    int best = 1;
    for (int symbol = 2; symbol < num_codes; ++symbol) {
      best = outweighs(total_of(symbol), [&](int i) { return total_of(best)[i]; }) ? symbol : best;
    }
    const auto left_for_zero = [&](int i) {
      int64_t left = weight.limbs[i];
      for (int symbol = 1; symbol < num_codes; ++symbol) left -= total_of(symbol)[i];
      return left;
    };
    return outweighs(total_of(best), left_for_zero) ? best : 0;
  }
};

// Totals weight * distance over the rows: their inertia.
struct AddDistances : LabelledRows {
  int origin;
  Limbs limbs;

  template <class Sink>
  HOST_DEVICE void operator()(int64_t row, Sink& sink) const {
    const auto distance = exact::make_term<2>(symbol_distance(row), 0, false);
    sink.add(0, cut(distance * exact::to_term(shard.weight(row)), origin));
  }
};

}  // namespace warptally::kernels
