#include <warptally/groups.hpp>

#include "ops/rounding_call.hpp"
#include "totals/by_key.hpp"

namespace warptally {
namespace {

using detail::Checks;

constexpr int64_t kMaxGroups = INT32_MAX;

void check_keys(const Checks& checks, std::string_view argument, const ArrayView& keys) {
  checks.array(argument, keys);
  if (keys.shape.size() != 1) checks.refuse_shape(argument, "be a vector", keys);
  if (keys.shape[0] > detail::kMaxKeyedRows)
    checks.refuse_shape(argument, "have at most 2^34 rows", keys);
  if (kernels::is_float(keys.type) && keys.shape[0] > 0) {
    checks.refuse_type(argument, "be integers or bools", keys.type);
  }
}

void check_length(const Checks& checks, int64_t length) {
  checks.at_least("the number of groups", length, 0);
  if (length > kMaxGroups)
    checks.refuse("the number of groups", "be below 2^31", std::to_string(length));
}

kernels::Keys keys_of(const ArrayView& keys, int64_t num_groups, kernels::Faults* faults) {
  return {detail::operand_of(keys), keys.byte_strides[0], keys.shape[0],
          static_cast<uint32_t>(num_groups), faults};
}

[[noreturn]] void refuse_key(const Checks& checks, std::string_view argument,
                             detail::Backend& backend, const kernels::Keys& keys, int64_t row) {
  const std::string key = detail::element_text(backend, keys.operand, row * keys.stride);
  const std::string bound =
      keys.num_groups == kMaxGroups ? "2^31 - 1" : std::to_string(keys.num_groups);
  checks.refuse(argument, key.starts_with('-') ? "be at least 0" : "be below " + bound,
                key + " in row " + std::to_string(row));
}

// `values` is null for counts.
void total_groups(std::string_view function, const ArrayView* values, const ArrayView* weights,
                  const ArrayView& keys, const OutputView& out, const GroupOptions& options) {
  const Checks checks(function);
  const bool is_bincount = function == "bincount";
  const std::string_view keys_name = is_bincount ? "x" : "keys";
  check_keys(checks, keys_name, keys);
  const auto check_rows = [&](std::string_view argument, const ArrayView& array, bool is_vector) {
    checks.array(argument, array);
    if (array.shape.empty() || array.shape[0] != keys.shape[0] ||
        (is_vector && array.shape.size() != 1)) {
      checks.refuse_shape(argument,
                          "have one " + std::string(is_vector ? "value" : "row") +
                              " for each of the " + std::to_string(keys.shape[0]) + " keys",
                          array);
    }
  };
  if (values != nullptr) check_rows(is_bincount ? "weights" : "values", *values, is_bincount);
  if (weights != nullptr) check_rows("weights", *weights, true);
  const int64_t row_size = values != nullptr ? values->row_size() : 1;
  const int64_t length = options.length.value_or(row_size == 0 ? kMaxGroups : out.size / row_size);
  check_length(checks, length);
  checks.output("out", out, out.type, checks.product("out", length, row_size));
  checks.result_type(out.type, {values, weights});

  const bool raises = options.invalid == Invalid::raise;
  const bool always_fits =
      kernels::is_float(out.type) || (values == nullptr && kernels::element_bytes(out.type) == 8);
  detail::RoundingCall call(checks, checks.run_options(options), is_bincount ? keys : *values, out,
                            raises || !always_fits);
  detail::KeyedRows rows;
  rows.keys = keys_of(call.bring(keys), length, raises ? call.results().faults : nullptr);
  if (values != nullptr) {
    const ArrayView brought = call.bring(*values);
    const ArrayView factors = weights != nullptr ? call.bring(*weights) : ArrayView{};
    const kernels::Operand factor_operand = detail::operand_of(factors);
    rows.addends = kernels::Addends::of(detail::operand_of(brought),
                                        weights != nullptr ? &factor_operand : nullptr);
    rows.row_strides = {brought.byte_strides[0], weights != nullptr ? factors.byte_strides[0] : 0};
    int64_t result_stride = 1;
    for (size_t axis = brought.shape.size() - 1; axis > 0; result_stride *= brought.shape[axis--]) {
      rows.row_axes.push_back(
          {brought.shape[axis], {brought.byte_strides[axis], 0, result_stride}});
    }
  }
  call.results().are_means = function == "group_mean";
  call.results().empty = options.empty;
  total_by_key(call.backend(), rows, call.results());

  const kernels::Faults faults = call.read_faults();
  if (faults.bad_key.found())
    refuse_key(checks, keys_name, call.backend(), rows.keys, faults.bad_key.position());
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
    check_length(checks, *options.length);
    return *options.length;
  }
  // This reads the keys once, so it is never worth moving them for.
  RunOptions run = checks.run_options(options);
  run.device = {};
  detail::Call call(run, keys);
  detail::Backend& backend = call.backend();
  const auto needed = detail::Buffer<uint64_t>::filled(backend, 1, 0);
  backend.run(kernels::FindLargestKey{keys_of(keys, 0, nullptr), needed.data()});
  if (const uint64_t length = needed.read()[0]; length <= kMaxGroups)
    return static_cast<int64_t>(length);

  const kernels::Keys checked = keys_of(keys, kMaxGroups, backend.watch_faults());
  backend.run(kernels::CheckKeys{checked});
  refuse_key(checks, "keys", backend, checked, backend.read_faults().bad_key.position());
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
