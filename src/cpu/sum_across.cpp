#include <array>

#include "cpu/reduce.hpp"
#include "cpu/split.hpp"

namespace warptally::cpu {
namespace {

using kernels::Offsets;
using kernels::Reduction;
using kernels::Stretch;

// One thread's sums of some neighbouring columns.
class Lanes {
 public:
  explicit Lanes(const Reduction& reduction)
      : reduction_(reduction),
        addends_(reduction.addends),
        has_dense_rows_(!addends_.is_weighted && !addends_.skips_nan &&
                        is_dense(addends_.values, reduction.columns.strides.value)),
        has_weighted_rows_(addends_.is_weighted && reduction.columns.strides.weight == 0 &&
                           kernels::is_float(addends_.values.type) &&
                           is_dense(addends_.values, reduction.columns.strides.value)),
        has_errors_(addends_.is_weighted && addends_.num_parts == 2),
        has_weights_(reduction.sums_weights() ||
                     (addends_.skips_nan && reduction.results.are_means)),
        split_(addends_) {}

  void total(const Stretch& stretch, int64_t first_column, int num_lanes) {
    num_lanes_ = num_lanes;
    row_pitch_ = (num_lanes + 15) / 16 * 16;
    // The processor follows only so many long rows by itself.
    rows_at_once_ = num_lanes > kMostFetchedLanes ? kMostLoadedRows : kMostShortRows;
    const kernels::Results& results = reduction_.results;
    const int64_t first_result = reduction_.result_index(stretch, first_column);
    const bool stores_together = stretch.split == Stretch::kWhole && results.are_rounded() &&
                                 reduction_.columns.strides.result == 1 && !has_errors_;
    const int64_t length = stretch.end - stretch.begin;
    if (length == 0 && results.are_rounded() && reduction_.columns.strides.result == 1) {
      reduction_.deliver(stretch, first_column, kernels::FastSums{});
      return kernels::with_element_type(results.type, [&]<class T>(T) {
        T* places = static_cast<T*>(results.data) + first_result;
        std::fill_n(places + 1, num_lanes - 1, *places);
      });
    }
    if (stores_together && has_dense_rows_ && kernels::is_float(results.type) &&
        length <= rows_at_once_ && reduction_.runs.count == 0 &&
        sum_short_rows(stretch.line + reduction_.columns.strides * first_column, stretch.begin,
                       length)) {
      if (!results.are_means) return vectors_.store_sums(results, first_result, sheet_, num_lanes);
      if (vectors_.store_means(results, first_result, sheet_, reduction_.count_of(stretch),
                               num_lanes))
        return;
    }

    clear(totals_.sums);
    if (has_errors_) clear(errors_);
    if (results.are_means) clear(totals_.weights);
    reduction_.for_each_run(stretch, first_column,
                            [&](const Offsets& start, int64_t first, int64_t count) {
                              for (int64_t done = 0; done < count; done += rows_at_once_)
                                add(start, first + done, std::min(count - done, rows_at_once_));
                            });
    if (stores_together && vectors_.store_lanes(results, first_result, totals_,
                                                reduction_.count_of(stretch), num_lanes)) {
      return;
    }
    for (int lane = 0; lane < num_lanes; ++lane) {
      if (!stores_together || totals_.is_undecided[lane])
        deliver(stretch, first_column + lane, lane);
    }
  }

 private:
  static constexpr int64_t kMostShortRows = 64;
  static constexpr int64_t kMostLoadedRows = 8;
  static constexpr int64_t kLoadedSize = int64_t{2} * kMostLanes;
  static constexpr int64_t kRowsFetchedAhead = 16;
  static constexpr int kMostFetchedLanes = 256;

  void clear(LaneSums& sums) const {
    for (double* lanes : {sums.high, sums.low, sums.lost}) std::fill_n(lanes, row_pitch_, 0);
  }

