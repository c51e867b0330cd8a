#include "ops/bin_arguments.hpp"

#include <algorithm>
#include <cmath>

#include "ops/keyed_rows.hpp"

namespace warptally::detail {
namespace {

std::string range_text(Range range) { return to_text(range.low) + " to " + to_text(range.high); }

int64_t count_bins(const Checks& checks, const Bins& bins) {
  if (bins.edges) {
    checks.array("bins", *bins.edges);
    if (bins.edges->shape.size() != 1)
      checks.refuse_shape("bins", "be 1d when they are edges", *bins.edges);
    return std::max<int64_t>(bins.edges->shape[0] - 1, 0);
  }
  checks.at_least("bins", bins.count, 1);
  for (const std::optional<ElementType>& type : {bins.working_type, bins.edge_type}) {
    if (type && !kernels::is_float(*type)) checks.refuse_type("even edges", "be floats", *type);
  }
  if (bins.range && bins.range->low > bins.range->high) {
    checks.refuse("range's max", "be larger than its min, or equal to it", range_text(*bins.range));
  }
  if (bins.range && !(std::isfinite(bins.range->low) && std::isfinite(bins.range->high)))
    checks.refuse("range", "be finite", range_text(*bins.range));
  return bins.count;
}

}  // namespace

int64_t count_bins(const Checks& checks, std::span<const Bins> bins, int64_t num_histograms) {
  // Empty axes are left out of the limit, since the others' edges are made all the same.
  auto bound = static_cast<double>(std::max<int64_t>(num_histograms, 1));
  bool is_empty = num_histograms == 0;
  for (const Bins& axis : bins) {
    const int64_t count = count_bins(checks, axis);
    bound *= static_cast<double>(std::max<int64_t>(count, 1));
    is_empty |= count == 0;
  }
  if (bound > kMaxGroups) checks.refuse("bins", "number below 2^31 in all", to_text(bound));
  return is_empty ? 0 : static_cast<int64_t>(bound);
}

Edges given_edges(const Checks& checks, Call& call, const ArrayView& edges) {
  const ArrayView on_host = call.bring(edges, call.host());
  Edges found = Edges::read(operand_of(on_host), on_host.byte_strides[0], on_host.shape[0]);
  if (const int64_t index = found.first_out_of_order(); index >= 0) {
    checks.refuse("bins", "increase monotonically",
                  element_text(call.host(), operand_of(on_host), index * on_host.byte_strides[0]) +
                      " at index " + std::to_string(index));
  }
  return found;
}

Edges even_edges(const Checks& checks, int64_t num_bins, Range range, ElementType working_type,
                 ElementType edge_type, bool allows_empty_bins) {
  if (range.low == range.high) range = {range.low - 0.5, range.high + 0.5};
  Edges edges =
      Edges::even(range.low, range.high, static_cast<int>(num_bins), working_type, edge_type);
  // Edges rise from a finite first to a finite last, unless the step has overflowed.
  const std::vector<double>& values = edges.nearest;
  if (!std::isfinite(values[0]) || !std::isfinite(values[num_bins - 1]) ||
      !std::isfinite(values[num_bins])) {
    checks.refuse("range and bins", "give edges that are finite in " + name_of(edge_type),
                  range_text(range) + " and " + std::to_string(num_bins));
  }
  if (!allows_empty_bins &&
      std::ranges::adjacent_find(values, std::greater_equal{}) != values.end()) {
    checks.refuse("bins", "have distinct " + name_of(edge_type) + " edges",
                  std::to_string(num_bins) + ". Too many bins for data range " + range_text(range));
  }
  return edges;
}

void check_samples(const Checks& checks, std::string_view argument, const ArrayView& samples,
                   const std::optional<ArrayView>& weights) {
  checks.array(argument, samples);
  if (samples.size() > kMaxKeyedRows)
    checks.refuse_shape(argument, "have at most 2^34 samples", samples);
  if (!weights) return;
  checks.array("weights", *weights);
  if (weights->shape != samples.shape) {
    checks.refuse_shape("weights", "have the same shape as the samples, " + shape_text(samples),
                        *weights);
  }
}

}  // namespace warptally::detail
