#include <warptally/groups.hpp>

#include "ops/collective.hpp"
#include "ops/keyed_rows.hpp"
#include "ops/totals_call.hpp"

namespace warptally {
namespace {

using detail::Checks;
using detail::keys_of;
using detail::kMaxGroups;

// `values` is null for counts.
void total_own_groups(std::string_view function, const ArrayView* values, const ArrayView* weights,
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
  const RunOptions run = checks.run_options(options);
  const detail::Ranks ranks = detail::Agreement(checks, run)
                                  .on_rows(is_bincount ? "weights" : "values", values)
                                  .on_rows("weights", weights)
                                  .on(is_bincount ? "length" : "num_groups", length)
                                  .on("dtype", out.type)
                                  .on("invalid", options.invalid)
                                  .on("empty", options.empty)
                                  .meet(keys.shape[0]);

  // The first says where the work runs.
  std::vector arrays{keys};
  if (values != nullptr) arrays.insert(is_bincount ? arrays.end() : arrays.begin(), *values);
  if (weights != nullptr) arrays.push_back(*weights);
  detail::TotalsCall call(checks, run, ranks, std::move(arrays), out, raises || !always_fits);
  call.results().are_means = function == "group_mean";
  call.results().empty = options.empty;
  const auto add = [&](auto piece, int64_t first_row, const auto& results) {
    detail::KeyedRows rows;
    rows.keys =
        keys_of(piece[is_bincount ? 0 : 1], length, raises ? call.results().faults : nullptr);
    if (values != nullptr) {
      rows = detail::keyed_rows(rows.keys, piece[is_bincount ? 1 : 0],
                                weights != nullptr ? &piece[2] : nullptr);
    }
    total_by_key(call.backend(), rows, results);
    if (raises)
      refuse_bad_key(checks, keys_name, call.backend(), rows.keys, call.read_faults(), first_row);
  };
  values != nullptr ? call.total(call.results(), out.size, add)
                    : call.count(call.results(), out.size, add);
  call.finish();
}

void total_groups(std::string_view function, const ArrayView* values, const ArrayView* weights,
                  const ArrayView& keys, const OutputView& out, const GroupOptions& options) {
  detail::collectively(options.comm,
                       [&] { total_own_groups(function, values, weights, keys, out, options); });
}

const ArrayView* weights_of(const GroupOptions& options) {
  return options.weights ? &*options.weights : nullptr;
}

}  // namespace

int64_t num_groups(const ArrayView& keys, const GroupOptions& options) {
  return detail::collectively(options.comm, [&] {
    const Checks checks("num_groups");
    check_keys(checks, "keys", keys);
    if (options.length) check_num_groups(checks, *options.length);
    RunOptions run = checks.run_options(options);
    const detail::Ranks ranks = detail::Agreement(checks, run)
                                    .on("length", options.length.value_or(-1))
                                    .meet(keys.shape[0]);
    if (options.length) return *options.length;
    // This reads the keys once, so it is never worth moving them for.
    run.device = {};
    detail::Call call(run, keys);
    return ranks.greatest(
        count_groups(checks, call.backend(), keys, kMaxGroups, false, ranks.first_row()));
  });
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
