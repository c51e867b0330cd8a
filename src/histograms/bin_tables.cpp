#include "histograms/bin_tables.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "backend/tuning.hpp"

namespace warptally::detail {
namespace {

using kernels::BinFinder;
using kernels::Spacing;

// A float holds the positions of this many with bits to spare, and of this many cells exactly.
constexpr int64_t kMostFloatBins = 1 << 20;
constexpr int64_t kMostCells = 1 << 22;

// Appends at the next multiple of 16 bytes, and returns where that is.
template <class T>
int64_t append(std::vector<std::byte>& tables, const std::vector<T>& values) {
  const int64_t offset = std::ssize(tables);
  const auto bytes = std::as_bytes(std::span(values));
  tables.insert(tables.end(), bytes.begin(), bytes.end());
  tables.resize(16 * kernels::ceil_div(std::ssize(tables), 16));
  return offset;
}

// The values that samples of one type can have, among those of the domain that they are compared
// in. Integers are exact in theirs, so rounding an edge up to one changes no comparison.
template <class Value>
class SampleValues {
 public:
  using Limits = std::numeric_limits<Value>;

  explicit SampleValues(ElementType type)
      : are_whole_(!kernels::is_float(type)),
        zero_(type == ElementType::int64 ? __int128_t{1} << 63 : 0) {}

  static constexpr Value kLeast = Limits::has_infinity ? -Limits::infinity() : 0;
  static constexpr Value kGreatest = Limits::has_infinity ? Limits::infinity() : Limits::max();

  // Nothing if the edge is beyond them all.
  [[nodiscard]] std::optional<Value> at_least(const Edge& edge) const {
    if constexpr (std::is_integral_v<Value>) {
      const __int128_t whole = edge.ceiling() + zero_;
      return whole > kGreatest ? std::nullopt
                               : std::optional<Value>(std::max<__int128_t>(whole, 0));
    } else {
      const auto value = static_cast<Value>(are_whole_ ? std::ceil(edge.nearest) : edge.nearest);
      return value < edge.nearest || (value == edge.nearest && edge.rest > 0) ? step(value, 1)
                                                                              : value;
    }
  }

  [[nodiscard]] std::optional<Value> at_most(const Edge& edge) const {
    if constexpr (std::is_integral_v<Value>) {
      const __int128_t whole = zero_ - (-edge).ceiling();
      return whole < 0 ? std::nullopt
                       : std::optional<Value>(std::min<__int128_t>(whole, kGreatest));
    } else {
      return -at_least(-edge).value_or(0);
    }
  }

  // At least every sample that is below `value`, and at most `value`.
  [[nodiscard]] Value before(Value value) const {
    if (value == kLeast) return value;
    if constexpr (std::is_floating_point_v<Value>) {
      if (!are_whole_) return step(value, -1);
    }
    return value - 1;
  }

 private:
  // The next float up or down. std::nextafter would be most of the time for many bins.
  static Value step(Value value, int direction) {
    if (value == 0) return direction * Limits::denorm_min();
    using Bits = exact::Format<Value>::Bits;
    return std::bit_cast<Value>(std::bit_cast<Bits>(value) + (value > 0 ? direction : -direction));
  }

  bool are_whole_;
  __int128_t zero_;
};

template <class Value>
class FinderBuilder {
 public:
  explicit FinderBuilder(const Coordinate& coordinate)
      : edges_(coordinate.edges->values), values_(coordinate.samples.type) {
    const std::optional<Value> lowest = values_.at_least(edges_.front());
    const std::optional<Value> highest = values_.at_most(edges_.back());
    finder_.lowest = coordinate.covers_all ? values_.kLeast : lowest && highest ? *lowest : 1;
    finder_.highest = coordinate.covers_all ? values_.kGreatest : lowest && highest ? *highest : 0;
    finder_.base = lowest.value_or(0);
    thresholds_.reserve(edges_.size());
    thresholds_.push_back(finder_.base);
    for (size_t i = 1; i + 1 < edges_.size(); ++i) {
      const std::optional<Value> threshold = values_.at_least(edges_[i]);
      if (!threshold) break;
      thresholds_.push_back(*threshold);
    }
    finder_.last_bin = static_cast<uint32_t>(thresholds_.size() - 1);
  }

