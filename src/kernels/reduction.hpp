// Totals whose addends are known by position: sums over axes, and over rows sorted by key.
//
// The results form lines of columns, and each result's addends form runs. Work is dealt out in
// stretches of addends. A stretch that is the whole of its results rounds them at once; the others
// merge in split totals, which a last pass rounds.
#pragma once

#include "kernels/addends.hpp"
#include "kernels/expansion.hpp"
#include "kernels/results.hpp"

namespace warptally::kernels {

// Rows sorted by key. Group g has rows order[starts[g]] to order[starts[g + 1] - 1].
struct Grouping {
  const uint32_t* order = nullptr;
  const uint32_t* starts = nullptr;  // null if there are no groups
  int64_t num_groups = 0;
  int64_t result_stride = 0;

  // Requires position < starts[num_groups].
  [[nodiscard]] HOST_DEVICE int64_t group_at(int64_t position) const {
    int64_t low = 0;
    for (int64_t high = num_groups; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      (starts[middle] <= position ? low : high) = middle;
    }
    return low;
  }
};

// Addends `begin` to `end - 1` of each column in one line.
struct Stretch {
  static constexpr int64_t kWhole = -1;
  static constexpr int64_t kNothing = -2;

  Offsets line;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t split = kNothing;  // which line of split totals it adds to
};

// A stretch's sums in registers. Without weights, `weight` counts the NaNs left out, downwards.
struct FastSums {
  Expansion parts[2];
  Expansion weight;

  [[nodiscard]] HOST_DEVICE bool add(const FastSums& other) {
    const bool kept[] = {parts[0].add(other.parts[0]), parts[1].add(other.parts[1]),
                         weight.add(other.weight)};
    return kept[0] && kept[1] && kept[2];
  }
};

// The same for any addends at all.
struct SlowSums {
  ExactSum<2> sum;
  ExactSum<1> weight;

  HOST_DEVICE OUT_OF_LINE void add(const FastSums& fast) {
    for (const Expansion& part : fast.parts) {
      sum.add(part.high);
      sum.add(part.low);
    }
    weight.add(fast.weight.high);
    weight.add(fast.weight.low);
  }
};

// The limbs in which threads merge one result: its specials, its sum, and its weight.
struct SplitLayout {
  static constexpr int kMostLimbs = 250;  // for products of doubles, and their weights

  exact::Window sum;
  exact::Window weight;

  [[nodiscard]] HOST_DEVICE int num_limbs() const { return 1 + sum.num_limbs + weight.num_limbs; }

  HOST_DEVICE void add(int64_t* limbs, const SlowSums& sums) const {
    atomic_set_bits(limbs[0], int64_t{sums.sum.specials | sums.weight.specials << 2});
    for (int i = 0; i < sums.sum.finite.num_limbs(); ++i) {
      add_atomically(limbs + 1, sum.origin, sums.sum.finite.limb(i));
    }
    for (int i = 0; weight.num_limbs > 0 && i < sums.weight.finite.num_limbs(); ++i) {
      add_atomically(limbs + 1 + sum.num_limbs, weight.origin, sums.weight.finite.limb(i));
    }
  }

  HOST_DEVICE void add(int64_t* limbs, const FastSums& sums) const {
    const auto add_to = [](int64_t* total, int origin, const Expansion& expansion) {
      if (expansion.high != 0) add_atomically(total, origin, exact::to_term(expansion.high));
      if (expansion.low != 0) add_atomically(total, origin, exact::to_term(expansion.low));
    };
    for (const Expansion& part : sums.parts) add_to(limbs + 1, sum.origin, part);
    if (weight.num_limbs > 0) add_to(limbs + 1 + sum.num_limbs, weight.origin, sums.weight);
  }

  // `sums` is scratch. A GPU sets stack aside for every thread that could run, so callers lend
  // theirs.
  HOST_DEVICE OUT_OF_LINE void store(const int64_t* limbs, const Results& results, int64_t index,
                                     SlowSums& sums) const {
    const exact::Total totals[] = {exact::Total{limbs + 1, sum}.trimmed(),
                                   exact::Total{limbs + 1 + sum.num_limbs, weight}.trimmed()};
    Estimate estimates[2];
    if (limbs[0] == 0 && results.are_rounded() && estimates[0].add(totals[0]) &&
        estimates[1].add(totals[1]) && results.try_store(index, estimates[0], estimates[1])) {
      return;
    }
    exact::ShortTotal short_sum;
    exact::ShortTotal short_weight;
    if (limbs[0] == 0 && shorten(totals[0], short_sum) && shorten(totals[1], short_weight) &&
        results.try_store(index, short_sum, short_weight)) {
      return;
    }
    sums.sum.clear();
    sums.weight.clear();
    sums.sum.add(totals[0]);
    sums.weight.add(totals[1]);
    sums.sum.note(limbs[0] & kMetNaN);
    sums.weight.note(limbs[0] >> 2);
    results.store(index, sums.sum, sums.weight);
  }
};

struct Reduction {
  Addends addends;
  Results results;
  // Whether neighbouring threads or lanes take neighbouring columns, or else one column's addends.
  bool goes_across = false;
  Axis columns;
  Axes lines;
  Axis run;   // with groups, the rows
  Axes runs;  // with groups, none
  Grouping grouping;
  // No stretch is longer. With groups, stretches of long groups end at its multiples.
  int64_t stretch_length = 0;
  int64_t num_stretches_per_total = 1;  // with groups, for all rows together
  // This many stretches in a row lie among one another's columns, and so are worked on together.
  int64_t num_interleaved = 1;
  SplitLayout layout;
  int64_t* split_totals = nullptr;

