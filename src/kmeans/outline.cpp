#include "kmeans/outline.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace warptally::detail {
namespace {

constexpr int kMaxGridBits = 22;
constexpr int kFineBits = 6;  // 64 fine cells to a coarse one

std::vector<double> column_of(const HostRows& sample, int64_t column) {
  std::vector<double> values(sample.size());
  for (int64_t row = 0; row < sample.size(); ++row) values[row] = sample[row][column];
  return values;
}

struct Interval {
  double low;
  double width;
};

// The middle 98% of the values, and tails that run on as the sample's suggest, within reason.
Interval bulk_of(std::vector<double> values) {
  const double low = quantile(values, 0.01);
  const double high = quantile(values, 0.99);
  const auto [least, greatest] = std::ranges::minmax(values);
  const auto tail = [&](double seen) {
    return std::min(2 * seen + (high - low) / 16, (high - low) / 2);
  };
  const double begin = low - tail(low - least);
  const double end = high + tail(greatest - high);
  return {begin, end - begin};
}

}  // namespace

double quantile(std::vector<double>& values, double share) {
  const auto place =
      values.begin() + std::lround(share * static_cast<double>(std::ssize(values) - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

Outline outline_of(const HostRows& sample, bool is_narrow) {
  Outline outline{1, std::vector<double>(sample.num_columns)};
  std::vector<double> reaches(sample.size());  // halved, so that they cannot overflow
  double largest_median = 0;
  for (int64_t column = 0; column < sample.num_columns; ++column) {
    std::vector<double> values = column_of(sample, column);
    const double median = outline.origin[column] = quantile(values, 0.5);
    largest_median = std::max(largest_median, std::abs(median));
    for (int64_t row = 0; row < sample.size(); ++row) {
      reaches[row] = std::max(reaches[row], std::abs(sample[row][column] / 2 - median / 2));
    }
  }
  std::erase(reaches, 0.0);
  const double reach = reaches.empty() ? largest_median : quantile(reaches, 0.5);
  if (reach != 0) {
    const int limit = is_narrow ? 126 : 1022;
    const int exponent = std::ilogb(std::max(reach, largest_median * 0x1p-90));
    outline.scale = std::ldexp(1.0, std::clamp(-exponent, -limit, limit));
  }
  for (double& origin : outline.origin) {
    origin *= outline.scale;
    if (is_narrow) origin = static_cast<float>(origin);  // in case it underflowed
  }
  return outline;
}

int grid_bits_for(int64_t num_rows, int64_t num_columns, int64_t num_centers,
                  const GridTuning& tuning) {
  if (num_columns > kernels::kMaxGridColumns || num_centers > kernels::kMaxGridCenters) return 0;
  const int64_t shape = num_columns - 1;
  const int64_t num_cells = std::max<int64_t>(
      std::min(num_centers * tuning.cells_per_center[shape], num_rows / tuning.min_rows_per_cell),
      2);
  // Small inputs wait on one row's search, so they gain as if they had this many.
  constexpr int64_t kLeastEffectiveRows = 200'000;
  const int64_t pairs_saved =
      (num_centers - tuning.break_even_centers[shape]) * std::max(num_rows, kLeastEffectiveRows);
  if (pairs_saved < tuning.min_pairs_saved ||
      num_cells < num_centers * tuning.min_cells_per_center[shape]) {
    return 0;
  }
  return std::min({exact::bit_width(num_cells) - 1, kMaxGridBits,
                   kernels::kMaxAxisBits * static_cast<int>(num_columns)});
}

kernels::Grid lay_out_grid(const HostRows& sample, const kernels::Frame& frame, int bits) {
  const auto num_columns = static_cast<int>(sample.num_columns);
  std::array<Interval, kernels::kMaxGridColumns> spans{};
  double widest = 0x1p-40;  // far above anything that underflow can move
  for (int column = 0; column < num_columns; ++column) {
    std::vector<double> values = column_of(sample, column);
    for (double& value : values) value = frame.map(value, frame.origin[column]);
    spans[column] = bulk_of(std::move(values));
    if (!(spans[column].width < 0x1p60 && std::abs(spans[column].low) < 0x1p120)) return {};
    widest = std::max(widest, spans[column].width);
  }
  for (Interval& span : spans) span.width = std::max(span.width, widest * 0x1p-12);

  kernels::Grid grid{};
  const auto cell_width = [&](int column) {
    const int axis_bits = grid.axes[column].bits;
    return axis_bits == kernels::kMaxAxisBits ? 0 : std::ldexp(spans[column].width, -axis_bits);
  };
  for (int left = bits; left > 0; --left) {
    kernels::GridAxis& axis =
        grid.axes[std::ranges::max(std::views::iota(0, num_columns), {}, cell_width)];
    ++axis.bits;
    if (left <= kFineBits) ++axis.fine_bits;
  }
  for (int column = 0; column < num_columns; ++column) {
    kernels::GridAxis& axis = grid.axes[column];
    axis.low = static_cast<float>(spans[column].low);
    axis.cells_per_unit = static_cast<float>((1 << axis.bits) / spans[column].width);
  }
  grid.num_fine_cells = int64_t{1} << bits;
  grid.num_coarse_cells = int64_t{1} << std::max(bits - kFineBits, 0);
  return grid;
}

}  // namespace warptally::detail
