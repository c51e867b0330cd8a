// Exact histograms, with NumPy's edges to the bit. docs/histograms.md defines every result.
//
// A sample is in bin i when edges[i] <= sample < edges[i + 1], compared exactly, and the last bin
// includes its right edge. NaNs and samples outside the edges are left out. Outputs behave as in
// sums.hpp, with the last axis's bins varying fastest.
#pragma once

#include <optional>
#include <vector>
#include <warptally/array.hpp>
#include <warptally/options.hpp>

namespace warptally {

constexpr size_t kMaxCoordinates = 24;

struct Range {
  double low;
  double high;
};

// How one coordinate is cut: `64`, `{64, {0, 100}}`, or a vector of edges, which is not copied.
struct Bins {
  // NOLINTBEGIN(google-explicit-constructor)
  // Even bins, by default from the least sample to the greatest.
  Bins(int64_t num_bins = 10) : count(num_bins) {}
  Bins(int64_t num_bins, Range span) : count(num_bins), range(span) {}
  // Edges that never decrease.
  Bins(const ArrayView& given) : edges(given) {}
  template <ElementRange Edges>
  Bins(const Edges& given) : edges(given) {}
  // NOLINTEND(google-explicit-constructor)

  int64_t count = 0;
  std::optional<Range> range{};
  std::optional<ArrayView> edges{};
  // The float types in which even edges are computed, and to which they are then rounded. By
  // default, NumPy's for these samples and a range of Python floats.
  std::optional<ElementType> working_type{};
  std::optional<ElementType> edge_type{};
};

struct HistogramOptions {
  // With the shape of the samples.
  std::optional<ArrayView> weights{};
  // Divides each total by its bin's widths, and then by the sum of its histogram's totals.
  bool density = false;
  // For `histogram`: the axis that holds the samples, counted from the end if negative. Each index
  // of the other axes gets a histogram. By default there is one, of all the elements.
  std::optional<int> axis{};

  WARPTALLY_RUN_OPTIONS
};

// The size of the output. Both throw std::invalid_argument from 2^31 on.
WARPTALLY_API int64_t histogram_size(const ArrayView& a, const Bins& bins,
                                     const HistogramOptions& options = {});
WARPTALLY_API int64_t histogram_size(const std::vector<Bins>& bins);

// The columns of a matrix, as vectors.
WARPTALLY_API std::vector<ArrayView> columns(const ArrayView& matrix);

// These return the edges, to the nearest double.

WARPTALLY_API std::vector<double> histogram(const ArrayView& a, const Bins& bins,
                                            const OutputView& out,
                                            const HistogramOptions& options = {});

WARPTALLY_API std::vector<std::vector<double>> histogram2d(const ArrayView& x, const ArrayView& y,
                                                           const Bins& x_bins, const Bins& y_bins,
                                                           const OutputView& out,
                                                           const HistogramOptions& options = {});

// `sample` has one vector for each coordinate.
WARPTALLY_API std::vector<std::vector<double>> histogramdd(const std::vector<ArrayView>& sample,
                                                           const std::vector<Bins>& bins,
                                                           const OutputView& out,
                                                           const HistogramOptions& options = {});

// The same, returned on the host.

template <class T, class Edges = std::vector<double>>
struct BinTotals {
  std::vector<T> totals;
  Edges edges;
};

template <class T>
using GridTotals = BinTotals<T, std::vector<std::vector<double>>>;

template <Element T = int64_t>
BinTotals<T> histogram(const ArrayView& a, const Bins& bins = {},
                       const HistogramOptions& options = {}) {
  BinTotals<T> result{std::vector<T>(histogram_size(a, bins, options)), {}};
  result.edges = histogram(a, bins, result.totals, options);
  return result;
}

template <Element T = double>
GridTotals<T> histogram2d(const ArrayView& x, const ArrayView& y, const Bins& x_bins = {},
                          const Bins& y_bins = {}, const HistogramOptions& options = {}) {
  GridTotals<T> result{std::vector<T>(histogram_size({x_bins, y_bins})), {}};
  result.edges = histogram2d(x, y, x_bins, y_bins, result.totals, options);
  return result;
}

template <Element T = double>
GridTotals<T> histogramdd(const std::vector<ArrayView>& sample, const std::vector<Bins>& bins,
                          const HistogramOptions& options = {}) {
  GridTotals<T> result{std::vector<T>(histogram_size(bins)), {}};
  result.edges = histogramdd(sample, bins, result.totals, options);
  return result;
}

}  // namespace warptally
