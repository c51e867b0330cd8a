#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace warptally::python {
namespace {

// Runs Python's signal handlers, and lets a KeyboardInterrupt unwind through the library.
void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void make_run_options(RunOptions* place, std::string_view device, int threads, uintptr_t stream) {
  auto* handle = reinterpret_cast<Stream>(stream);  // NOLINT(performance-no-int-to-ptr)
  new (place) RunOptions{Device::parse(device), threads, handle, check_signals};
}

Clusters run_kmeans(const Array& x, int64_t k, const Array& labels,
                    const std::variant<Seeding, const Array*>& init, const Array* weights,
                    int64_t max_iter, double tol, int64_t n_init, uint64_t seed,
                    const std::optional<nb::callable>& callback, const RunOptions& run) {
  KMeansOptions options{.max_iter = max_iter,
                        .tol = tol,
                        .n_init = n_init,
                        .seed = seed,
                        .device = run.device,
                        .threads = run.threads,
                        .stream = run.stream,
                        .check_interrupt = run.check_interrupt};
  if (const auto* method = std::get_if<Seeding>(&init)) {
    options.init = *method;
  } else {
    options.init = std::get<const Array*>(init)->view;
  }
  if (weights != nullptr) options.weights = weights->view;
  if (callback) {
    options.callback = [&](int64_t iteration, int64_t moved) {
      const nb::gil_scoped_acquire gil;
      return static_cast<bool>(nb::bool_((*callback)(iteration, moved)));
    };
  }
  const nb::gil_scoped_release unlocked;
  return kmeans(x.view, k, labels.output(), options);
}

void run_assign(const Array& x, const Array& centers, const Array& labels, const Array* distances,
                const RunOptions& run) {
  const nb::gil_scoped_release unlocked;
  assign(x.view, centers.view, labels.output(),
         distances != nullptr ? std::optional(distances->output()) : std::nullopt, run);
}

template <class T>
nb::object to_numpy(const std::vector<T>& values) {
  return nb::ndarray<nb::numpy, T>(const_cast<T*>(values.data()), {values.size()})
      .cast(nb::rv_policy::copy);
}

nb::object run_representatives(const Array& x, const Array& centers, const RunOptions& run) {
  std::vector<int64_t> rows;
  {
    const nb::gil_scoped_release unlocked;
    rows = representatives(x.view, centers.view, run);
  }
  return to_numpy(rows);
}

}  // namespace

void bind_kmeans(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<RunOptions>(module, "RunOptions").def("__init__", make_run_options);

  nb::enum_<Seeding>(module, "Seeding")
      .value("kmeans_plus_plus", Seeding::kmeans_plus_plus)
      .value("random", Seeding::random)
      .value("spaced", Seeding::spaced);

  nb::class_<Clusters>(module, "Clusters")
      .def_prop_ro("centers", [](const Clusters& fit) { return to_numpy(fit.centers); })
      .def_prop_ro("counts", [](const Clusters& fit) { return to_numpy(fit.counts); })
      .def_ro("center_type", &Clusters::center_type)
      .def_ro("inertia", &Clusters::inertia)
      .def_ro("moved", &Clusters::moved)
      .def_ro("converged", &Clusters::converged)
      .def_ro("num_distinct_rows", &Clusters::num_distinct_rows);

  module.def("distance_type", distance_type);
  module.def("kmeans", run_kmeans, "x"_a, "k"_a, "labels"_a, "init"_a, "weights"_a.none(),
             "max_iter"_a, "tol"_a, "n_init"_a, "seed"_a, "callback"_a.none(), "run"_a);
  module.def("assign", run_assign, "x"_a, "centers"_a, "labels"_a, "distances"_a.none(), "run"_a);
  module.def("representatives", run_representatives);
}

}  // namespace warptally::python
