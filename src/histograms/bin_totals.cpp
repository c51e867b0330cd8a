#include "histograms/bin_totals.hpp"

#include "totals/by_key.hpp"
#include "totals/reduce.hpp"

namespace warptally::detail {
namespace {

// The exact sum of each histogram's totals.
void find_grand_totals(Backend& backend, std::span<const Edges> edges, bool is_weighted,
                       const TotalByBin& total, const Buffer<double>& totals,
                       const Buffer<double>& grand_totals) {
  const kernels::Results results{grand_totals.data()};
  if (!is_weighted) {  // counts were not rounded
    const int64_t num_bins = totals.size() / grand_totals.size();
    const kernels::Operand counts{reinterpret_cast<const std::byte*>(totals.data()),
                                  ElementType::float64};
    return reduce_axes(backend, kernels::Addends::of(counts, nullptr),
                       {{grand_totals.size(), {8 * num_bins, 0, 1}}}, {{num_bins, {8}}}, results);
  }
  std::vector<Edges> one_bin;
  for (const Edges& coordinate : edges) one_bin.push_back(coordinate.outer());
  total(one_bin, results, grand_totals.size());
}

}  // namespace

void total_by_bin(Backend& backend, const WeightedSamples& samples,
                  const kernels::Results& results) {
  const BinTables tables(backend, samples, samples.weights);
  total_by_key(backend, {tables.keys(), samples.weights, {samples.weight_stride}, {}}, results);
}

void find_densities(Backend& backend, std::span<const Edges> edges, int64_t num_histograms,
                    bool is_weighted, const TotalByBin& total, const kernels::Results& results) {
  std::vector<kernels::DivideByWidths::Widths> axes(edges.size());
  std::vector<Buffer<double>> widths;
  uint32_t num_bins = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    std::vector<double> values(edges[i].num_bins());
    for (int64_t bin = 0; bin < edges[i].num_bins(); ++bin) values[bin] = edges[i].width(bin);
    widths.push_back(Buffer<double>::copy_of(backend, values));
    axes[i] = {widths.back().data(), static_cast<uint32_t>(values.size()), num_bins};
    num_bins *= axes[i].count;
  }

  const Buffer<double> totals(backend, num_histograms * num_bins);
  const Buffer<double> grand_totals(backend, num_histograms);
  total(edges, {totals.data()}, totals.size());
  find_grand_totals(backend, edges, is_weighted, total, totals, grand_totals);
  const auto axes_there = Buffer<kernels::DivideByWidths::Widths>::copy_of(backend, axes);
  backend.run(kernels::DivideByWidths{totals.data(), totals.size(), axes_there.data(),
                                      static_cast<int>(axes.size()), grand_totals.data(), num_bins,
                                      results});
}

}  // namespace warptally::detail
