#include <algorithm>
#include <bit>
#include <ranges>
#include <warptally/sums.hpp>

#include "ops/collective.hpp"
#include "ops/totals_call.hpp"
#include "totals/reduce.hpp"

namespace warptally {
namespace {

using detail::Checks;
using kernels::Axis;

// Each from 0, in the order given.
std::vector<int> summed_axes(const Checks& checks, const ArrayView& x,
                             const std::optional<std::vector<int>>& given) {
  if (!given) return {std::from_range, std::views::iota(0, static_cast<int>(x.shape.size()))};
  std::vector<int> axes;
  for (const int axis : *given) {
    const int from_zero = checks.axis(axis, "x", x);
    if (std::ranges::contains(axes, from_zero)) {
      checks.refuse("axis", "name each axis once", std::to_string(axis) + " again");
    }
    axes.push_back(from_zero);
  }
  return axes;
}

// The weights as a view with the shape of x.
ArrayView spread_weights(const Checks& checks, const ArrayView& x, const ArrayView& weights,
                         const std::vector<int>& summed) {
  if (weights.shape == x.shape) return weights;
  if (!std::ranges::equal(summed, weights.shape, {}, [&](int axis) { return x.shape[axis]; })) {
    // NumPy's words, since programs look for them.
    checks.refuse("Shape of weights", "be consistent with shape of a along specified axis",
                  "shapes " + detail::shape_text(weights) + " and " + detail::shape_text(x));
  }
  ArrayView spread = weights;
  spread.shape = x.shape;
  spread.byte_strides.assign(x.shape.size(), 0);
  for (size_t i = 0; i < summed.size(); ++i)
    spread.byte_strides[summed[i]] = weights.byte_strides[i];
  return spread;
}

enum class Goal { sums, means, averages };

struct Request {
  const Checks& checks;
  const ArrayView& x;
  const ArrayView* weights;
  std::vector<int> summed;
  bool skips_nan;
  Goal goal;

  [[nodiscard]] bool is_summed(int axis) const { return std::ranges::contains(summed, axis); }

  void check(std::string_view argument, const OutputView& out) const {
    int64_t num_results = 1;
    for (int axis = 0; axis < std::ssize(x.shape); ++axis)
      num_results *= is_summed(axis) ? 1 : x.shape[axis];
    checks.output(argument, out, out.type, num_results);
    checks.result_type(out.type, {&x, weights});
  }

  // Whether no values of x's type could take an integer sum out of range.
  [[nodiscard]] bool surely_fits(ElementType type) const {
    const bool is_signed =
        kernels::with_element_type(x.type, []<class T>(T) { return std::is_signed_v<T>; });
    const bool is_wide = type == ElementType::int64 || (type == ElementType::uint64 && !is_signed);
    return goal == Goal::sums && weights == nullptr && is_wide &&
           kernels::BitRange::of(x.type).beyond_highest + std::bit_width<uint64_t>(x.size()) <= 63;
  }

  void run(const OutputView& out, const RunOptions& options) const {
    check("out", out);
    std::vector<ArrayView> arrays(1, x);
    if (weights != nullptr) arrays.push_back(spread_weights(checks, x, *weights, summed));
    const detail::Ranks ranks = detail::Agreement(checks, options)
                                    .on_rows("x", &x)
                                    .on_rows("weights", weights != nullptr ? &arrays[1] : nullptr)
                                    .on("axis", summed)
                                    .on("dtype", out.type)
                                    .on("skip_nan", skips_nan)
                                    .meet(detail::count_rows(x));
    const bool can_fail = goal == Goal::averages || !(kernels::is_float(out.type) ||
                                                      (ranks.is_alone() && surely_fits(out.type)));
    detail::TotalsCall call(checks, options, ranks, std::move(arrays), out,
                            can_fail ? detail::Risk::results : detail::Risk::none,
                            !x.shape.empty() && !is_summed(0));
    call.results().are_means = goal != Goal::sums;
    call.results().refuses_no_weight = goal == Goal::averages;
    call.total(call.results(), out.size, [&](auto piece, int64_t, const auto& results) {
      add(call.backend(), piece[0], weights != nullptr ? &piece[1] : nullptr, results);
    });
    call.finish();
  }

