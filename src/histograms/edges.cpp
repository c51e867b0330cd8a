#include "histograms/edges.hpp"

#include <algorithm>

namespace warptally::detail {

double rounded_to(ElementType type, double value) {
  if (type == ElementType::float64 || !std::isfinite(value)) return value;
  if (type == ElementType::float32) return static_cast<float>(value);
  return type == ElementType::float16 ? static_cast<double>(Edge{value}.as<Float16>())
                                      : static_cast<double>(Edge{value}.as<BFloat16>());
}

__int128_t Edge::ceiling() const {
  return static_cast<__int128_t>(std::ceil(std::clamp(nearest, -0x1p65, 0x1p65))) +
         static_cast<int64_t>(rest);
}

Edges Edges::read(const kernels::Operand& operand, int64_t stride, int64_t count) {
  Edges edges{operand.type, std::vector<Edge>(count)};
  kernels::with_element_type(operand.type, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) edges.values[i] = Edge::of(operand.load<T>(i * stride));
  });
  return edges;
}

// A double has over twice the bits of the narrower types, so an operation in it and a rounding give
// what that type's own operation would.
Edges Edges::even(double low, double high, int64_t num_bins, ElementType working_type,
                  ElementType type) {
  const auto rounded = [=](double value) { return rounded_to(working_type, value); };
  const double start = rounded(low);
  const double length = rounded(rounded(high) - start);
  const double divisor = rounded(static_cast<double>(num_bins));
  const double step = rounded(length / divisor);
  Edges edges{type, std::vector<Edge>(num_bins + 1)};
  for (int64_t i = 0; i < num_bins; ++i) {
    const double index = rounded(static_cast<double>(i));
    const double offset = step != 0 ? index * step : rounded(index / divisor) * length;
    edges.values[i].nearest = rounded_to(type, rounded(rounded(offset) + start));
  }
  edges.values.back().nearest = rounded_to(type, rounded(high));
  return edges;
}

std::vector<double> Edges::nearest() const {
  std::vector<double> doubles(values.size());
  std::ranges::transform(values, doubles.begin(), &Edge::nearest);
  return doubles;
}

double Edges::width(int64_t bin) const {
  const Edge& left = values[bin];
  const Edge& right = values[bin + 1];
  return kernels::is_float(type) ? rounded_to(type, right.nearest - left.nearest)
                                 : static_cast<double>(right.ceiling() - left.ceiling());
}

int64_t Edges::first_out_of_order() const {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (!(values[i] >= values[std::max<int64_t>(i - 1, 0)])) return i;
  }
  return -1;
}

}  // namespace warptally::detail