  [[nodiscard]] HOST_DEVICE bool has_groups() const { return grouping.starts != nullptr; }
  [[nodiscard]] HOST_DEVICE bool sums_weights() const {
    return addends.is_weighted && results.are_means;
  }

  // Each short group is one stretch. A slice of the sorted rows meets at most two long groups.
  [[nodiscard]] HOST_DEVICE int64_t num_stretches_per_line() const {
    return has_groups() ? grouping.num_groups + 2 * num_stretches_per_total
                        : num_stretches_per_total;
  }
  [[nodiscard]] HOST_DEVICE int64_t num_stretches() const {
    return lines.size() * num_stretches_per_line();
  }

  [[nodiscard]] int64_t typical_length() const {
    return run.length * runs.size() / num_stretches_per_line();
  }

  // An item of work is a stretch in one of several blocks of columns.
  struct Place {
    int64_t stretch;
    int64_t block;
  };
  [[nodiscard]] HOST_DEVICE Place place_of(int64_t item, int64_t num_blocks) const {
    const int64_t turn = num_interleaved == 1 ? item : item / num_interleaved;
    const int64_t set = num_blocks == 1 ? turn : turn / num_blocks;
    return {set * num_interleaved + (item - turn * num_interleaved), turn - set * num_blocks};
  }

  // A long group takes the split line of the slice in which it starts.
  [[nodiscard]] HOST_DEVICE int64_t num_splits_per_line() const {
    if (num_stretches_per_total <= 1) return 0;
    return has_groups() ? num_stretches_per_total : 1;
  }
  [[nodiscard]] HOST_DEVICE int64_t num_split_totals() const {
    return lines.size() * num_splits_per_line() * columns.length;
  }

  [[nodiscard]] HOST_DEVICE Stretch stretch(int64_t index) const {
    const int64_t line = lines.count == 0 ? 0 : index / num_stretches_per_line();
    index -= line * num_stretches_per_line();
    if (!has_groups()) {
      const int64_t begin = index * stretch_length;
      return {lines.offsets(line), begin, lesser(begin + stretch_length, run.length * runs.size()),
              num_stretches_per_total > 1 ? line : Stretch::kWhole};
    }
    // The long stretches come first, so that none is left for last.
    if (index < 2 * num_stretches_per_total) {
      const bool at_end = index < num_stretches_per_total;
      return part_of_long_group(line, at_end ? index : index - num_stretches_per_total, at_end);
    }
    const Stretch group = whole_group(line, index - 2 * num_stretches_per_total);
    return group.end - group.begin > stretch_length ? Stretch{} : group;
  }

  // The long group that reaches the end of a slice, or else a different one that covers its start.
  [[nodiscard]] HOST_DEVICE Stretch part_of_long_group(int64_t line, int64_t slice,
                                                       bool at_end) const {
    const int64_t first = slice * stretch_length;
    const int64_t end =
        lesser<int64_t>(first + stretch_length, grouping.starts[grouping.num_groups]);
    if (first >= end) return {};
    const Stretch group = whole_group(line, grouping.group_at(at_end ? end - 1 : first));
    if (group.end - group.begin <= stretch_length || (!at_end && group.end >= end)) return {};
    return {group.line, greater(group.begin, first), lesser(group.end, end),
            line * num_stretches_per_total + group.begin / stretch_length};
  }

  // Calls visit(offsets of the first, count) for each run's share of the stretch. With groups, the
  // offsets are the line's, and `first` indexes grouping.order.
  CALLS_EITHER_SIDE
  template <class Visit>
  HOST_DEVICE void for_each_run(const Stretch& stretch, int64_t column, Visit visit) const {
    const Offsets start = stretch.line + columns.strides * column;
    int64_t index = runs.count == 0 || stretch.begin == 0 ? 0 : stretch.begin / run.length;
    for (int64_t position = stretch.begin; position < stretch.end; ++index) {
      const int64_t first = position - index * run.length;
      const int64_t count = lesser(run.length - first, stretch.end - position);
      visit(start + runs.offsets(index), first, count);
      position += count;
    }
  }

  // From the start of a run to its addend at `position`.
  [[nodiscard]] HOST_DEVICE Offsets step_to(int64_t position) const {
    return run.strides * (has_groups() ? grouping.order[position] : position);
  }

