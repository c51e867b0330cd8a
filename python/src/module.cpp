#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

NB_MODULE(_core, module) {
  using namespace warptally;
  namespace nb = nanobind;
  nb::set_leak_warnings(false);  // a daemon thread may still hold arrays at exit
  python::bind_arrays(module);
  python::bind_run_options(module);
  python::bind_call(module);
  python::bind_kmeans(module);
  python::bind_sums(module);
  python::bind_groups(module);
  python::bind_histograms(module);
  python::bind_accumulators(module);
  python::bind_tuning(module);

  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const WrongType& error) {
      PyErr_SetString(PyExc_TypeError, error.what());
    } catch (const std::domain_error& error) {
      PyErr_SetString(PyExc_ZeroDivisionError, error.what());
    }
  });

  module.def("version", version);
  module.def("vector_target", vector_target);
  module.def("devices", [] {
    std::vector<std::string> names;
    for (const Device& device : devices()) names.push_back(device.name());
    return names;
  });
}
