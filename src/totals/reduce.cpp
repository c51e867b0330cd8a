#include "totals/reduce.hpp"

#include <algorithm>

#include "backend/buffer.hpp"
#include "backend/tuning.hpp"

namespace warptally::detail {
namespace {

using kernels::Axis;
using kernels::ceil_div;
using kernels::Reduction;

// An axis shorter than this cannot keep a warp or a vector busy.
constexpr int64_t kShortAxis = 16;
constexpr int64_t kMostCachedAddends = 1 << 21;

// A broadcast axis has no place in memory, and goes last.
uint64_t spacing_of(const Axis& axis) {
  return static_cast<uint64_t>(std::abs(axis.strides.value)) - 1;
}

// Puts the axes in the order of the values' memory, and merges those that continue one another.
// Returns the one that the inner loop should take, and leaves the rest in `others`.
Axis arrange(std::vector<Axis> axes, kernels::Axes& others) {
  std::erase_if(axes, [](const Axis& axis) { return axis.length == 1; });
  if (axes.empty()) return {};
  if (std::ranges::contains(axes, 0, &Axis::length)) return {0, {}};
  std::ranges::sort(axes, {}, spacing_of);
  for (size_t i = axes.size() - 1; i > 0; --i) {
    if (axes[i].strides != axes[i - 1].strides * axes[i - 1].length) continue;
    axes[i - 1].length *= axes[i].length;
    axes.erase(axes.begin() + static_cast<int64_t>(i));
  }
  const auto inner = axes[0].length >= kShortAxis
                         ? axes.begin()
                         : std::ranges::max_element(axes, {}, &Axis::length);
  const Axis chosen = *inner;
  axes.erase(inner);
  if (axes.size() > kernels::Axes::kMost) {
    throw std::invalid_argument(
        "an array has " + std::to_string(axes.size() + 1) +
        " axes that cannot be merged, which is more than 17; copy it first");
  }
  others.count = static_cast<int>(axes.size());
  std::ranges::copy(axes, others.axes);
  return chosen;
}

const ReductionTuning& tuning_for(const Backend& backend) {
  return backend.device().is_cuda() ? tuning().gpu_reduction : tuning().cpu_reduction;
}

Reduction start_plan(const kernels::Addends& addends, std::vector<Axis> kept,
                     const kernels::Results& results) {
  Reduction plan;
  plan.addends = addends;
  plan.results = results;
  plan.columns = arrange(std::move(kept), plan.lines);
  constexpr exact::Window kCountWindow{-2 * exact::kDigitBits, 5};
  const exact::Window weight_window =
      addends.is_weighted ? kernels::Addends::of(addends.weights, nullptr).wide_window
                          : kCountWindow;
  plan.layout = {addends.wide_window, results.are_means ? weight_window : exact::Window{0, 0}};
  return plan;
}

// Cuts `length` addends into stretches that are short enough to share out the work, and long enough
// that their split totals take less memory than they do.
void cut_into_stretches(Reduction& plan, int64_t length, const ReductionTuning& tuning) {
  const int64_t num_totals = std::max<int64_t>(plan.lines.size() * plan.columns.length, 1);
  const int64_t wanted = plan.has_groups()  ? tuning.group_stretches
                         : plan.goes_across ? tuning.column_stretches
                                            : tuning.stretches;
  const int64_t shared_out = ceil_div(length, std::max<int64_t>(wanted / num_totals, 1));
  const int64_t worth_a_split =
      plan.layout.num_limbs() * int64_t{8} / kernels::element_bytes(plan.addends.values.type);
  const int64_t shortest_along =
      length <= tuning.longest_uncut_along ? tuning.longest_uncut_along : tuning.shortest_along;
  const int64_t shortest =
      std::max(plan.goes_across ? tuning.shortest_across : shortest_along, worth_a_split);
  // A multiple of 64 keeps each stretch as aligned as the first.
  plan.stretch_length =
      64 *
      ceil_div(std::clamp(shared_out, shortest, std::max(shortest, tuning.longest_stretch)), 64);
  if (detail::tuning().totals_strategy.starts_with("split")) plan.stretch_length = 1 + length / 5;
  plan.num_stretches_per_total = std::max<int64_t>(ceil_div(length, plan.stretch_length), 1);
}

void run(Backend& backend, Reduction& plan) {
  const auto split_totals =
      Buffer<int64_t>::filled(backend, plan.num_split_totals() * plan.layout.num_limbs(), 0);
  plan.split_totals = split_totals.data();
  backend.reduce(plan);
  if (plan.num_split_totals() > 0) backend.run(kernels::FinishSplitTotals{plan});
}

}  // namespace

void reduce_axes(Backend& backend, const kernels::Addends& addends, std::vector<Axis> kept,
                 std::vector<Axis> summed, const kernels::Results& results) {
  Reduction plan = start_plan(addends, std::move(kept), results);
  if (plan.columns.length == 0) return;
  plan.run = arrange(std::move(summed), plan.runs);

  const ReductionTuning& choices = tuning_for(backend);
  const bool columns_are_closer = spacing_of(plan.columns) < spacing_of(plan.run);
  const int64_t length = plan.run.length * plan.runs.size();
  const int64_t num_totals = plan.lines.size() * plan.columns.length;
  const bool are_too_few =
      num_totals < choices.fewest_columns && num_totals * length <= kMostCachedAddends;
  const bool is_one_run = num_totals == 1 && plan.runs.count == 0;
  plan.goes_across = (plan.run.length < kShortAxis && !is_one_run) ||
                     (plan.columns.length >= kShortAxis && !are_too_few &&
                      (columns_are_closer || plan.run.length < choices.shortest_run));
  if (tuning().totals_strategy.ends_with("across")) plan.goes_across = true;
  if (tuning().totals_strategy.ends_with("along")) plan.goes_across = false;
  cut_into_stretches(plan, length, choices);
  if (plan.lines.count > 0 && spacing_of(plan.lines.axes[0]) < spacing_of(plan.columns) &&
      plan.num_stretches_per_total == 1) {
    plan.num_interleaved = plan.lines.axes[0].length;
  }
  run(backend, plan);
}

void reduce_groups(Backend& backend, const kernels::Addends& addends, const kernels::Keys& keys,
                   const kernels::Offsets& row_strides, std::vector<Axis> kept,
                   const kernels::Results& results) {
  const Buffer<uint32_t> order(backend, keys.num_rows);
  const Buffer<uint32_t> starts(backend, int64_t{keys.num_groups} + 1);
  backend.sort_rows(keys, order.data(), starts.data());
  if (keys.faults != nullptr) backend.mark_keys_checked();

  Reduction plan = start_plan(addends, std::move(kept), results);
  plan.goes_across = true;
  plan.run = {keys.num_rows, row_strides};
  plan.grouping = {order.data(), starts.data(), keys.num_groups,
                   plan.lines.size() * plan.columns.length};
  cut_into_stretches(plan, keys.num_rows, tuning_for(backend));
  run(backend, plan);
}

}  // namespace warptally::detail
