#include <numeric>
#include <warptally/sums.hpp>

#include "ops/rounding_call.hpp"
#include "totals/reduce.hpp"

namespace warptally {
namespace {

using detail::Checks;
using kernels::Axis;

// Each from 0, in the order given.
std::vector<int> summed_axes(const Checks& checks, const ArrayView& x,
                             const std::optional<std::vector<int>>& given) {
  const auto rank = static_cast<int>(x.shape.size());
  std::vector<int> axes(given ? 0 : rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (!given) return axes;
  for (const int axis : *given) {
    const int from_zero = checks.axis(axis, "x", x);
    if (std::ranges::find(axes, from_zero) != axes.end()) {
      checks.refuse("axis", "name each axis once", std::to_string(axis) + " again");
    }
    axes.push_back(from_zero);
  }
  return axes;
}

// For each axis of x, the axis of the weights that runs along it, or -1.
std::vector<int> match_weights(const Checks& checks, const ArrayView& x, const ArrayView& weights,
                               const std::vector<int>& summed) {
  std::vector<int> matches(x.shape.size(), -1);
  if (weights.shape == x.shape) {
    std::iota(matches.begin(), matches.end(), 0);
    return matches;
  }
  if (!std::ranges::equal(summed, weights.shape, {}, [&](int axis) { return x.shape[axis]; })) {
    // NumPy's words, since programs look for them.
    checks.refuse("Shape of weights", "be consistent with shape of a along specified axis",
                  "shapes " + detail::shape_text(weights) + " and " + detail::shape_text(x));
  }
  for (int i = 0; i < std::ssize(summed); ++i) matches[summed[i]] = i;
  return matches;
}

enum class Goal { sums, means, averages };

struct Request {
  const Checks& checks;
  const ArrayView& x;
  const ArrayView* weights;
  std::vector<int> summed;
  bool skips_nan;
  Goal goal;

  [[nodiscard]] bool is_summed(int axis) const {
    return std::ranges::find(summed, axis) != summed.end();
  }

  void check(std::string_view argument, const OutputView& out) const {
    int64_t num_results = 1;
    for (int axis = 0; axis < std::ssize(x.shape); ++axis)
      num_results *= is_summed(axis) ? 1 : x.shape[axis];
    checks.output(argument, out, out.type, num_results);
    checks.result_type(out.type, {&x, weights});
  }

  void run(const OutputView& out, const RunOptions& options) const {
    check("out", out);
    const std::vector<int> matches =
        weights != nullptr ? match_weights(checks, x, *weights, summed) : std::vector<int>{};
    detail::RoundingCall call(checks, options, x, out,
                              goal == Goal::averages || !kernels::is_float(out.type));
    const ArrayView values = call.bring(x);
    const ArrayView factors = weights != nullptr ? call.bring(*weights) : ArrayView{};

    std::vector<Axis> kept_axes;
    std::vector<Axis> axes_to_sum;
    int64_t result_stride = 1;
    for (auto axis = static_cast<int>(x.shape.size()) - 1; axis >= 0; --axis) {
      const bool has_weights = weights != nullptr && matches[axis] >= 0;
      Axis entry{
          x.shape[axis],
          {values.byte_strides[axis], has_weights ? factors.byte_strides[matches[axis]] : 0}};
      if (!is_summed(axis))
        entry.strides.result = std::exchange(result_stride, result_stride * entry.length);
      (is_summed(axis) ? axes_to_sum : kept_axes).push_back(entry);
    }
    call.results().are_means = goal != Goal::sums;
    call.results().refuses_no_weight = goal == Goal::averages;
    const kernels::Operand factor_operand = detail::operand_of(factors);
    reduce_axes(call.backend(),
                kernels::Addends::of(detail::operand_of(values),
                                     weights != nullptr ? &factor_operand : nullptr, skips_nan),
                std::move(kept_axes), std::move(axes_to_sum), call.results());
    call.finish(call.read_faults());
  }
};

void reduce(std::string_view function, const ArrayView& x, const OutputView& out,
            const SumOptions& options, Goal goal) {
  const Checks checks(function);
  checks.array("x", x);
  Request{checks, x, nullptr, summed_axes(checks, x, options.axes), options.skip_nan, goal}.run(
      out, checks.run_options(options));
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
  const Checks checks("dot");
  checks.array("x", x);
  checks.array("y", y);
  if (x.shape.size() != 1) checks.refuse_shape("x", "be a vector", x);
  if (y.shape != x.shape)
    checks.refuse_shape("y", "have the shape of x, " + detail::shape_text(x), y);
  Request{checks, x, &y, {0}, false, Goal::sums}.run(out, checks.run_options(options));
}

void weighted_sum(const ArrayView& x, const ArrayView& weights, const OutputView& out,
                  const SumOptions& options) {
  const Checks checks("weighted_sum");
  weighted_request(checks, x, weights, options, Goal::sums).run(out, checks.run_options(options));
}

void average(const ArrayView& x, const ArrayView& weights, const OutputView& out,
             const SumOptions& options, const std::optional<OutputView>& total_weights) {
  const Checks checks("average");
  const Request request = weighted_request(checks, x, weights, options, Goal::averages);
  RunOptions run = checks.run_options(options);
  if (!total_weights) return request.run(out, run);
  request.check("total_weights", *total_weights);

  ArrayView spread = weights;
  spread.shape = x.shape;
  spread.byte_strides.clear();
  for (const int match : match_weights(checks, x, weights, request.summed)) {
    spread.byte_strides.push_back(match < 0 ? 0 : weights.byte_strides[match]);
  }
  const Request weighing{checks, spread, nullptr, request.summed, false, Goal::sums};
  if (!kernels::is_float(total_weights->type) && !out.is_disposable) {
    // A trial, so that an overflow in the weights comes before `out` is written.
    std::vector<int64_t> memory(total_weights->size);
    OutputView trial = memory;
    trial.type = total_weights->type;
    weighing.run(trial, run);
  }
  request.run(out, run);
  weighing.run(*total_weights, run);
}

}  // namespace warptally
