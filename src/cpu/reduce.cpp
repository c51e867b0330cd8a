#include "cpu/reduce.hpp"

#include <array>
#include <bitset>

#include "cpu/sheet_loader.hpp"

namespace warptally::cpu {
namespace {

using kernels::Offsets;
using kernels::Reduction;
using kernels::Stretch;

bool has_float_rows(const Reduction& reduction) {
  const kernels::Operand& values = reduction.addends.values;
  return reduction.addends.kind == kernels::Addends::Kind::floats &&
         kernels::is_float(values.type) && !values.byte_swapped &&
         reduction.columns.strides.value == kernels::element_bytes(values.type);
}

// One thread's lanes. Going across, a lane is a column. Going along, lanes share one column's
// addends, and are folded together at the end.
class Lanes {
 public:
  explicit Lanes(const Reduction& reduction)
      : reduction_(reduction),
        addends_(reduction.addends),
        has_float_rows_(has_float_rows(reduction)) {
    for (int part = 0; part < addends_.num_parts; ++part) channels_[num_channels_++] = part;
    if (reduction.sums_weights() || (addends_.skips_nan && reduction.results.are_means)) {
      channels_[num_channels_++] = kWeightChannel;
    }
  }

  void sum_along(const Stretch& stretch, int64_t column) {
    clear(kSheetLanes);
    kernels::SlowSums slow;
    bool has_spilled = false;
    reduction_.for_each_run(
        stretch, column, [&](const Offsets& start, int64_t first, int64_t count) {
          for (int64_t done = 0; done < count && !reduction_.is_decided(slow); done += kSheetSize) {
            const auto length = static_cast<int>(std::min<int64_t>(count - done, kSheetSize));
            const Offsets place = start + reduction_.step_to(first + done);
            load(0, place, reduction_.run.strides, length);
            if (add_loaded(length, kSheetLanes)) continue;
            current_ ^= 1;
            add_with_care(place, length, slow);
            has_spilled = true;
          }
        });

    int num_lanes = kSheetLanes;
    while (num_lanes > kFewestLanes && fold(num_lanes / 2)) num_lanes /= 2;
    kernels::FastSums sums;
    bool is_exact = !has_spilled;
    for (int lane = 0; lane < num_lanes && is_exact; ++lane) is_exact = add_lane(sums, lane);
    if (is_exact) return reduction_.deliver(stretch, column, sums);
    spill(num_lanes, slow);
    reduction_.deliver(stretch, column, slow);
  }

  void sum_across(const Stretch& stretch, int64_t first_column, int num_lanes) {
    clear(num_lanes);
    int num_loaded = 0;
    bool is_delivered = false;
    reduction_.for_each_run(
        stretch, first_column, [&](const Offsets& start, int64_t first, int64_t count) {
          const int64_t end = first + count;
          while (has_float_rows_ && num_loaded == 0 && first < end) {
            const int64_t num_rows = std::min(end - first, kMostFloatRows);
            if (!sum_float_rows(start, first, num_rows, num_lanes)) break;
            first += num_rows;
            if (num_rows == stretch.end - stretch.begin && can_store_sums(stretch)) {
              vectors_.store_sums(reduction_.results,
                                  reduction_.result_index(stretch, first_column), sheets_[0],
                                  num_lanes);
              is_delivered = true;
            } else {
              add_loaded(kSheetLanes, num_lanes);
            }
          }
          for (int64_t i = first; i < end; ++i) {
            load(num_loaded, start + reduction_.step_to(i), reduction_.columns.strides, num_lanes);
            clear_loaded(num_loaded + num_lanes, num_loaded + (num_lanes + 7) / 8 * 8);
            num_loaded += kSheetLanes;
            if (num_loaded == kSheetSize) add_loaded(std::exchange(num_loaded, 0), num_lanes);
          }
        });
    if (is_delivered) return;
    add_loaded(num_loaded, num_lanes);
    for (int lane = 0; lane < num_lanes; ++lane) {
      if (has_lost(lane)) {
        reduction_.redo_slowly(stretch, first_column + lane);
      } else {
        reduction_.deliver(stretch, first_column + lane, sums_in(lane));
      }
    }
  }

