#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"

namespace warptally::python {
namespace {

// Runs Python's signal handlers, and lets a KeyboardInterrupt unwind through the library.
void check_signals() {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// `lender.lend(bytes)` returns an Array. The lender outlives the options, which hold no reference,
// so that they can be copied without the GIL.
GpuAllocator allocator_from(nb::handle lender) {
  return [lender](size_t bytes) {
    const WithGil gil;
    nb::object loan = lender.attr("lend")(bytes);
    void* memory = nb::cast<const Array&>(loan).output().data;
    return std::shared_ptr<void>(memory, [owner = loan.release()](void* /*memory*/) {
      const WithGil releasing;
      owner.dec_ref();
    });
  };
}

void make_run_options(RunOptions* place, std::string_view device, int threads, uintptr_t stream,
                      nb::handle lender) {
  auto* handle = reinterpret_cast<Stream>(stream);  // NOLINT(performance-no-int-to-ptr)
  new (place) RunOptions{Device::parse(device), threads, handle, check_signals,
                         lender.is_none() ? GpuAllocator{} : allocator_from(lender)};
}

}  // namespace

void bind_run_options(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions")
      .def("__init__", make_run_options, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  // A call with nothing to do still refuses a device that cannot be used.
  module.def(
      "check_device",
      [](const RunOptions& run) {
        const std::vector<double> nothing;
        if (run.device.is_cuda()) dot(nothing, nothing, run);
      },
      ReleasesGil());
}

}  // namespace warptally::python