  BinFinder<Value> build(int64_t num_cells, std::vector<std::byte>& tables) {
    finder_.thresholds_offset = append(tables, thresholds_);
    if (tuning().bins_use_cells || !try_even()) {
      const uint32_t linear = most_doubts_in_a_cell<Spacing::linear_cells>(num_cells);
      const bool is_linear =
          linear <= 1 || linear <= most_doubts_in_a_cell<Spacing::logarithmic_cells>(num_cells);
      finder_.cells_offset =
          append(tables, is_linear ? fill_cells<Spacing::linear_cells>(num_cells)
                                   : fill_cells<Spacing::logarithmic_cells>(num_cells));
    }
    return finder_;
  }

 private:
  using Real = BinFinder<Value>::Real;

  // Positions run from 0 at `from` to `count` at `to`. Any positive scale keeps them in order,
  // which is all that the results depend on, and a finite one never makes NaN of a number.
  void stretch(double from, double to, int64_t count) {
    const auto scale = static_cast<Real>(static_cast<double>(count) / (to - from));
    const bool is_usable =
        scale > 0 && std::isfinite(scale) && std::isfinite(static_cast<Real>(from));
    finder_.origin = is_usable ? static_cast<Real>(from) : 0;
    finder_.scale = is_usable ? scale : 1;
    finder_.offset = 0;
    finder_.top = static_cast<uint32_t>(count);
  }

  // Succeeds if the samples below threshold i have positions below i, and the others fall short of
  // i by at most 1. Then a position gives the bin, or if its fraction is high, perhaps the one
  // before.
  bool try_even() {
    const int64_t num_bins = std::ssize(edges_) - 1;
    const int bits = finder_.fraction_bits = 30 - exact::bit_width(num_bins);
    if (bits < 0) return false;
    const double length =
        (edges_.back().nearest - edges_[0].nearest) + (edges_.back().rest - edges_[0].rest);
    const double from = std::is_integral_v<Value> ? 0 : edges_[0].nearest;
    stretch(from, from + length, num_bins << bits);
    const auto past = [&](uint32_t bin, Value sample) {
      return int64_t{finder_.template position<Spacing::even>(sample)} - (int64_t{bin} << bits);
    };
    int64_t most_past = -(int64_t{1} << bits) / 2;
    for (uint32_t i = 1; i <= finder_.last_bin; ++i)
      most_past = std::max(most_past, past(i, values_.before(thresholds_[i])));
    // The margin is for the rounding of the subtraction.
    finder_.offset = static_cast<Real>(most_past + (std::is_same_v<Real, float> ? 64 : 1));
    finder_.top = finder_.last_bin << bits;

    int64_t most_short = 0;
    for (uint32_t i = 1; i <= finder_.last_bin; ++i) {
      most_short = std::max(most_short, -past(i, thresholds_[i]));
      if (past(i, values_.before(thresholds_[i])) >= 0 || most_short > 1 << bits) return false;
    }
    finder_.spacing = Spacing::even;
    // No position has the top bit.
    finder_.doubt_bits =
        most_short == 0 ? 1U << 31 : (1U << bits) - std::bit_ceil<uint32_t>(most_short);
    finder_.longest_leap = 1;
    return true;
  }

  // Spreads the finite thresholds over the cells. Calls visit(cell, is in doubt) for each, with the
  // cell of the samples just below it. Those of later cells are certainly past it.
  template <Spacing kSpacing, class Visit>
  void for_each_threshold(int64_t num_cells, Visit visit) {
    const auto warped = [&](size_t i) { return finder_.template warped<kSpacing>(thresholds_[i]); };
    size_t last = finder_.last_bin;
    size_t first = std::min<size_t>(1, last);
    while (first < last && thresholds_[first] == values_.kLeast) ++first;
    while (first < last && thresholds_[last] == values_.kGreatest) --last;
    // A spare cell at each end keeps the samples of the outer bins out of doubt.
    const double margin =
        2 * (double{warped(last)} - warped(first)) / static_cast<double>(num_cells);
    stretch(warped(first) - margin, warped(last) + margin, num_cells - 1);
    for (uint32_t i = 1; i <= finder_.last_bin; ++i) {
      const uint32_t cell = finder_.template position<kSpacing>(values_.before(thresholds_[i]));
      visit(cell, cell == finder_.template position<kSpacing>(thresholds_[i]));
    }
  }

  template <Spacing kSpacing>
  uint32_t most_doubts_in_a_cell(int64_t num_cells) {
    uint32_t most = 0;
    uint32_t run = 0;
    uint32_t previous = 0;
    for_each_threshold<kSpacing>(num_cells, [&](uint32_t cell, bool is_in_doubt) {
      run = (std::exchange(previous, cell) == cell ? run : 0) + (is_in_doubt ? 1 : 0);
      most = std::max(most, run);
    });
    return most;
  }

