#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.hpp"

namespace warptally::python {
namespace {

void make_even_bins(Bins* place, int64_t count, std::optional<std::pair<double, double>> range,
                    ElementType working_type, ElementType edge_type) {
  Bins& bins = *new (place) Bins(count);
  if (range) bins.range = {range->first, range->second};
  bins.working_type = working_type;
  bins.edge_type = edge_type;
}

HistogramOptions histogram_options(const Array* weights, bool density, const RunOptions& run) {
  return with_run_options(HistogramOptions{.weights = optional_view(weights), .density = density},
                          run);
}

// Python keeps edges that it was given.
nb::object edges_of(const Bins& bins, const std::vector<double>& edges) {
  return bins.edge_type ? to_numpy_floats(edges, *bins.edge_type) : nb::none();
}

nb::object run_histogram(const Array& a, const Bins& bins, const Array* weights, const Array& out,
                         bool density, std::optional<int> axis, const RunOptions& run) {
  HistogramOptions options = histogram_options(weights, density, run);
  options.axis = axis;
  return edges_of(bins,
                  without_gil([&] { return histogram(a.view, bins, out.output(), options); }));
}

nb::list edges_of(const std::vector<Bins>& bins, const std::vector<std::vector<double>>& edges) {
  nb::list arrays;
  for (size_t i = 0; i < bins.size(); ++i) arrays.append(edges_of(bins[i], edges[i]));
  return arrays;
}

nb::list run_histogram2d(const std::vector<const Array*>& sample, const std::vector<Bins>& bins,
                         const Array* weights, const Array& out, bool density,
                         const RunOptions& run) {
  return edges_of(bins, without_gil([&] {
                    return histogram2d(sample.at(0)->view, sample.at(1)->view, bins.at(0),
                                       bins.at(1), out.output(),
                                       histogram_options(weights, density, run));
                  }));
}

nb::list run_histogramdd(const std::vector<const Array*>& sample, const std::vector<Bins>& bins,
                         const Array* weights, const Array& out, bool density,
                         const RunOptions& run) {
  std::vector<ArrayView> views(sample.size());
  std::ranges::transform(sample, views.begin(), &Array::view);
  return edges_of(bins, without_gil([&] {
                    return histogramdd(views, bins, out.output(),
                                       histogram_options(weights, density, run));
                  }));
}

std::vector<Array> columns_of(const Array& matrix) {
  std::vector<Array> arrays;
  for (const ArrayView& view : columns(matrix.view))
    arrays.push_back({view, matrix.owner, matrix.tensor});
  return arrays;
}

}  // namespace

void bind_histograms(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<Bins>(module, "Bins")
      .def("__init__", make_even_bins, given, optional, given, given)
      .def(
          "__init__", [](Bins* place, const Array& edges) { new (place) Bins(edges.view); },
          nb::keep_alive<1, 2>());
  module.attr("MAX_COORDINATES") = kMaxCoordinates;
  module.def("columns", columns_of);
  module.def("histogram", run_histogram, given, given, optional, given, given, optional, given);
  module.def("histogram2d", run_histogram2d, given, given, optional, given, given, given);
  module.def("histogramdd", run_histogramdd, given, given, optional, given, given, given);
}

}  // namespace warptally::python
