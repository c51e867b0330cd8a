#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <warptally/exact/total.hpp>

#include "bindings.hpp"

namespace warptally::python {
namespace {

std::vector<Clusters> run_kmeans(const Array& x, int64_t k, Metric metric, const Array& labels,
                                 const Array& centers,
                                 const std::variant<Seeding, const Array*>& init,
                                 const Array* weights, int64_t max_iter, double tol, int64_t n_init,
                                 uint64_t seed, const std::optional<nb::callable>& callback,
                                 bool batched, const RunOptions& run) {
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
      return is_true(call_python(*callback, iteration, moved));
    };
  }
  const WithoutGil unlocked;
  if (batched) return kmeans_batched(x.view, k, labels.output(), centers.output(), options);
  return {kmeans(x.view, k, labels.output(), centers.output(), options)};
}

void run_assign(const Array& x, const Array& centers, Metric metric, const Array& labels,
                const Array* distances, bool batched, const RunOptions& run) {
  const auto room = distances != nullptr ? std::optional(distances->output()) : std::nullopt;
  const WithoutGil unlocked;
  if (batched) return assign_batched(x.view, centers.view, metric, labels.output(), room, run);
  assign(x.view, centers.view, metric, labels.output(), room, run);
}

void run_distances(const Array& x, const Array& centers, Metric metric, const Array& out,
                   const RunOptions& run) {
  distances(x.view, centers.view, metric, out.output(), run);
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
      .value("cosine", Metric::cosine)
      .value("hamming", Metric::hamming)
      .value("categorical", Metric::categorical);

  nb::class_<Clusters>(module, "Clusters")
      .def_prop_ro("counts", [](const Clusters& fit) { return to_numpy(fit.counts); })
      .def_ro("inertia", &Clusters::inertia)
      .def_ro("moved", &Clusters::moved)
      .def_ro("converged", &Clusters::converged)
      .def_ro("num_distinct_rows", &Clusters::num_distinct_rows);

  module.attr("MAX_KMEANS_ROWS") = exact::kMaxTermsPerTotal;
  module.def("center_type", center_type);
  module.def("distance_type", distance_type);
  module.def("kmeans", run_kmeans, "x"_a, "k"_a, "metric"_a, "labels"_a, "centers"_a, "init"_a,
             "weights"_a.none(), "max_iter"_a, "tol"_a, "n_init"_a, "seed"_a, "callback"_a.none(),
             "batched"_a, "run"_a);
  module.def("assign", run_assign, "x"_a, "centers"_a, "metric"_a, "labels"_a, "distances"_a.none(),
             "batched"_a, "run"_a);
  module.def("distances", run_distances, ReleasesGil());
  module.def("representatives", run_representatives);
}

}  // namespace warptally::python
