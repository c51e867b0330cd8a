#include <cmath>
#include <warptally/histograms.hpp>

#include "histograms/bin_totals.hpp"
#include "ops/bin_arguments.hpp"
#include "ops/flat_order.hpp"
#include "ops/rounding_call.hpp"
#include "totals/extremes.hpp"

namespace warptally {
namespace {

using detail::Checks;

static_assert(kMaxCoordinates <= kernels::Binning::kMostAxes);

int64_t count_histograms(const Checks& checks, const ArrayView& a, std::optional<int> axis) {
  if (!axis) return 1;
  const size_t sampled = checks.axis(*axis, "a", a);
  int64_t count = 1;
  for (size_t kept = 0; kept < a.shape.size(); ++kept)
    count = kept == sampled ? count : checks.product("a", count, a.shape[kept]);
  return count;
}

ElementType float_type_for(ElementType samples) {
  if (samples == ElementType::bfloat16) return ElementType::float32;
  return kernels::is_float(samples) ? samples : ElementType::float64;
}

struct Request {
  const Checks& checks;
  std::span<const ArrayView> coordinates;  // of one shape, and checked
  std::span<const Bins> bins;
  const HistogramOptions& options;
  // NumPy's histogram, unlike its histogramdd, rounds edges to the samples' type, and refuses even
  // bins that this leaves empty.
  bool is_plain;
  bool are_named = false;  // x and y

  [[nodiscard]] std::string name_of_coordinate(size_t index) const {
    if (is_plain) return "a";
    return are_named ? std::array{"x", "y"}[index]
                     : "coordinate " + std::to_string(index) + " of sample";
  }

  [[nodiscard]] Range range_of(detail::Backend& backend, size_t index,
                               const detail::FlatOrder& order, const ArrayView& flat) const {
    if (order.size() == 0) return {0, 1};
    const kernels::Operand samples = detail::operand_of(flat);
    const auto [low, high] = find_extremes(backend, samples, flat.byte_strides[0], order.size());
    if (std::isfinite(low) && std::isfinite(high)) return {low, high};
    const auto found = detail::Buffer<kernels::ScanResult>::filled(backend, 1, 0);
    backend.run(kernels::Scan{
        {samples.data, order.size(), 1, flat.byte_strides[0], 0, flat.type, flat.byte_swapped},
        false,
        found.data()});
    const int64_t position = found.read()[0].first_bad();
    checks.refuse(name_of_coordinate(index), "be finite if it is to give the range",
                  element_text(backend, samples, position * flat.byte_strides[0]) + " at index " +
                      detail::tuple_text(order.index_of(position)));
  }

  [[nodiscard]] detail::Edges edges_for(detail::Call& call, size_t index,
                                        const detail::FlatOrder& order,
                                        const ArrayView& flat) const {
    const Bins& cut = bins[index];
    if (cut.edges) return given_edges(checks, call, *cut.edges);
    const ElementType own_type = float_type_for(flat.type);
    const ElementType working_type = cut.range || flat.shape[0] == 0
                                         ? cut.working_type.value_or(ElementType::float64)
                                         : cut.working_type.value_or(own_type);
    return even_edges(
        checks, cut.count, cut.range ? *cut.range : range_of(call.backend(), index, order, flat),
        working_type, cut.edge_type.value_or(is_plain ? own_type : working_type), !is_plain);
  }