 private:
  // The channels are the two parts and the weight, as in kernels::FastSums.
  static constexpr int kWeightChannel = 2;
  static constexpr int kFewestLanes = 8;
  static constexpr int64_t kMostFloatRows = 64;
  static constexpr int64_t kRowsFetchedAhead = 16;

  [[nodiscard]] std::span<const int> channels() const { return {channels_.data(), num_channels_}; }

  void clear(int num_lanes) {
    const int length = (num_lanes + 7) / 8 * 8;
    for (const int channel : channels()) {
      LaneSums& sums = sums_[current_][channel];
      std::fill_n(sums.high, length, 0);
      std::fill_n(sums.low, length, 0);
      std::fill_n(sums.has_lost, length, 0);
    }
  }

  void load(int place, const Offsets& first, const Offsets& strides, int count) {
    double* weights = sheets_[kWeightChannel] + place;
    for (int part = 0; part < addends_.num_parts; ++part) {
      load_part(vectors_, addends_, part, first, strides, count, sheets_[part] + place, weights);
    }
    double* values = sheets_[0] + place;
    for (int i = 0; addends_.skips_nan && i < count; ++i) {
      weights[i] = std::isnan(values[i]) ? -1 : 0;
      values[i] = std::isnan(values[i]) ? 0 : values[i];
    }
  }

  // Into the first row of the sheet. Returns false if the sums might not be exact.
  bool sum_float_rows(const Offsets& start, int64_t first, int64_t num_rows, int num_lanes) {
    const auto row_at = [&](int64_t position) {
      return addends_.values.data + start.value + reduction_.step_to(position).value;
    };
    const std::byte* rows[kMostFloatRows];
    for (int64_t i = 0; i < num_rows; ++i) rows[i] = row_at(first + i);

    // The rows of later groups too, which lie anywhere.
    const kernels::Grouping& groups = reduction_.grouping;
    const int64_t end = std::min<int64_t>(
        first + num_rows + kRowsFetchedAhead,
        reduction_.has_groups() ? groups.starts[groups.num_groups] : reduction_.run.length);
    const int64_t row_bytes = num_lanes * reduction_.columns.strides.value;
    for (int64_t position = first + kRowsFetchedAhead; position < end; ++position) {
      const std::byte* row = row_at(position);
      for (int64_t byte = 0; byte < row_bytes; byte += 64) __builtin_prefetch(row + byte);
      __builtin_prefetch(row + row_bytes - 1);
    }
    clear_loaded(num_lanes, (num_lanes + 7) / 8 * 8);
    return vectors_.sum_float_rows(addends_.values.type, {rows, rows + num_rows}, num_lanes,
                                   sheets_[0]);
  }

  [[nodiscard]] bool can_store_sums(const Stretch& stretch) const {
    const kernels::Results& results = reduction_.results;
    return stretch.split == Stretch::kWhole && !results.are_means && results.are_rounded() &&
           reduction_.columns.strides.result == 1;
  }

  void clear_loaded(int begin, int end) {
    for (const int channel : channels())
      std::fill(sheets_[channel] + begin, sheets_[channel] + end, 0);
  }

  // Adds the sheets' first `size` places. Returns false if a lane has lost anything; after one row
  // or a full sheet, the sums from before are then the other set.
  bool add_loaded(int size, int num_lanes) {
    if (size == 0) return true;
    const bool is_one_row = size <= kSheetLanes;
    clear_loaded(size, is_one_row ? kSheetLanes : kSheetSize);
    bool is_exact = true;
    for (const int channel : channels()) {
      const LaneSums& sums = sums_[current_][channel];
      LaneSums& next = sums_[current_ ^ 1][channel];
      is_exact &= is_one_row ? vectors_.add_row(sums, sheets_[channel], num_lanes, next)
                             : vectors_.add_sheet(sums, sheets_[channel], num_lanes,
                                                  addends_.are_short(), next);
    }
    current_ ^= 1;
    return is_exact;
  }

