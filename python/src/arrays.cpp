#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "ops/call.hpp"

namespace warptally::python {
namespace {

ElementType element_type_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  using enum ElementType;
  struct Match {
    Code code;
    int bits;
    ElementType type;
  };
  constexpr Match kMatches[] = {
      {Code::Bool, 8, boolean},    {Code::Int, 8, int8},       {Code::Int, 16, int16},
      {Code::Int, 32, int32},      {Code::Int, 64, int64},     {Code::UInt, 8, uint8},
      {Code::UInt, 16, uint16},    {Code::UInt, 32, uint32},   {Code::UInt, 64, uint64},
      {Code::Float, 16, float16},  {Code::Float, 32, float32}, {Code::Float, 64, float64},
      {Code::Bfloat, 16, bfloat16}};
  for (const auto& [code, bits, type] : kMatches) {
    if (dtype.code == static_cast<uint8_t>(code) && dtype.bits == bits && dtype.lanes == 1) {
      return type;
    }
  }
  throw nb::type_error("unsupported element type");
}

Array from_dlpack(const nb::ndarray<nb::ro>& tensor) {
  Array array{{}, {}, tensor};
  ArrayView& view = array.view;
  view.data = tensor.data();
  view.type = element_type_of(tensor.dtype());
  for (size_t axis = 0; axis < tensor.ndim(); ++axis) {
    view.shape.push_back(static_cast<int64_t>(tensor.shape(axis)));
    // Unsigned, so that a negative stride survives a producer that divided it as unsigned.
    view.byte_strides.push_back(
        static_cast<int64_t>(static_cast<uint64_t>(tensor.stride(axis)) * tensor.itemsize()));
  }
  switch (tensor.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return array;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      view.device = Device::cuda(tensor.device_id());
      return array;
    default:
      throw nb::type_error("unsupported device");
  }
}

// NumPy's bfloat16, its other byte order and its odd strides have no DLPack form.
Array from_host_memory(nb::object owner, uintptr_t address, ElementType type,
                       std::vector<int64_t> shape, std::vector<int64_t> byte_strides,
                       bool byte_swapped) {
  Array array{{}, std::move(owner), {}};
  array.view.data = reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
  array.view.type = type;
  array.view.shape = std::move(shape);
  array.view.byte_strides = std::move(byte_strides);
  array.view.byte_swapped = byte_swapped;
  return array;
}

// `out` is a dense NumPy array of the same shape and element size.
void copy_to_host(const Array& array, const Array& out, const RunOptions& run) {
  if (array.view.size() == 0) return;
  detail::Call call(run, array.view);
  call.pack_into(array.view, call.host(), out.output().data);
}

}  // namespace

nb::object to_numpy_floats(const std::vector<double>& values, ElementType type) {
  const detail::DefaultFloatEnvironment environment;
  if (type == ElementType::float64) return to_numpy(values);
  const nb::object floats = to_numpy(std::vector<float>(values.begin(), values.end()));
  return type == ElementType::float16 ? floats.attr("astype")("float16") : floats;
}

OutputView Array::output() const {
  OutputView result(static_cast<uint8_t*>(const_cast<void*>(view.data)), view.size(), view.device);
  result.type = view.type;
  result.is_disposable = true;
  return result;
}

void bind_arrays(nb::module_& module) {
  using enum ElementType;
  nb::enum_<ElementType>(module, "ElementType")
      .value("bool", boolean)
      .value("int8", int8)
      .value("int16", int16)
      .value("int32", int32)
      .value("int64", int64)
      .value("uint8", uint8)
      .value("uint16", uint16)
      .value("uint32", uint32)
      .value("uint64", uint64)
      .value("float16", float16)
      .value("bfloat16", bfloat16)
      .value("float32", float32)
      .value("float64", float64);

  nb::class_<Array>(module, "Array")
      .def_static("from_dlpack", from_dlpack, nb::arg("capsule").noconvert())
      .def_static("from_host_memory", from_host_memory)
      .def_prop_ro("type", [](const Array& array) { return array.view.type; })
      .def_prop_ro("gpu",
                   [](const Array& array) {
                     return array.view.device.is_cuda() ? array.view.device.index : -1;
                   })
      .def_prop_ro("shape", [](const Array& array) { return array.view.shape; });
  module.def("copy_to_host", copy_to_host, ReleasesGil());
}

}  // namespace warptally::python