  template <Spacing kSpacing>
  std::vector<uint32_t> fill_cells(int64_t num_cells) {
    finder_.spacing = kSpacing;
    finder_.longest_leap = std::bit_floor(most_doubts_in_a_cell<kSpacing>(num_cells));
    std::vector<uint32_t> cells;
    cells.reserve(num_cells);
    uint32_t num_passed = 0;
    for_each_threshold<kSpacing>(num_cells, [&](uint32_t cell, bool is_in_doubt) {
      cells.resize(cell + 1, num_passed++);
      if (is_in_doubt) cells[cell] |= kernels::ProposedBin::kDoubtBit;
    });
    cells.resize(num_cells, num_passed);
    return cells;
  }

  const std::vector<Edge>& edges_;
  SampleValues<Value> values_;
  std::vector<Value> thresholds_;
  BinFinder<Value> finder_{};
};

kernels::BinDomain domain_for(const Coordinate& coordinate) {
  const int significant = kernels::BitRange::of(coordinate.samples.type).significant;
  const std::vector<Edge>& edges = coordinate.edges->values;
  if (significant <= 24 && std::ssize(edges) <= kMostFloatBins) return kernels::BinDomain::floats;
  return significant <= 53 || std::max(-edges.front().nearest, edges.back().nearest) < 0x1p53
             ? kernels::BinDomain::doubles
             : kernels::BinDomain::long_integers;
}

// More cells leave fewer samples in doubt, but take longer to fill, and on a GPU may push the
// tables out of shared memory.
int64_t cells_for(const Backend& backend, const Samples& samples, int64_t num_bins,
                  int64_t total_bytes) {
  constexpr int64_t kRowsPerCell = 16;
  int64_t num_cells = std::min(
      {tuning().cells_per_bin * num_bins, 2 + samples.num_rows / kRowsPerCell, kMostCells});
  const int64_t room =
      (tuning().gpu_bin_table_bytes - total_bytes) / std::ssize(samples.coordinates);
  const int64_t threshold_bytes =
      kernels::element_bytes(samples.coordinates[0].samples.type) > 4 ? 8 : 4;
  const int64_t cells_that_fit = (room - num_bins * threshold_bytes) / 4;
  if (backend.device().is_cuda() && 2 * cells_that_fit >= num_bins)
    num_cells = std::min(num_cells, cells_that_fit);
  return std::max<int64_t>(num_cells, 2);
}

}  // namespace

BinTables::BinTables(Backend& backend, const Samples& samples, const kernels::Addends& addends) {
  axes_.resize(samples.coordinates.size());
  int64_t bins_per_histogram = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    const Coordinate& coordinate = samples.coordinates[i];
    axes_[i] = {coordinate.samples,
                coordinate.stride,
                static_cast<uint32_t>(bins_per_histogram),
                domain_for(coordinate),
                {}};
    bins_per_histogram *= coordinate.edges->num_bins();
  }
  std::vector<kernels::SliceAxis> slice_axes = samples.slice_axes;
  int64_t num_groups = bins_per_histogram;
  for (kernels::SliceAxis& axis : slice_axes) {
    axis.key_stride *= bins_per_histogram;
    num_groups *= axis.length;
  }

  std::vector<std::byte> tables;
  append(tables, axes_);  // for now, to keep their place
  append(tables, slice_axes);
  using Kind = kernels::Addends::Kind;
  const int64_t words_per_group = addends.kind == Kind::ones     ? 1
                                  : addends.kind == Kind::floats ? 3
                                                                 : 5;
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Coordinate& coordinate = samples.coordinates[i];
    const int64_t num_cells =
        cells_for(backend, samples, coordinate.edges->num_bins(), 4 * words_per_group * num_groups);
    const auto build = [&]<class Value>(Value) {
      return FinderBuilder<Value>(coordinate).build(num_cells, tables);
    };
    using enum kernels::BinDomain;
    if (axes_[i].domain == floats) axes_[i].floats = build(float{});
    if (axes_[i].domain == doubles) axes_[i].doubles = build(double{});
    if (axes_[i].domain == long_integers) axes_[i].long_integers = build(uint64_t{});
  }
  std::ranges::copy(std::as_bytes(std::span(axes_)), tables.begin());

  tables_ = Buffer<std::byte>::copy_of(backend, tables);
  keys_ = {axes_[0].samples,
           axes_[0].stride,
           samples.num_rows,
           static_cast<uint32_t>(num_groups),
           nullptr,
           {tables_.data(), tables_.size(), static_cast<int>(axes_.size()),
            static_cast<int>(slice_axes.size()), axes_.data()}};
}

}  // namespace warptally::detail
