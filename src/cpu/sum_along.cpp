#include <functional>
#include <optional>

#include "cpu/reduce.hpp"
#include "cpu/run_sum.hpp"

namespace warptally::cpu {
namespace {

using kernels::Addends;
using kernels::Expansion;
using kernels::Offsets;

// One thread's sums of the addends and, for a weighted mean, of their weights.
class StretchSums {
 public:
  explicit StretchSums(const kernels::Reduction& reduction)
      : reduction_(reduction),
        sum_(reduction.addends, reduction.run.strides, slow_.sum),
        weight_(Addends::of(reduction.addends.weights, nullptr), {reduction.run.strides.weight},
                slow_.weight) {}

  void total(const kernels::Stretch& stretch, int64_t column) {
    sum_.clear();
    // Often every result has the same weights.
    const int64_t first_weight = stretch.line.weight + column * reduction_.columns.strides.weight;
    const std::pair weights(first_weight, stretch.begin);
    const bool has_weights = reduction_.sums_weights();
    const bool adds_weights = has_weights && std::exchange(weights_summed_, weights) != weights;
    if (adds_weights) weight_.clear();
    if (!has_weights) slow_.weight.clear();
    reduction_.for_each_run(
        stretch, column, [&](const Offsets& start, int64_t first, int64_t count) {
          for (int64_t done = 0; done < count && !reduction_.is_decided(slow_);
               done += kSheetSize) {
            const auto length = static_cast<int>(std::min<int64_t>(count - done, kSheetSize));
            const Offsets place = start + reduction_.step_to(first + done);
            sum_.add(place, length);
            if (adds_weights) weight_.add({place.weight}, length);
          }
        });

    kernels::FastSums sums{{sum_.parts[0], sum_.parts[1]},
                           {static_cast<double>(-sum_.num_skipped)}};
    if (has_weights) {
      sums.weight = weight_.parts[0];
      if (weight_.parts[1] != Expansion{}) weight_.spill(weight_.parts[1]);
    }
    if (!sum_.has_spilled && !weight_.has_spilled) return reduction_.deliver(stretch, column, sums);
    weights_summed_.reset();  // since this changes the slow sum of them
    slow_.add(sums);
    reduction_.deliver(stretch, column, slow_);
  }

 private:
  const kernels::Reduction& reduction_;
  kernels::SlowSums slow_;
  RunSum<2> sum_;
  RunSum<1> weight_;  // in an optional, GCC would clear all this object's sheets
  std::optional<std::pair<int64_t, int64_t>>
      weights_summed_;  // their offset, and the stretch's start
};

// One thread's totals of many short runs at once, which share one proof and are rounded in vectors.
class ShortRuns {
 public:
  explicit ShortRuns(const kernels::Reduction& reduction)
      : reduction_(reduction),
        weights_(Addends::of(reduction.addends.weights, nullptr)),
        dense_(reduction.addends, reduction.run.strides),
        dense_weights_(weights_, {reduction.run.strides.weight}) {}

  // More would seldom be close enough in size for one proof.
  static int64_t most_at_once(const kernels::Reduction& reduction) {
    constexpr int64_t kMostAddends = 4096;
    const int64_t length = reduction.run.length;
    const bool are_short = length > 0 && length <= kSheetSize && reduction.runs.count == 0 &&
                           reduction.num_stretches_per_total == 1;
    if (!are_short || !DenseRuns::are_dense(reduction.addends, reduction.run.strides)) return 1;
    return std::min(kMostAddends / length, kMost);
  }

  // Returns false, having delivered nothing, if each run needs a proof of its own.
  bool try_total(const kernels::Stretch& stretch, int64_t first_column, int count) {
    const kernels::Axis& columns = reduction_.columns;
    const Offsets first = stretch.line + columns.strides * first_column;
    const auto length = static_cast<int>(reduction_.run.length);
    if (!dense_.try_sum(first, length, {count, columns.strides}, sums_, errors_)) return false;
    const bool has_weights = reduction_.sums_weights();
    const bool have_one_weight = !has_weights || columns.strides.weight == 0;
    if (has_weights &&
        !dense_weights_.try_sum({first.weight}, length,
                                {have_one_weight ? 1 : count, {columns.strides.weight}},
                                weight_sums_, nullptr)) {
      return false;
    }
    const auto weight_of = [&](int run) {
      return has_weights ? weight_sums_[have_one_weight ? 0 : run] : Expansion{};
    };
    const bool stores_together =
        reduction_.results.are_rounded() && columns.strides.result == 1 && !dense_.has_errors();
    if (stores_together) {
      for (int i = 0; i < count; ++i)
        totals_.set(i, {sums_[i].high, sums_[i].low}, {weight_of(i).high, weight_of(i).low});
      if (total_kernels().store_lanes(reduction_.results, first.result, totals_,
                                      reduction_.count_of(stretch), count)) {
        return true;
      }
    }
    for (int i = 0; i < count; ++i) {
      if (stores_together && !totals_.is_undecided[i]) continue;
      reduction_.deliver(stretch, first_column + i,
                         kernels::FastSums{{sums_[i], errors_[i]}, weight_of(i)});
    }
    return true;
  }

 private:
  static constexpr int64_t kMost = 128;

  const kernels::Reduction& reduction_;
  const Addends weights_;
  DenseRuns dense_;
  DenseRuns dense_weights_;
  Expansion sums_[kMost];
  Expansion errors_[kMost];
  Expansion weight_sums_[kMost];
  LaneTotals totals_;
};

}  // namespace

void sum_along(const kernels::Reduction& reduction, Workers& workers) {
  const int64_t num_columns = reduction.columns.length;
  const int64_t width = std::min(num_columns, ShortRuns::most_at_once(reduction));
  const int64_t num_blocks = kernels::ceil_div(num_columns, width);
  workers.share(reduction.num_stretches() * num_blocks,
                40 + width * (2 + reduction.typical_length() / 6), [&](Share& items) {
                  StretchSums sums(reduction);
                  const auto total_all = [&](auto try_together) {
                    items.for_each([&](int64_t item) {
                      const auto [index, block] = reduction.place_of(item, num_blocks);
                      const kernels::Stretch stretch = reduction.stretch(index);
                      const int64_t first = block * width;
                      const auto count = static_cast<int>(std::min(width, num_columns - first));
                      if (try_together(stretch, first, count)) return;
                      for (int i = 0; i < count; ++i) sums.total(stretch, first + i);
                    });
                  };
                  if (width == 1) return total_all([](const auto&...) { return false; });
                  ShortRuns short_runs(reduction);
                  total_all(std::bind_front(&ShortRuns::try_total, &short_runs));
                });
}

}  // namespace warptally::cpu
