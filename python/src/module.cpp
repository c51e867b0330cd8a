#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

NB_MODULE(_core, module) {
  using namespace warptally;
  python::bind_arrays(module);
  python::bind_kmeans(module);
  python::bind_tuning(module);

  module.def("version", version);
  module.def("vector_target", vector_target);
  module.def("devices", [] {
    std::vector<std::string> names;
    for (const Device& device : devices()) names.push_back(device.name());
    return names;
  });
}