  // For a loaded sheet that the lanes could not take. Often only its infinities and NaNs are to
  // blame.
  void add_with_care(const Offsets& first, int length, kernels::SlowSums& slow) {
    std::bitset<kSheetSize> is_added;
    const auto add_slowly = [&](int i) {
      reduction_.add_slowly(slow, first + reduction_.run.strides * i);
    };
    for (const int channel : channels()) {
      for (int i = 0; i < length; ++i) {
        if (kernels::is_finite(sheets_[channel][i])) continue;
        add_slowly(i);
        is_added.set(i);
        clear_loaded(i, i + 1);
      }
    }
    if (is_added.any()) {
      if (add_loaded(length, kSheetLanes)) return;
      current_ ^= 1;
    }
    // Emptying the lanes also clears out whatever huge value made them lose bits.
    spill(kSheetLanes, slow);
    clear(kSheetLanes);
    for (int i = 0; i < length; ++i) {
      if (!is_added[i]) add_slowly(i);
    }
  }

  // Adds the upper half of the lanes to the lower, unless that would lose anything.
  bool fold(int half) {
    bool is_exact = true;
    for (const int channel : channels()) {
      const LaneSums& sums = sums_[current_][channel];
      vectors_.add_row(sums, sums.high + half, half, halfway_);
      is_exact &= vectors_.add_row(halfway_, sums.low + half, half, sums_[current_ ^ 1][channel]);
    }
    if (is_exact) current_ ^= 1;
    return is_exact;
  }

  static kernels::Expansion& channel_of(kernels::FastSums& sums, int channel) {
    return channel == kWeightChannel ? sums.weight : sums.parts[channel];
  }

  [[nodiscard]] kernels::Expansion expansion_in(int channel, int lane) const {
    return {sums_[current_][channel].high[lane], sums_[current_][channel].low[lane]};
  }

  [[nodiscard]] kernels::FastSums sums_in(int lane) const {
    kernels::FastSums sums;
    for (const int channel : channels()) channel_of(sums, channel) = expansion_in(channel, lane);
    return sums;
  }

  bool add_lane(kernels::FastSums& sums, int lane) const {
    return std::ranges::all_of(
        channels(), [&](int c) { return channel_of(sums, c).add(expansion_in(c, lane)); });
  }

  [[nodiscard]] bool has_lost(int lane) const {
    return std::ranges::any_of(channels(),
                               [&](int c) { return sums_[current_][c].has_lost[lane] != 0; });
  }

  void spill(int num_lanes, kernels::SlowSums& slow) const {
    for (int lane = 0; lane < num_lanes; ++lane) slow.add(sums_in(lane));
  }

  const Reduction& reduction_;
  const kernels::Addends& addends_;
  const bool has_float_rows_;
  const VectorKernels& vectors_ = vector_kernels();
  std::array<int, 3> channels_{};
  size_t num_channels_ = 0;
  int current_ = 0;
  // All are written before they are read. Clearing them would cost a small call more than its sum.
  alignas(64) double sheets_[3][kSheetSize];
  LaneSums sums_[2][3];
  LaneSums halfway_;
};

}  // namespace

void reduce(const Reduction& reduction, Workers& workers) {
  const int64_t num_columns = reduction.columns.length;
  const int64_t width = reduction.goes_across ? std::min<int64_t>(num_columns, kSheetLanes) : 1;
  const int64_t num_blocks = kernels::ceil_div(num_columns, width);
  const int64_t typical_length =
      reduction.run.length * reduction.runs.size() / reduction.num_stretches_per_line();
  workers.share(reduction.num_stretches() * num_blocks, 50 + width * (5 + typical_length / 4),
                [&](Share& items) {
                  Lanes lanes(reduction);
                  items.for_each([&](int64_t item) {
                    const Stretch stretch = reduction.stretch(item / num_blocks);
                    const int64_t column = item % num_blocks * width;
                    if (stretch.split == Stretch::kNothing) return;
                    if (!reduction.goes_across) return lanes.sum_along(stretch, column);
                    lanes.sum_across(stretch, column,
                                     static_cast<int>(std::min(width, num_columns - column)));
                  });
                });
}

}  // namespace warptally::cpu