  void add(const Offsets& start, int64_t first, int64_t num_rows) {
    if (has_dense_rows_ && sum_short_rows(start, first, num_rows))
      return add_loaded(sheet_, 1, true, totals_.sums);
    const bool is_in_place = has_dense_rows_ && addends_.values.type == ElementType::float64;
    // Split sums are two rows, which then take the usual care.
    if ((has_weighted_rows_ || (is_in_place && num_rows >= kMostLoadedRows)) &&
        add_split(start, first, num_rows)) {
      return;
    }
    const int64_t most =
        is_in_place ? kMostLoadedRows : std::min(kMostLoadedRows, kLoadedSize / row_pitch_);
    for (int64_t done = 0; done < num_rows; done += most) {
      const auto count = static_cast<int>(std::min(num_rows - done, most));
      if (is_in_place) {
        vectors_.add_rows(find_rows(start, first + done, count).starts, num_lanes_, false,
                          totals_.sums);
      } else {
        load_and_add(start, first + done, count);
      }
    }
  }

  // Returns false, having added nothing, if the split might not be exact.
  bool add_split(const Offsets& start, int64_t first, int64_t num_rows) {
    if (has_weighted_rows_) find_weights(start, first, num_rows);
    Rows rows = find_rows(start, first, num_rows);
    if (has_weighted_rows_) rows.weights = row_weights_;
    if (!split_.try_products([&](double bias) {
          return vectors_.split_rows(rows, has_errors_, bias, sheet_, row_pitch_);
        })) {
      return false;
    }
    add_loaded(sheet_, 2, false, totals_.sums);
    if (has_errors_) add_loaded(sheet_ + 2 * row_pitch_, 2, false, errors_);
    if (has_weights_) add_row_weights(num_rows);
    return true;
  }

  void find_weights(const Offsets& start, int64_t first, int64_t num_rows) {
    kernels::with_element_type(addends_.weights.type, [&]<class T>(T) {
      for (int64_t row = 0; row < num_rows; ++row) {
        row_weights_[row] = kernels::to_real<double>(
            addends_.weights.load<T>(start.weight + reduction_.step_to(first + row).weight),
            kernels::Portion::whole);
      }
    });
  }

  // To every lane. A NaN sends them all the slow way.
  void add_row_weights(int64_t num_rows) {
    kernels::Expansion sum;
    bool is_exact = true;
    for (int64_t row = 0; row < num_rows; ++row) is_exact &= sum.add(row_weights_[row]);
    std::fill_n(sheet_, row_pitch_, is_exact ? sum.high : kernels::kNotANumber);
    std::fill_n(sheet_ + row_pitch_, row_pitch_, sum.low);
    add_loaded(sheet_, sum.low == 0 ? 1 : 2, false, totals_.weights);
  }

  void load_and_add(const Offsets& start, int64_t first, int num_rows) {
    for (int part = 0; part < addends_.num_parts; ++part) {
      for (int64_t row = 0; row < num_rows; ++row) {
        double* values = sheet_ + row * row_pitch_;
        double* weights = weight_sheet_ + row * row_pitch_;
        vectors_.load_part(addends_, part, start + reduction_.step_to(first + row),
                           reduction_.columns.strides, num_lanes_, values, weights);
        if (!addends_.skips_nan) continue;
        for (int i = 0; i < num_lanes_; ++i) weights[i] = std::isnan(values[i]) ? -1 : 0;
        vectors_.clear_nans(values, num_lanes_);
      }
      const bool are_short = addends_.seldom_round();
      add_loaded(sheet_, num_rows, are_short, has_errors_ && part == 1 ? errors_ : totals_.sums);
    }
    if (has_weights_) add_loaded(weight_sheet_, num_rows, addends_.num_parts == 1, totals_.weights);
  }

  void add_loaded(const double* sheet, int num_rows, bool are_short, LaneSums& sums) {
    for (int64_t row = 0; row < num_rows; ++row) rows_[row] = bytes_of(sheet + row * row_pitch_);
    vectors_.add_rows({rows_.data(), static_cast<size_t>(num_rows)}, num_lanes_, are_short, sums);
  }

  // Into the first row of the sheet. Returns false if the sums might not be exact.
  bool sum_short_rows(const Offsets& start, int64_t first, int64_t num_rows) {
    return addends_.are_short() &&
           vectors_.sum_short_rows(find_rows(start, first, num_rows), sheet_);
  }

