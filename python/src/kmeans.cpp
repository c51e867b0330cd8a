#include <nanobind/stl/optional.h>

#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace warptally::python {
namespace {

Clusters run_kmeans(const Array& x, int64_t k, Metric metric, const Array& labels,
                    const std::variant<Seeding, const Array*>& init, const Array* weights,
                    int64_t max_iter, double tol, int64_t n_init, uint64_t seed,
                    const std::optional<nb::callable>& callback, const RunOptions& run) {
  KMeansOptions options = with_run_options(
      KMeansOptions{
          .metric = metric, .max_iter = max_iter, .tol = tol, .n_init = n_init, .seed = seed},
      run);
  if (const auto* method = std::get_if<Seeding>(&init)) {
    options.init = *method;
  } else {
    options.init = std::get<const Array*>(init)->view;
  }
  options.weights = optional_view(weights);
  if (callback) {
    options.callback = [&](int64_t iteration, int64_t moved) {
      const WithGil gil;
      return static_cast<bool>(nb::bool_((*callback)(iteration, moved)));
    };
  }
  const WithoutGil unlocked;
  return kmeans(x.view, k, labels.output(), options);
}

void run_assign(const Array& x, const Array& centers, Metric metric, const Array& labels,
                const Array* distances, const RunOptions& run) {
  const WithoutGil unlocked;
  assign(x.view, centers.view, metric, labels.output(),
         distances != nullptr ? std::optional(distances->output()) : std::nullopt, run);
}

nb::object centers_of(const Clusters& fit) {
  return fit.centers.empty() ? to_numpy(fit.integer_centers)
                             : to_numpy_floats(fit.centers, fit.center_type);
}

nb::object run_representatives(const Array& x, const Array& centers, Metric metric,
                               const RunOptions& run) {
  std::vector<int64_t> rows;
  {
    const WithoutGil unlocked;
    rows = representatives(x.view, centers.view, metric, run);
  }
  return to_numpy(rows);
}

}  // namespace

void bind_kmeans(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Seeding>(module, "Seeding")
      .value("kmeans_plus_plus", Seeding::kmeans_plus_plus)
      .value("random", Seeding::random)
      .value("spaced", Seeding::spaced);

  nb::enum_<Metric>(module, "Metric")
      .value("euclidean", Metric::euclidean)
      .value("hamming", Metric::hamming)
      .value("categorical", Metric::categorical);

  nb::class_<Clusters>(module, "Clusters")
      .def_prop_ro("centers", centers_of)
      .def_prop_ro("counts", [](const Clusters& fit) { return to_numpy(fit.counts); })

      .def_ro("center_type", &Clusters::center_type)
      .def_ro("inertia", &Clusters::inertia)
      .def_ro("moved", &Clusters::moved)
      .def_ro("converged", &Clusters::converged)
      .def_ro("num_distinct_rows", &Clusters::num_distinct_rows);

  module.def("distance_type", distance_type);
  module.def("kmeans", run_kmeans, "x"_a, "k"_a, "metric"_a, "labels"_a, "init"_a,
             "weights"_a.none(), "max_iter"_a, "tol"_a, "n_init"_a, "seed"_a, "callback"_a.none(),
             "run"_a);
  module.def("assign", run_assign, "x"_a, "centers"_a, "metric"_a, "labels"_a, "distances"_a.none(),
             "run"_a);
  module.def("representatives", run_representatives);
}

}  // namespace warptally::python
