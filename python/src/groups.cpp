// `_groups.py` passes its arguments on as they came.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "call.hpp"
#include "ops/keyed_rows.hpp"
#include "ops/look_up.hpp"
#include "result_types.hpp"

namespace warptally::python {
namespace {

using nb::handle;

Invalid read_invalid(const Call& call, handle invalid) {
  constexpr std::string_view kNames[] = {"raise", "drop"};
  return call.choice("invalid", invalid, kNames) == 0 ? Invalid::raise : Invalid::drop;
}

int64_t read_size(const Call& call, std::string_view argument, handle size, int64_t least = 0) {
  return nb::cast<int64_t>(call.integer(argument, size, least, 31));
}

int64_t count_groups(const Call& call, std::string_view argument, const Array& keys,
                     const RunOptions& run) {
  const GroupOptions options = with_run_options(GroupOptions{}, call.beside(keys, run));
  return without_gil([&] {
    return find_num_groups(detail::Checks(call.function()), argument, keys.view, options);
  });
}

nb::object run_bincount(handle x, handle weights, handle minlength, handle length, handle dtype,
                        handle invalid, handle device, handle threads, handle ranks) {
  const Call call("bincount", x, ranks);
  const Invalid treatment = read_invalid(call, invalid);
  const RunOptions run = call.run_options(device, threads);
  const Array keys = call.array("x", x);
  const std::optional<Array> factors = call.optional_array("weights", weights);
  const int64_t least = read_size(call, "minlength", minlength);
  const int64_t size = length.is_none() ? std::max(least, count_groups(call, "x", keys, run))
                                        : read_size(call, "length", length, least);
  const Result out = call.result({&size, 1}, call.dtype(dtype, count_type(type_of(factors))));
  const GroupOptions options = with_run_options(
      GroupOptions{.length = size, .weights = view_of(factors), .invalid = treatment}, run);
  without_gil([&] { bincount(keys.view, out.view.output(), options); });
  return call.finished(out.array);
}

template <bool kAreMeans>
nb::object run_groups(handle values, handle keys, handle num_groups, handle weights, handle dtype,
                      handle invalid, handle empty, handle device, handle threads, handle ranks) {
  const Call call(kAreMeans ? "group_mean" : "group_sum", values, ranks);
  const RunOptions run = call.run_options(device, threads);
  GroupOptions options =
      with_run_options(GroupOptions{.invalid = read_invalid(call, invalid)}, run);
  const Array rows = call.array("values", values);
  const Array groups = call.array("keys", keys);
  const std::optional<Array> factors = call.optional_array("weights", weights);
  options.weights = view_of(factors);
  std::vector<int64_t> shape = rows.view.shape;
  shape.resize(std::max<size_t>(shape.size(), 1));
  options.length = shape[0] = num_groups.is_none() ? count_groups(call, "keys", groups, run)
                                                   : read_size(call, "num_groups", num_groups);
  const ElementType type =
      call.dtype(dtype, (kAreMeans ? mean_type : sum_type)(rows.view.type, type_of(factors)));
  if (kAreMeans) options.empty = call.empty_mean(empty, type);
  const Result out = call.result(shape, type);
  without_gil([&] {
    kAreMeans ? group_mean(rows.view, groups.view, out.view.output(), options)
              : group_sum(rows.view, groups.view, out.view.output(), options);
  });
  return call.finished(out.array);
}

int64_t run_num_groups(std::string function, std::string_view argument, handle keys) {
  const Call call(std::move(function), keys, nb::none());
  return count_groups(call, argument, call.array(argument, keys),
                      call.run_options(nb::str("auto"), nb::none()));
}

// Each key's row of a contiguous table.
nb::object run_look_up(handle table, handle keys, handle threads) {
  const Call call("look_up_rows", table, nb::none());
  const Array rows = call.array("table", table);
  const Array places = call.array("keys", keys);
  std::vector<int64_t> shape = rows.view.shape;
  shape.at(0) = places.view.shape.at(0);
  const Result out = call.result(shape, rows.view.type);
  const RunOptions run = call.run_options(nb::str("auto"), threads);
  without_gil([&] { detail::look_up_rows(rows.view, places.view, out.view.output(), run); });
  return call.finished(out.array);
}

}  // namespace

void bind_groups(nb::module_& module) {
  def_taking_anything(module, "bincount", run_bincount);
  def_taking_anything(module, "group_sum", run_groups<false>);
  def_taking_anything(module, "group_mean", run_groups<true>);
  module.def("num_groups", run_num_groups);
  module.def("look_up_rows", run_look_up);
}

}  // namespace warptally::python