  Rows find_rows(const Offsets& start, int64_t first, int64_t count) {
    const std::byte* line = addends_.values.data + start.value;
    const int64_t stride = reduction_.run.strides.value;
    Rows rows{addends_.values.type, std::span(rows_.data(), count), num_lanes_, 0};
    if (!reduction_.has_groups()) {
      for (int64_t i = 0; i < count; ++i) rows_[i] = line + (first + i) * stride;
      rows.bytes_ahead = count * stride;
      return rows;
    }
    const kernels::Grouping& groups = reduction_.grouping;
    const auto row_at = [&](int64_t position) { return line + groups.order[position] * stride; };
    for (int64_t i = 0; i < count; ++i) rows_[i] = row_at(first + i);
    if (num_lanes_ > kMostFetchedLanes) return rows;
    // Later rows lie anywhere, so they are asked for one by one, even those of later groups.
    const int64_t end =
        std::min<int64_t>(first + count + kRowsFetchedAhead, groups.starts[groups.num_groups]);
    const int64_t row_bytes = num_lanes_ * reduction_.columns.strides.value;
    for (int64_t position = first + kRowsFetchedAhead; position < end; ++position) {
      const std::byte* row = row_at(position);
      for (int64_t byte = 0; byte < row_bytes; byte += 64) __builtin_prefetch(row + byte);
      __builtin_prefetch(row + row_bytes - 1);
    }
    return rows;
  }

  void deliver(const Stretch& stretch, int64_t column, int lane) const {
    kernels::FastSums sums;
    const auto take = [lane](const LaneSums& lanes, kernels::Expansion& sum) {
      sum = {lanes.high[lane], lanes.low[lane]};
      return lanes.lost[lane] == 0;
    };
    const bool is_exact = take(totals_.sums, sums.parts[0]) &&
                          (!has_errors_ || take(errors_, sums.parts[1])) &&
                          (!has_weights_ || take(totals_.weights, sums.weight));
    is_exact ? reduction_.deliver(stretch, column, sums) : reduction_.redo_slowly(stretch, column);
  }

  const Reduction& reduction_;
  const kernels::Addends& addends_;
  const bool has_dense_rows_;
  const bool has_weighted_rows_;  // dense floats, with one weight for each row
  const bool has_errors_;         // those of rounded products, which are summed apart
  const bool has_weights_;
  const TotalKernels& vectors_ = total_kernels();
  Split split_;
  int num_lanes_ = 0;
  int64_t row_pitch_ = 0;  // whole vectors
  int64_t rows_at_once_ = 0;
  // All are written before they are read. Clearing them would cost a small call more than its sum.
  std::array<const std::byte*, kMostShortRows> rows_;
  double row_weights_[kMostShortRows];
  alignas(64) double sheet_[2 * kLoadedSize];
  alignas(64) double weight_sheet_[kLoadedSize];
  LaneTotals totals_;
  LaneSums errors_;
};

}  // namespace

void sum_across(const Reduction& reduction, Workers& workers) {
  const int64_t num_columns = reduction.columns.length;
  // Columns that lie apart each take a cache line, which their next addends should still find.
  constexpr int64_t kMostScatteredLanes = 128;
  const bool are_dense = is_dense(reduction.addends.values, reduction.columns.strides.value);
  const int64_t width =
      std::min<int64_t>(num_columns, are_dense ? kMostLanes : kMostScatteredLanes);
  const int64_t num_blocks = kernels::ceil_div(num_columns, width);
  workers.share(reduction.num_stretches() * num_blocks,
                50 + width * (2 + reduction.typical_length() / 3), [&](Share& items) {
                  Lanes lanes(reduction);
                  items.for_each([&](int64_t item) {
                    const auto [index, block] = reduction.place_of(item, num_blocks);
                    const Stretch stretch = reduction.stretch(index);
                    if (stretch.split == Stretch::kNothing) return;
                    lanes.total(stretch, block * width,
                                static_cast<int>(std::min(width, num_columns - block * width)));
                  });
                });
}

}  // namespace warptally::cpu
