#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "ops/checks.hpp"

namespace warptally::python {
namespace {

constexpr size_t kNumTypes = static_cast<size_t>(ElementType::float64) + 1;

// These are made with the module, and never freed.
std::array<nb::handle, kNumTypes> type_names;
nb::handle known_dtypes;  // a dict: each NumPy type met so far, to its name and its byte order

std::optional<ElementType> element_type_of(nb::dlpack::dtype dtype) {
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
  return std::nullopt;
}

std::optional<ArrayView> view_from(const nb::dlpack::dltensor& tensor) {
  ArrayView view;
  switch (tensor.device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      break;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      view.device = Device::cuda(tensor.device.device_id);
      break;
    default:
      return std::nullopt;
  }
  const std::optional<ElementType> type = element_type_of(tensor.dtype);
  if (!type) return std::nullopt;
  view.data = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  view.type = *type;
  view.shape.assign(tensor.shape, tensor.shape + tensor.ndim);
  view.byte_strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  // Unsigned, so that a negative stride survives a producer that divided it as unsigned.
  for (int64_t& stride : view.byte_strides)
    stride = static_cast<int64_t>(static_cast<uint64_t>(stride) * (tensor.dtype.bits / 8));
  return view;
}

// The start of DLPack's DLPackExchangeAPI, by which a library describes an array without
// allocating.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  void* unused[4];
  int (*describe)(void* array, nb::dlpack::dltensor* description);  // may be null
};

const ExchangeApi* exchange_api_of(nb::handle source) {
  if (PyCapsule_CheckExact(source.ptr())) return nullptr;
  const nb::object capsule = nb::getattr(source.type(), "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->major_version == 1 && api->describe != nullptr ? api : nullptr;
}

// `out` is a dense NumPy array of the same shape and element size.
void copy_to_host(const Array& array, const Array& out, const RunOptions& run) {
  if (array.view.size() == 0) return;
  detail::Call call(run, array.view);
  call.pack_into(array.view, call.host(), out.output().data);
}

}  // namespace

nb::handle name_in_python(ElementType type) { return type_names[static_cast<size_t>(type)]; }

std::optional<ElementType> type_named(nb::handle name) {
  auto* found = std::ranges::find_if(type_names, [&](nb::handle own) { return own.is(name); });
  if (found == type_names.end() && nb::isinstance<nb::str>(name)) {
    found = std::ranges::find_if(
        type_names, [&](nb::handle own) { return PyUnicode_Compare(own.ptr(), name.ptr()) == 0; });
  }
  if (found == type_names.end()) return std::nullopt;
  return static_cast<ElementType>(found - type_names.begin());
}

// NumPy's bfloat16, its other byte order and its odd strides have no DLPack form. Asking for no
// format lets it lend them all as buffers.
std::optional<Array> from_numpy(nb::handle array) {
  const nb::object dtype = array.attr("dtype");
  nb::handle form = PyDict_GetItem(known_dtypes.ptr(), dtype.ptr());
  if (!form.is_valid()) {  // NumPy takes microseconds to give a name
    const std::optional<ElementType> type = type_named(nb::object(dtype.attr("name")));
    if (!type) return std::nullopt;
    const nb::tuple found = nb::make_tuple(*type, dtype.attr("isnative"));
    known_dtypes[dtype] = found;
    form = found;
  }
  ArrayView view;
  view.type = nb::cast<ElementType>(nb::handle(PyTuple_GetItem(form.ptr(), 0)));
  view.byte_swapped = PyTuple_GetItem(form.ptr(), 1) != Py_True;
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> lease(&buffer, PyBuffer_Release);
  view.data = buffer.buf;
  view.shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  view.byte_strides.assign(buffer.strides, buffer.strides + buffer.ndim);
  return Array{std::move(view), nb::borrow(array), {}};
}

std::optional<Array> from_dlpack(nb::handle source) {
  Array array{{}, nb::borrow(source), {}};
  nb::dlpack::dltensor description;
  if (const ExchangeApi* api = exchange_api_of(source)) {
    if (api->describe(source.ptr(), &description) != 0) throw nb::python_error();
  } else {
    if (!nb::try_cast(source, array.tensor, false)) return std::nullopt;
    const nb::ndarray<nb::ro>& tensor = array.tensor;
    description = {
        const_cast<void*>(tensor.data()),         {tensor.device_type(), tensor.device_id()},
        static_cast<int32_t>(tensor.ndim()),      tensor.dtype(),
        const_cast<int64_t*>(tensor.shape_ptr()), const_cast<int64_t*>(tensor.stride_ptr())};
  }
  std::optional<ArrayView> view = view_from(description);
  if (!view) return std::nullopt;
  array.view = *std::move(view);
  return array;
}

nb::object to_numpy_floats(const std::vector<double>& values, ElementType type) {
  const detail::DefaultFloatEnvironment environment;
  if (type == ElementType::float64) return to_numpy(values);
  const nb::object floats = to_numpy(std::vector<float>(values.begin(), values.end()));
  return type == ElementType::float16 ? call_python(floats.attr("astype"), ElementType::float16)
                                      : floats;
}

OutputView Array::output() const {
  OutputView result(static_cast<uint8_t*>(const_cast<void*>(view.data)), view.size(), view.device);
  result.type = view.type;
  result.is_disposable = true;
  return result;
}

void bind_arrays(nb::module_& module) {
  nb::list names;
  for (size_t i = 0; i < kNumTypes; ++i) {
    type_names[i] =
        PyUnicode_InternFromString(detail::name_of(static_cast<ElementType>(i)).c_str());
    names.append(type_names[i]);
  }
  module.attr("ELEMENT_TYPES") = nb::frozenset(names);
  known_dtypes = nb::dict().release();

  nb::class_<Array>(module, "Array")
      .def_prop_ro("type", [](const Array& array) { return array.view.type; })
      .def_prop_ro("shape", [](const Array& array) { return array.view.shape; });
  module.def("copy_to_host", copy_to_host, ReleasesGil());
}

}  // namespace warptally::python
