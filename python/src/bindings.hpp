// The extension reads arguments and forwards. Python's signatures and docstrings are in the
// package.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <unistd.h>

#include <warptally/warptally.hpp>

namespace warptally::python {

namespace nb = nanobind;

// A daemon thread that asks for the GIL while Python shuts down is ended by unwinding its stack,
// which our destructors cannot survive. So, like Python 3.14, these let it sleep until the exit.
template <class Take>
void take_gil(Take take) {
  try {
    take();
  } catch (...) {
    for (;;) pause();
  }
}

// Python code lets go of the GIL and asks for it again, so it is always called through this.
template <class Call>
nb::object run_python(Call call) {
  PyObject* result = nullptr;
  take_gil([&] { result = call(); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return [&](const auto&... objects) {
    return run_python(
        [&] { return PyObject_CallFunctionObjArgs(function.ptr(), objects.ptr()..., nullptr); });
  }(nb::cast(arguments)...);
}

class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

using ReleasesGil = nb::call_guard<WithoutGil>;

template <class Work>
auto without_gil(Work work) {
  const WithoutGil unlocked;
  return work();
}

class WithGil {
 public:
  WithGil() {
    while (Py_IsInitialized() == 0) pause();
    take_gil([&] { state_ = PyGILState_Ensure(); });
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

// A view, and whatever keeps its memory alive.
struct Array {
  ArrayView view;
  nb::object owner;
  nb::ndarray<nb::ro> tensor;

  // For the fresh contiguous arrays that the package allocates for results.
  [[nodiscard]] OutputView output() const;
};

// Both give nothing for a type or a device that we do not take.
std::optional<Array> from_numpy(nb::handle array);
// From a capsule, or from an array that is ready to be read.
std::optional<Array> from_dlpack(nb::handle source);

template <class T>
nb::object to_numpy(const std::vector<T>& values) {
  return nb::ndarray<nb::numpy, T>(const_cast<T*>(values.data()), {values.size()})
      .cast(nb::rv_policy::copy);
}

// For values that `type` holds. They are narrowed here, where flush-to-zero is off.
nb::object to_numpy_floats(const std::vector<double>& values, ElementType type);

inline std::optional<ArrayView> optional_view(const Array* array) {
  return array != nullptr ? std::optional(array->view) : std::nullopt;
}

inline std::optional<ArrayView> view_of(const std::optional<Array>& array) {
  return optional_view(array ? &*array : nullptr);
}

inline std::optional<ElementType> type_of(const std::optional<Array>& array) {
  return array.transform([](const Array& given) { return given.view.type; });
}

inline bool is_true(nb::handle value) { return static_cast<bool>(nb::bool_(value)); }

// Options under which Ctrl-C stops a call. `ranks` is None, or a `_ranks.Ranks` that outlives them.
RunOptions interruptible(int threads, nb::handle ranks);

// The operation's options, with those that every operation takes filled in.
template <class Options>
Options with_run_options(Options options, const RunOptions& run) {
  options.device = run.device;
  options.threads = run.threads;
  options.stream = run.stream;
  options.check_interrupt = run.check_interrupt;
  options.allocator = run.allocator;
  options.comm = run.comm;
  return options;
}

// Python knows an element type by its name, which is also NumPy's and PyTorch's.
nb::handle name_in_python(ElementType type);
std::optional<ElementType> type_named(nb::handle name);

// For a function that checks its own arguments, any of which may be None.
template <class... Handles>
void def_taking_anything(nb::module_& module, const char* name,
                         nb::object (*function)(Handles...)) {
  module.def(name, function, (std::ignore = Handles{}, nb::arg().none())...);
}

void bind_call(nb::module_& module);
void bind_run_options(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_kmeans(nb::module_& module);
void bind_sums(nb::module_& module);
void bind_groups(nb::module_& module);
void bind_histograms(nb::module_& module);
void bind_accumulators(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace warptally::python

template <>
struct nanobind::detail::type_caster<warptally::ElementType> {
  NB_TYPE_CASTER(warptally::ElementType, const_name("str"))

  bool from_python(handle name, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto type = warptally::python::type_named(name);
    if (type) value = *type;
    return type.has_value();
  }

  static handle from_cpp(Value type, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return warptally::python::name_in_python(type).inc_ref();
  }
};
