#include "call.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cmath>

namespace warptally::python {
namespace {

std::string text_of(nb::handle value) { return nb::cast<std::string>(nb::str(value)); }
std::string short_repr(nb::handle value) {
  return text_of(call_python(nb::module_::import_("reprlib").attr("repr"), value));
}
std::string numbers_text() {
  return text_of(nb::module_::import_("warptally._containers").attr("NUMBERS"));
}

// Found at the first call, since the command line prepares for NumPy after this module loads.
// Threads that race to it find the same things.
struct Imports {
  nb::handle library_of;
  nb::handle ndarray;
  nb::handle type_name;
};

const Imports& imports() {
  static Imports found;
  if (!found.library_of) {
    const nb::module_ libraries = nb::module_::import_("warptally._libraries");
    const auto keep = [](nb::object object) { return object.release(); };
    found = {keep(libraries.attr("library_of")),
             keep(nb::module_::import_("numpy").attr("ndarray")),
             keep(libraries.attr("type_name"))};
  }
  return found;
}

// A failure's traceback can lead from the ranks back to the call. They break such a cycle.
int traverse_call(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const Call& call = *nb::inst_ptr<Call>(self);
  Py_VISIT(call.ranks().ptr());
  Py_VISIT(call.library().ptr());
  return 0;
}

bool is_ndarray(nb::handle value) { return value.type().is(imports().ndarray); }

}  // namespace

Call::Call(std::string function, nb::handle first, nb::handle ranks)
    : function_(std::move(function)),
      ranks_(nb::borrow(ranks)),
      library_(call_python(imports().library_of, first)) {}

void Call::refuse(nb::handle kind, std::string_view argument, const std::string& rule,
                  const std::string& value) const {
  PyErr_SetObject(kind.ptr(), nb::cast(message(argument, rule, value)).ptr());
  throw nb::python_error();
}

nb::int_ Call::integer(std::string_view argument, nb::handle value, int64_t least, int bits) const {
  auto number = nb::steal<nb::int_>(PyNumber_Index(value.ptr()));
  if (!number.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    const nb::python_error error;
    refuse(PyExc_TypeError, argument, "be an integer",
           short_repr(value) + " (" + text_of(error.value()) + ")");
  }
  const auto refuse_unless = [&](const std::string& rule) {
    refuse(PyExc_ValueError, argument, rule, text_of(number));
  };
  if (number < nb::int_(least))
    refuse_unless(least != 0 ? "be at least " + std::to_string(least) : "not be negative");
  if (number > nb::int_(UINT64_MAX >> (64 - bits)))
    refuse_unless("be below 2^" + std::to_string(bits));
  return number;
}

double Call::number(std::string_view argument, nb::handle value) const {
  if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (!nb::hasattr(value, "__float__") || nb::isinstance<nb::str>(value) ||
      nb::getattr(value, "ndim", nb::int_(0)) > nb::int_(0)) {
    refuse(PyExc_TypeError, argument, "be a number", text_of(nb::repr(value)));
  }
  try {
    const detail::DefaultFloatEnvironment environment;
    return nb::cast<double>(nb::float_(value));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_OverflowError)) throw;
  }
  refuse(PyExc_ValueError, argument, "fit float64", short_repr(value));
}

size_t Call::choice(std::string_view argument, nb::handle value,
                    std::span<const std::string_view> names) const {
  if (std::string_view given; nb::try_cast(value, given)) {
    const auto found = std::ranges::find(names, given);
    if (found != names.end()) return found - names.begin();
  }
  std::string rule;
  for (const std::string_view name : names)
    rule += (rule.empty() ? "be '" : " or '") + std::string(name) + "'";
  refuse(PyExc_ValueError, argument, rule, text_of(nb::repr(value)));
}

std::vector<int> Call::axes(nb::handle axis, const std::string& argument, int rank) const {
  // NumPy takes a microsecond to say so.
  if (int index = 0; nb::try_cast(axis, index, false) && -rank <= index && index < rank)
    return {(index + rank) % rank};
  try {
    return nb::cast<std::vector<int>>(call_python(
        nb::module_::import_("numpy.lib.array_utils").attr("normalize_axis_tuple"), axis, rank));
  } catch (const nb::python_error& error) {
    const std::string found = text_of(nb::repr(axis));
    if (error.matches(PyExc_TypeError))
      refuse(PyExc_TypeError, "axis", "be an integer or a tuple of them", found);
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_OverflowError)) throw;
    refuse(error.matches(PyExc_IndexError) ? error.type() : nb::handle(PyExc_ValueError), "axis",
           "name different axes of the " + std::to_string(rank) + " that " + argument + " has",
           found);
  }
}

ElementType Call::element_type(nb::handle dtype) const {
  nb::object name;
  try {
    name = call_python(imports().type_name, dtype);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    name = nb::repr(dtype);
  }
  if (const std::optional<ElementType> type = type_named(name)) return *type;
  refuse(PyExc_TypeError, "dtype", "be an integer or float type", text_of(name));
}

double Call::empty_mean(nb::handle empty, ElementType type) const {
  const double mean = number("empty", empty);
  if (!kernels::is_float(type) && std::abs(mean) >= 0x1p53) {  // it may have been rounded
    refuse(PyExc_ValueError, "empty", "be within 2^53 for an integer dtype",
           text_of(nb::repr(nb::float_(mean))));
  }
  return mean;
}

