#include <warptally/groups.hpp>

#include "ops/keyed_rows.hpp"
#include "ops/rounding_call.hpp"

namespace warptally {
namespace {

using detail::Checks;
using detail::keys_of;
using detail::kMaxGroups;

// `values` is null for counts.
void total_groups(std::string_view function, const ArrayView* values, const ArrayView* weights,
                  const ArrayView& keys, const OutputView& out, const GroupOptions& options) {
  const Checks checks(function);
  const bool is_bincount = function == "bincount";
  const std::string_view keys_name = is_bincount ? "x" : "keys";
  check_keys(checks, keys_name, keys);
  if (values != nullptr)
    check_rows(checks, is_bincount ? "weights" : "values", *values, keys, is_bincount);
  if (weights != nullptr) check_rows(checks, "weights", *weights, keys, true);
  const int64_t row_size = values != nullptr ? values->row_size() : 1;
  const int64_t length = options.length.value_or(row_size == 0 ? kMaxGroups : out.size / row_size);
  check_num_groups(checks, length);
  checks.output("out", out, out.type, checks.product("out", length, row_size));
  checks.result_type(out.type, {values, weights});

  const bool raises = options.invalid == Invalid::raise;
  const bool always_fits =
      kernels::is_float(out.type) || (values == nullptr && kernels::element_bytes(out.type) == 8);
  detail::RoundingCall call(checks, checks.run_options(options),
                            is_bincount || values == nullptr ? keys : *values, out,
                            raises || !always_fits);
  detail::KeyedRows rows;
  rows.keys = keys_of(call.bring(keys), length, raises ? call.results().faults : nullptr);
  if (values != nullptr) {
    const ArrayView brought = call.bring(*values);
    const ArrayView factors = weights != nullptr ? call.bring(*weights) : ArrayView{};
    rows = detail::keyed_rows(rows.keys, brought, weights != nullptr ? &factors : nullptr);
  }
  call.results().are_means = function == "group_mean";
  call.results().empty = options.empty;
  total_by_key(call.backend(), rows, call.results());

  const kernels::Faults faults = call.read_faults();
  refuse_bad_key(checks, keys_name, call.backend(), rows.keys, faults);
  call.finish(faults);
}

const ArrayView* weights_of(const GroupOptions& options) {
  return options.weights ? &*options.weights : nullptr;
}

}  // namespace

int64_t num_groups(const ArrayView& keys, const GroupOptions& options) {
  const Checks checks("num_groups");
  check_keys(checks, "keys", keys);
  if (options.length) {
    check_num_groups(checks, *options.length);
    return *options.length;
  }
  // This reads the keys once, so it is never worth moving them for.
  RunOptions run = checks.run_options(options);
  run.device = {};
  detail::Call call(run, keys);
  return count_groups(checks, call.backend(), keys, kMaxGroups, false);
}

void bincount(const ArrayView& keys, const OutputView& out, const GroupOptions& options) {
  total_groups("bincount", weights_of(options), nullptr, keys, out, options);
}

void group_sum(const ArrayView& values, const ArrayView& keys, const OutputView& out,
               const GroupOptions& options) {
  total_groups("group_sum", &values, weights_of(options), keys, out, options);
}

void group_mean(const ArrayView& values, const ArrayView& keys, const OutputView& out,
                const GroupOptions& options) {
  total_groups("group_mean", &values, weights_of(options), keys, out, options);
}

}  // namespace warptally