  [[nodiscard]] std::vector<std::vector<double>> run(const OutputView& out) const {
    if (options.axis && !is_plain) checks.refuse("axis", "be unset", std::to_string(*options.axis));
    const ArrayView& first = coordinates[0];
    const int64_t size = count_bins(checks, bins, count_histograms(checks, first, options.axis));
    checks.output("out", out, out.type, size);
    checks.result_type(out.type, {options.weights ? &*options.weights : nullptr});
    if (options.density && !kernels::is_float(out.type))
      checks.refuse_type("dtype", "be a float type for a density", out.type);

    const bool always_fits =
        kernels::is_float(out.type) || (!options.weights && kernels::element_bytes(out.type) == 8);
    detail::RoundingCall rounding(checks, checks.run_options(options), first, out, !always_fits);
    detail::Call& call = rounding.call();
    std::vector<ArrayView> brought;
    for (const ArrayView& coordinate : coordinates) brought.push_back(rounding.bring(coordinate));
    const detail::FlatOrder order(brought[0]);
    detail::WeightedSamples samples;
    samples.num_rows = order.size();
    if (options.axis)
      samples.slice_axes = order.slices_across(checks.axis(*options.axis, "a", first));
    std::vector<detail::Edges> edges(bins.size());
    for (size_t i = 0; i < bins.size(); ++i) {
      const ArrayView flat = order.flatten(call, brought[i]);
      edges[i] = edges_for(call, i, order, flat);
      samples.coordinates.push_back({detail::operand_of(flat), flat.byte_strides[0], &edges[i],
                                     !bins[i].edges && !bins[i].range});
    }
    if (options.weights) {
      const ArrayView flat = order.flatten(call, rounding.bring(*options.weights));
      samples.set_weights(detail::operand_of(flat), flat.byte_strides[0]);
    }
    if (size > 0) {
      (options.density ? detail::find_densities : detail::total_by_bin)(call.backend(), samples,
                                                                        rounding.results());
    }

    rounding.finish(rounding.read_faults());
    std::vector<std::vector<double>> nearest(edges.size());
    for (size_t i = 0; i < edges.size(); ++i) nearest[i] = std::move(edges[i].nearest);
    return nearest;
  }
};

}  // namespace

int64_t histogram_size(const ArrayView& a, const Bins& bins, const HistogramOptions& options) {
  const Checks checks("histogram");
  checks.array("a", a);
  return count_bins(checks, {&bins, 1}, count_histograms(checks, a, options.axis));
}

int64_t histogram_size(const std::vector<Bins>& bins) {
  return count_bins(Checks("histogramdd"), bins);
}

std::vector<ArrayView> columns(const ArrayView& matrix) {
  const Checks checks("columns");
  checks.array("matrix", matrix);
  if (matrix.shape.size() != 2) checks.refuse_shape("matrix", "have two axes", matrix);
  std::vector<ArrayView> vectors(matrix.shape[1], matrix);
  for (int64_t i = 0; i < matrix.shape[1]; ++i) {
    if (matrix.shape[0] > 0)
      vectors[i].data = static_cast<const std::byte*>(matrix.data) + i * matrix.byte_strides[1];
    vectors[i].shape.pop_back();
    vectors[i].byte_strides.pop_back();
  }
  return vectors;
}

std::vector<double> histogram(const ArrayView& a, const Bins& bins, const OutputView& out,
                              const HistogramOptions& options) {
  const Checks checks("histogram");
  check_samples(checks, "a", a, options.weights);
  return std::move(Request{checks, {&a, 1}, {&bins, 1}, options, true}.run(out)[0]);
}

std::vector<std::vector<double>> histogram2d(const ArrayView& x, const ArrayView& y,
                                             const Bins& x_bins, const Bins& y_bins,
                                             const OutputView& out,
                                             const HistogramOptions& options) {
  const Checks checks("histogram2d");
  checks.array("y", y);
  if (x.shape.size() != 1) checks.refuse_shape("x", "be a vector", x);
  if (y.shape != x.shape) {
    checks.refuse("x and y", "have the same length",
                  "shapes " + detail::shape_text(x) + " and " + detail::shape_text(y));
  }
  check_samples(checks, "x", x, options.weights);
  return Request{checks, std::array{x, y}, std::array{x_bins, y_bins}, options, false, true}.run(
      out);
}

std::vector<std::vector<double>> histogramdd(const std::vector<ArrayView>& sample,
                                             const std::vector<Bins>& bins, const OutputView& out,
                                             const HistogramOptions& options) {
  const Checks checks("histogramdd");
  if (sample.empty() || sample.size() > kMaxCoordinates) {
    checks.refuse("sample", "have 1 to " + std::to_string(kMaxCoordinates) + " coordinates",
                  std::to_string(sample.size()));
  }
  for (const ArrayView& coordinate : sample) {
    if (coordinate.shape.size() != 1 || coordinate.shape != sample[0].shape)
      checks.refuse_shape("sample", "be vectors of one length", coordinate);
    check_samples(checks, "sample", coordinate, options.weights);
  }
  if (bins.size() != sample.size()) {
    checks.refuse(
        "bins", "have one entry for each of the " + std::to_string(sample.size()) + " coordinates",
        std::to_string(bins.size()));
  }
  return Request{checks, sample, bins, options, false}.run(out);
}

}  // namespace warptally
