// `_sums.py` passes its arguments on as they came.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "call.hpp"
#include "result_types.hpp"

namespace warptally::python {
namespace {

using nb::handle;

SumOptions sum_options(const Call& call, const Array& x, handle axis, const RunOptions& run) {
  SumOptions options = with_run_options(SumOptions{}, run);
  if (!axis.is_none()) options.axes = call.axes(axis, "x", static_cast<int>(x.view.shape.size()));
  return options;
}

bool is_summed(const SumOptions& options, size_t axis) {
  return !options.axes || std::ranges::contains(*options.axes, static_cast<int>(axis));
}

std::vector<int64_t> result_shape(const Array& x, const SumOptions& options, handle keepdims) {
  const bool keeps_axes = is_true(keepdims);
  std::vector<int64_t> shape;
  for (size_t axis = 0; axis < x.view.shape.size(); ++axis) {
    if (!is_summed(options, axis)) {
      shape.push_back(x.view.shape[axis]);
    } else if (keeps_axes) {
      shape.push_back(1);
    }
  }
  return shape;
}

template <bool kAreMeans>
nb::object run_sum(handle x, handle axis, handle dtype, handle keepdims, handle skip_nan,
                   handle device, handle threads, handle ranks) {
  const Call call(kAreMeans ? "mean" : "sum", x, ranks);
  const RunOptions run = call.run_options(device, threads);
  const Array values = call.array("x", x);
  SumOptions options = sum_options(call, values, axis, run);
  options.skip_nan = is_true(skip_nan);
  const ElementType usual = (kAreMeans ? mean_type : sum_type)(values.view.type, {});
  const Result out = call.result(result_shape(values, options, keepdims), call.dtype(dtype, usual));
  without_gil([&] {
    kAreMeans ? mean(values.view, out.view.output(), options)
              : sum(values.view, out.view.output(), options);
  });
  return call.finished(out.array);
}

nb::object run_dot(handle x, handle y, handle dtype, handle device, handle threads, handle ranks) {
  const Call call("dot", x, ranks);
  const Array left = call.array("x", x);
  const Array right = call.array("y", y);
  const Result out = call.result({}, call.dtype(dtype, sum_type(left.view.type, right.view.type)));
  const RunOptions run = call.run_options(device, threads);
  without_gil([&] { dot(left.view, right.view, out.view.output(), run); });
  return call.finished(out.array);
}

// For two arrays of one shape, the sum of products in each row.
nb::object run_row_dots(handle x, handle y, handle dtype) {
  const Call call("row_dots", x, nb::none());
  const Array left = call.array("x", x);
  const Array right = call.array("y", y);
  SumOptions options =
      sum_options(call, left, nb::none(), call.run_options(nb::str("auto"), nb::none()));
  std::ranges::iota(options.axes.emplace(left.view.shape.size() - 1), 1);
  const Result out = call.result(std::span(left.view.shape).first(1), call.element_type(dtype));
  without_gil([&] { weighted_sum(left.view, right.view, out.view.output(), options); });
  return call.finished(out.array);
}

// Gives each result the number of its values, as the sum of that one number.
void write_counts(const Call& call, const Array& x, SumOptions options, const Array& out) {
  int64_t count = 1;
  for (const auto [axis, length] : std::views::enumerate(call.whole_shape(x)))
    count *= is_summed(options, axis) ? length : 1;
  ArrayView counts(&count, out.view.size(), Device::cpu());
  counts.byte_strides = {0};
  options.axes.emplace();
  options.comm = nullptr;
  without_gil([&] { sum(counts, out.output(), options); });
}

nb::object run_average(handle x, handle axis, handle weights, handle returned, handle dtype,
                       handle keepdims, handle device, handle threads, handle ranks) {
  const Call call("average", x, ranks);
  const RunOptions run = call.run_options(device, threads);
  const Array values = call.array("x", x);
  const std::optional<Array> factors = call.optional_array("weights", weights);
  const SumOptions options = sum_options(call, values, axis, run);
  if (factors && !options.axes && factors->view.shape != values.view.shape) {
    call.refuse(
        nb::module_::import_("warptally._sums").attr("AxisNeededError"), "Axis",
        "be specified when shapes of a and weights differ",
        "shapes " + detail::shape_text(values.view) + " and " + detail::shape_text(factors->view));
  }
  const std::vector<int64_t> shape = result_shape(values, options, keepdims);
  const ElementType type = call.dtype(dtype, mean_type(values.view.type, type_of(factors)));
  const Result out = call.result(shape, type);
  std::optional<Result> totals;
  if (is_true(returned)) totals = call.result(shape, type);
  if (factors) {
    const auto total_weights = totals.transform([](const Result& t) { return t.view.output(); });
    without_gil(
        [&] { average(values.view, factors->view, out.view.output(), options, total_weights); });
  } else {
    without_gil([&] { mean(values.view, out.view.output(), options); });
    if (totals) write_counts(call, values, options, totals->view);
  }
  if (!totals) return call.finished(out.array);
  return nb::make_tuple(call.finished(out.array), call.finished(totals->array));
}

}  // namespace

void bind_sums(nb::module_& module) {
  def_taking_anything(module, "sum", run_sum<false>);
  def_taking_anything(module, "mean", run_sum<true>);
  def_taking_anything(module, "dot", run_dot);
  def_taking_anything(module, "row_dots", run_row_dots);
  def_taking_anything(module, "average", run_average);
  const auto factor = nb::arg("factor") = nb::none();
  module.def("sum_type", sum_type, nb::arg(), factor);
  module.def("mean_type", mean_type, nb::arg(), factor);
  module.def("count_type", count_type, factor);
}

}  // namespace warptally::python