  void add(detail::Backend& backend, const ArrayView& values, const ArrayView* factors,
           const kernels::Results& results) const {
    std::vector<Axis> kept_axes;
    std::vector<Axis> axes_to_sum;
    int64_t result_stride = 1;
    for (auto axis = static_cast<int>(values.shape.size()) - 1; axis >= 0; --axis) {
      Axis entry{values.shape[axis],
                 {values.byte_strides[axis], factors != nullptr ? factors->byte_strides[axis] : 0}};
      if (!is_summed(axis))
        entry.strides.result = std::exchange(result_stride, result_stride * entry.length);
      (is_summed(axis) ? axes_to_sum : kept_axes).push_back(entry);
    }
    const kernels::Operand factor =
        factors != nullptr ? detail::operand_of(*factors) : kernels::Operand{};
    reduce_axes(backend,
                kernels::Addends::of(detail::operand_of(values),
                                     factors != nullptr ? &factor : nullptr, skips_nan),
                std::move(kept_axes), std::move(axes_to_sum), results);
  }
};

void reduce(std::string_view function, const ArrayView& x, const OutputView& out,
            const SumOptions& options, Goal goal) {
  detail::collectively(options.comm, [&] {
    const Checks checks(function);
    checks.array("x", x);
    Request{checks, x, nullptr, summed_axes(checks, x, options.axes), options.skip_nan, goal}.run(
        out, checks.run_options(options));
  });
}

Request weighted_request(const Checks& checks, const ArrayView& x, const ArrayView& weights,
                         const SumOptions& options, Goal goal) {
  checks.array("x", x);
  checks.array("weights", weights);
  if (options.skip_nan) checks.refuse("skip_nan", "be false", "true");
  return {checks, x, &weights, summed_axes(checks, x, options.axes), false, goal};
}

}  // namespace

void sum(const ArrayView& x, const OutputView& out, const SumOptions& options) {
  reduce("sum", x, out, options, Goal::sums);
}

void mean(const ArrayView& x, const OutputView& out, const SumOptions& options) {
  reduce("mean", x, out, options, Goal::means);
}

void dot(const ArrayView& x, const ArrayView& y, const OutputView& out, const RunOptions& options) {
  detail::collectively(options.comm, [&] {
    const Checks checks("dot");
    checks.array("x", x);
    checks.array("y", y);
    if (x.shape.size() != 1) checks.refuse_shape("x", "be a vector", x);
    if (y.shape != x.shape)
      checks.refuse_shape("y", "have the shape of x, " + detail::shape_text(x), y);
    Request{checks, x, &y, {0}, false, Goal::sums}.run(out, checks.run_options(options));
  });
}

void weighted_sum(const ArrayView& x, const ArrayView& weights, const OutputView& out,
                  const SumOptions& options) {
  detail::collectively(options.comm, [&] {
    const Checks checks("weighted_sum");
    weighted_request(checks, x, weights, options, Goal::sums).run(out, checks.run_options(options));
  });
}

void average(const ArrayView& x, const ArrayView& weights, const OutputView& out,
             const SumOptions& options, const std::optional<OutputView>& total_weights) {
  detail::collectively(options.comm, [&] {
    const Checks checks("average");
    const Request request = weighted_request(checks, x, weights, options, Goal::averages);
    const RunOptions run = checks.run_options(options);
    if (!total_weights) return request.run(out, run);
    request.check("out", out);
    request.check("total_weights", *total_weights);

    const ArrayView spread = spread_weights(checks, x, weights, request.summed);
    const Request weighing{checks, spread, nullptr, request.summed, false, Goal::sums};
    // Neither result is delivered until both are known.
    ArrayView beside_out;
    beside_out.data = out.data;
    beside_out.device = out.device;
    detail::Call delivery({.stream = run.stream}, beside_out);
    const auto stand_in_for = [&](OutputView output) {
      if (output.is_disposable) return output;
      output.data = delivery.place(output, true);
      output.device = delivery.backend().device();
      output.is_disposable = true;
      return output;
    };
    request.run(stand_in_for(out), run);
    weighing.run(stand_in_for(*total_weights), run);
    delivery.finish_or_detach();
  });
}

}  // namespace warptally