RunOptions Call::run_options(nb::handle device, nb::handle threads) const {
  RunOptions run = interruptible(
      threads.is_none() ? 0 : nb::cast<int>(integer("threads", threads, 1, 31)), ranks_);
  try {
    run.device = Device::parse(nb::cast<std::string_view>(nb::str(device)));  // or a torch.device
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(function_ + ": " + error.what());
  }
  if (!library_.attr("gpu").is_none()) {
    run.stream = static_cast<Stream>(PyLong_AsVoidPtr(library_.attr("stream").ptr()));
    run.allocator = [this](size_t bytes) { return lend(bytes); };
  }
  return run;
}

RunOptions Call::beside(const Array& array, RunOptions run) const {
  const Device holder = array.view.device;
  if (holder.is_cuda() && !library_.attr("gpu").equal(nb::int_(holder.index))) {
    run.stream = nullptr;  // both are another GPU's
    run.allocator = {};
  }
  return run;
}

// Scratch memory for the core, from the library's own allocator.
std::shared_ptr<void> Call::lend(size_t bytes) const {
  const WithGil gil;
  Result loan = result(std::array{static_cast<int64_t>(bytes)}, ElementType::uint8);
  return {loan.view.output().data, [owner = loan.array.release()](void* /*memory*/) {
            const WithGil releasing;
            owner.dec_ref();
          }};
}

std::optional<Array> Call::exported(std::string_view argument, nb::handle value) const {
  const auto refusal = [&] {
    return message(argument, "be a dense array of " + numbers_text() + " on the CPU or a CUDA GPU",
                   text_of(value.type().attr("__name__")) + " of " +
                       text_of(nb::getattr(value, "dtype", nb::str("another kind"))));
  };
  try {
    const nb::object source = call_python(library_.attr("export"), value);
    if (source.is_none()) return std::nullopt;
    if (std::optional<Array> view = from_dlpack(source)) return view;
  } catch (nb::python_error& error) {
    const std::array kinds{PyExc_TypeError, PyExc_BufferError, PyExc_ValueError, PyExc_RuntimeError,
                           PyExc_AttributeError};
    if (std::ranges::none_of(kinds, [&](PyObject* kind) { return error.matches(kind); })) throw;
    nb::raise_from(error, PyExc_TypeError, "%s", refusal().c_str());
  }
  throw WrongType(refusal());
}

Array Call::array(std::string_view argument, nb::handle value) const {
  nb::object plain = nb::borrow(value);
  if (!is_ndarray(value)) {
    if (std::optional<Array> view = exported(argument, value)) return *std::move(view);
    const nb::object wording = nb::cast(message(argument, "{}", "{}")).attr("format");
    plain =
        call_python(nb::module_::import_("warptally._containers").attr("to_numpy"), value, wording);
  }
  if (std::optional<Array> view = from_numpy(plain)) return *std::move(view);
  refuse(PyExc_TypeError, argument, "hold " + numbers_text(), text_of(plain.attr("dtype")));
}

std::vector<int64_t> Call::whole_shape(const Array& array) const {
  std::vector<int64_t> shape = array.view.shape;
  if (ranks_.is_none()) return shape;
  if (shape.empty()) shape = {1};
  shape[0] = nb::cast<int64_t>(call_python(ranks_.attr("total_rows"), shape[0]));
  return shape;
}

Result Call::result(std::span<const int64_t> shape, ElementType type) const {
  nb::list lengths;
  for (const int64_t length : shape) lengths.append(length);
  nb::object array;
  try {
    array = call_python(library_.attr("empty"), lengths, type);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    const std::string rule =
        "be one that the result's library has (NumPy gets bfloat16 from ml_dtypes)";
    nb::raise_from(error, PyExc_TypeError, "%s",
                   message("dtype", rule, detail::name_of(type)).c_str());
  }
  std::optional<Array> view = is_ndarray(array)
                                  ? from_numpy(array)
                                  : from_dlpack(call_python(library_.attr("export_own"), array));
  if (!view) throw WrongType(function_ + ": no result can be written to " + short_repr(array));
  return {std::move(array), *std::move(view)};
}

void bind_call(nb::module_& module) {
  using namespace nb::literals;
  const auto given = nb::arg();
  const auto any = nb::arg().none();
  const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse_call)}, {}};
  nb::class_<Call>(module, "Call", nb::type_slots(slots))
      .def(nb::init<std::string, nb::handle, nb::handle>(), given, any, "ranks"_a = nb::none())
      .def_prop_ro("function", &Call::function)
      .def_prop_ro("library", &Call::library)
      .def_prop_ro("ranks", &Call::ranks)
      .def("message", &Call::message)
      .def("integer", &Call::integer, given, any, given, "bits"_a = 63)
      .def("number", &Call::number, given, any)
      .def(
          "choice",
          [](const Call& call, std::string_view argument, nb::handle value,
             const std::vector<std::string_view>& names) {
            return call.choice(argument, value, names);
          },
          given, any, given)
      .def("axes", &Call::axes, any, given, given)
      .def("element_type", &Call::element_type, any)
      .def("dtype", &Call::dtype, any, given)
      .def("empty_mean", &Call::empty_mean, any, given)
      .def("run_options", &Call::run_options, any, any)
      .def("array", &Call::array, given, any)
      .def("whole_shape", &Call::whole_shape)
      .def("result",
           [](const Call& call, const std::vector<int64_t>& shape, ElementType type) {
             Result result = call.result(shape, type);
             return std::pair(std::move(result.array), std::move(result.view));
           })
      .def("finished", &Call::finished);
}

}  // namespace warptally::python
