// Python's threads share accumulators, so these never change one: `added` and `merged` return
// another.

#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace warptally::python {
namespace {

template <class Accumulator>
nb::class_<Accumulator> bind_shared_methods(nb::module_& module, const char* name) {
  return nb::class_<Accumulator>(module, name)
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
                    return without_gil([&] { return Accumulator::from_bytes(view); });
                  })
      .def("to_bytes",
           [](const Accumulator& self) {
             const std::vector<std::byte> bytes = without_gil([&] { return self.to_bytes(); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def(
          "merged",
          [](const Accumulator& self, const Accumulator& other, const RunOptions& run) {
            Accumulator next = self;
            next.merge(other, run);
            return next;
          },
          ReleasesGil())
      .def(
          "result",
          [](const Accumulator& self, const Array& out, const RunOptions& run) {
            self.result(out.output(), run);
          },
          ReleasesGil());
}

template <class Accumulator, class... Arguments>
Accumulator added(Accumulator next, const Arguments&... arguments) {
  next.add(arguments...);
  return next;
}

}  // namespace

void bind_accumulators(nb::module_& module) {
  bind_shared_methods<Sum>(module, "Sum")
      .def(nb::init<ElementType>())
      .def(
          "added",
          [](const Sum& self, const Array& x, const RunOptions& run) {
            return added(self, x.view, run);
          },
          ReleasesGil())
      .def(
          "mean",
          [](const Sum& self, const Array& out, const RunOptions& run) {
            self.mean(out.output(), run);
          },
          ReleasesGil())
      .def_prop_ro("count", &Sum::count)
      .def_prop_ro("type", &Sum::type);

  bind_shared_methods<GroupSum>(module, "GroupSum")
      .def(nb::init<int64_t, ElementType>())
      .def(
          "added",
          [](const GroupSum& self, const Array& values, const Array& keys, const RunOptions& run) {
            return added(self, values.view, keys.view, run);
          },
          ReleasesGil())
      .def(
          "mean",
          [](const GroupSum& self, const Array& out, double empty, const RunOptions& run) {
            self.mean(out.output(), empty, run);
          },
          ReleasesGil())
      .def(
          "counts",
          [](const GroupSum& self, const Array& out, const RunOptions& run) {
            self.counts(out.output(), run);
          },
          ReleasesGil())
      .def_prop_ro("shape", &GroupSum::shape)
      .def_prop_ro("type", &GroupSum::type);

  bind_shared_methods<Histogram>(module, "Histogram")
      .def(nb::init<const Bins&>())
      .def(
          "added",
          [](const Histogram& self, const Array& x, const Array* weights, const RunOptions& run) {
            return added(self, x.view, optional_view(weights), run);
          },
          nb::arg(), nb::arg().none(), nb::arg(), ReleasesGil())
      .def_prop_ro("has_weights", &Histogram::has_weights)
      .def_prop_ro("edges",
                   [](const Histogram& self) { return Array{self.edges(), nb::find(self), {}}; });
}

}  // namespace warptally::python
