#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings.hpp"
#include "ops/collective.hpp"

namespace warptally::python {
namespace {

// Runs Python's signal handlers, and lets a KeyboardInterrupt unwind through the library.
void check_signals() {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

Communicator::Message to_message(const nb::bytes& bytes) {
  Communicator::Message words(bytes.size() / sizeof(int64_t));
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(int64_t));
  return words;
}

nb::bytes to_bytes(const Communicator::Message& words) {
  return nb::bytes(words.data(), words.size() * sizeof(int64_t));
}

// Forwards to a `_ranks.Ranks`, which outlives the options.
class PythonRanks final : public Communicator {
 public:
  explicit PythonRanks(nb::handle ranks)
      : ranks_(ranks),
        rank_(nb::cast<int>(ranks.attr("rank"))),
        can_add_(nb::hasattr(ranks, "add")) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] bool can_add() const override { return can_add_; }
  [[nodiscard]] bool shares_failures() const override { return true; }

  Message all_reduce(Message mine) override {
    const WithGil gil;
    return to_message(nb::cast<nb::bytes>(call_python(ranks_.attr("all_reduce"), to_bytes(mine))));
  }

  void add(std::span<int64_t> words) override {
    const WithGil gil;
    const nb::ndarray<nb::numpy, uint64_t> view(words.data(), {words.size()});
    call_python(ranks_.attr("add"), nb::cast(view, nb::rv_policy::reference));
  }

 private:
  nb::handle ranks_;
  int rank_;
  bool can_add_;
};

nb::bytes combine(const nb::bytes& lower, const nb::bytes& higher) {
  Communicator::Message first = to_message(lower);
  const Communicator::Message second = to_message(higher);
  return to_bytes(without_gil([&] { return Communicator::combine(std::move(first), second); }));
}

std::optional<nb::bytes> meeting_of_like_ranks(const nb::bytes& own,
                                               const std::vector<int64_t>& row_counts) {
  const auto all = detail::meeting_of_like_ranks(to_message(own), row_counts);
  return all ? std::optional(to_bytes(*all)) : std::nullopt;
}

}  // namespace

RunOptions interruptible(int threads, nb::handle ranks) {
  return {.threads = threads,
          .check_interrupt = check_signals,
          .comm = ranks.is_none() ? nullptr : std::make_shared<PythonRanks>(ranks)};
}

void bind_run_options(nb::module_& module) {
  const nb::class_<RunOptions> opaque(module, "RunOptions");
  module.def("call_in_default_float_mode", [](const nb::callable& function, const nb::args& args,
                                              const nb::kwargs& kwargs) {
    const detail::DefaultFloatEnvironment environment;
    return run_python([&] { return PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()); });
  });
  module.def("combine", combine);
  module.def("meeting_of_like_ranks", meeting_of_like_ranks);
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