  HOST_DEVICE OUT_OF_LINE void add_slowly(SlowSums& sums, Offsets place) const {
    if (addends.skips_nan && std::isnan(addends.part_at(place, 0))) return sums.weight.add(-1.0);
    addends.add_exactly(sums.sum, place);
    if (sums_weights()) Addends::element_at(addends.weights, place.weight).add_to(sums.weight);
  }

  // Whether no further addend can change the outcome.
  [[nodiscard]] HOST_DEVICE bool is_decided(const SlowSums& sums) const {
    return sums.sum.specials == kMetNaN && !sums_weights();
  }

  // For a column whose registers lost something.
  HOST_DEVICE OUT_OF_LINE void redo_slowly(Stretch stretch, int64_t column) const {
    SlowSums sums;
    for_each_run(stretch, column, [&](const Offsets& start, int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count && !is_decided(sums); ++i) {
        add_slowly(sums, start + step_to(i));
      }
    });
    deliver(stretch, column, sums);
  }

  [[nodiscard]] HOST_DEVICE int64_t result_index(const Stretch& stretch, int64_t column) const {
    return stretch.line.result + column * columns.strides.result;
  }
  [[nodiscard]] HOST_DEVICE int64_t* split_total(const Stretch& stretch, int64_t column) const {
    return split_totals + (stretch.split * columns.length + column) * layout.num_limbs();
  }
  // What deliver() adds to the weight.
  [[nodiscard]] HOST_DEVICE double count_of(const Stretch& stretch) const {
    return results.are_means && !addends.is_weighted
               ? static_cast<double>(stretch.end - stretch.begin)
               : 0;
  }

  // Takes the sums of one column over the whole stretch.
  HOST_DEVICE OUT_OF_LINE void deliver(const Stretch& stretch, int64_t column,
                                       SlowSums& sums) const {
    sums.weight.add(count_of(stretch));
    if (stretch.split != Stretch::kWhole) return layout.add(split_total(stretch, column), sums);
    results.store(result_index(stretch, column), sums.sum, sums.weight);
  }

  HOST_DEVICE void deliver(const Stretch& stretch, int64_t column, FastSums sums) const {
    sums.weight.high += count_of(stretch);  // both are small whole numbers, or it adds zero
    if (stretch.split != Stretch::kWhole) return layout.add(split_total(stretch, column), sums);
    const int64_t index = result_index(stretch, column);
    // Usually the processor's own arithmetic can do the one rounding.
    if (addends.num_parts == 1 && results.are_rounded()) {
      const auto [high, low] = sums.parts[0];
      if (!results.are_means) {
        if (low == 0 || results.type == ElementType::float64)
          return results.store(index, high + low);
      } else if (low == 0 && sums.weight.low == 0 && results.type == ElementType::float32 &&
                 Nearest::to_quotient(high, sums.weight.high)
                     .narrow(static_cast<float*>(results.data)[index])) {
        return;
      }
    }
    round(index, sums);
  }

 private:
  [[nodiscard]] HOST_DEVICE Stretch whole_group(int64_t line, int64_t group) const {
    return {lines.offsets(line) + Offsets{0, 0, group * grouping.result_stride},
            grouping.starts[group], grouping.starts[group + 1], Stretch::kWhole};
  }

  HOST_DEVICE OUT_OF_LINE void round(int64_t index, FastSums sums) const {
    Estimate estimate{sums.parts[0].high, sums.parts[0].low};
    if (addends.num_parts == 2) estimate.add(sums.parts[1]);
    if (results.try_store(index, estimate, {sums.weight.high, sums.weight.low})) return;
    const auto try_add_both = [](exact::ShortTotal& total, const Expansion& expansion) {
      return try_add(total, expansion.high) && try_add(total, expansion.low);
    };
    exact::ShortTotal sum;
    exact::ShortTotal weight;
    if (try_add_both(sum, sums.parts[0]) && try_add_both(sum, sums.parts[1]) &&
        try_add_both(weight, sums.weight) && results.try_store(index, sum, weight)) {
      return;
    }
    SlowSums slow;
    slow.add(sums);
    results.store(index, slow.sum, slow.weight);
  }
};

struct FinishSplitTotals {
  Reduction reduction;

  [[nodiscard]] int64_t size() const { return reduction.num_split_totals(); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 100; }

  HOST_DEVICE void operator()(int64_t item) const {
    const int64_t split = item / reduction.columns.length;
    const int64_t column = item % reduction.columns.length;
    const int64_t splits_per_line = greater<int64_t>(reduction.num_splits_per_line(), 1);
    const int64_t line = split / splits_per_line;
    const Stretch stretch = reduction.has_groups()
                                ? reduction.part_of_long_group(line, split % splits_per_line, true)
                                : reduction.stretch(line * reduction.num_stretches_per_line());
    if (stretch.split != split) return;
    SlowSums scratch;
    reduction.layout.store(reduction.split_total(stretch, column), reduction.results,
                           reduction.result_index(stretch, column), scratch);
  }
};

}  // namespace warptally::kernels
