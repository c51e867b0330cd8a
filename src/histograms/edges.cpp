#include "histograms/edges.hpp"

#include <algorithm>

namespace warptally::detail {

namespace {

template <class Float>
double rounded_to(double value) {
  if constexpr (std::is_floating_point_v<Float>)
    return static_cast<Float>(value);
  else
    return std::isnan(value) ? value : static_cast<double>(Edge{value}.as<Float>());
}

// Calls use(Float{}).
template <class Use>
auto with_float_type(ElementType type, Use use) {
  return kernels::with_element_type(
      type, [&]<class T>(T) { return use(std::conditional_t<kernels::kIsFloat<T>, T, double>{}); });
}

// A double has over twice the bits of the narrower types, so an operation in it and a rounding give
// what that type's own operation would.
template <class Float>
std::vector<double> linspace(double low, double high, int num_bins) {
  constexpr auto rounded = rounded_to<Float>;
  const double start = rounded(low);
  const double length = rounded(rounded(high) - start);
  const double divisor = rounded(num_bins);
  const double step = rounded(length / divisor);
  std::vector<double> edges(size_t{1} + num_bins);
  for (int i = 0; i < num_bins; ++i) {
    const double offset = step != 0 ? rounded(i) * step : rounded(rounded(i) / divisor) * length;
    edges[i] = rounded(rounded(offset) + start);
  }
  edges.back() = rounded(high);
  return edges;
}

}  // namespace

__int128_t Edge::ceiling() const {
  return static_cast<__int128_t>(std::ceil(std::clamp(nearest, -0x1p65, 0x1p65))) +
         static_cast<int64_t>(rest);
}

Edges Edges::read(const kernels::Operand& operand, int64_t stride, int64_t count) {
  Edges edges{operand.type, std::vector<double>(count)};
  kernels::with_element_type(operand.type, [&]<class T>(T) {
    if (kernels::kIsLongInteger<T>) edges.rests.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      const Edge edge = Edge::of(operand.load<T>(i * stride));
      edges.nearest[i] = edge.nearest;
      if (kernels::kIsLongInteger<T>) edges.rests[i] = edge.rest;
    }
  });
  return edges;
}

Edges Edges::even(double low, double high, int num_bins, ElementType working_type,
                  ElementType type) {
  Edges edges{type, with_float_type(working_type, [&]<class Float>(Float) {
                return linspace<Float>(low, high, num_bins);
              })};
  with_float_type(type, [&]<class Float>(Float) {
    for (double& edge : edges.nearest) edge = rounded_to<Float>(edge);
  });
  return edges;
}

double Edges::width(int64_t bin) const {
  if (!kernels::is_float(type))
    return static_cast<double>((*this)[bin + 1].ceiling() - (*this)[bin].ceiling());
  return with_float_type(
      type, [&]<class Float>(Float) { return rounded_to<Float>(nearest[bin + 1] - nearest[bin]); });
}

int64_t Edges::first_out_of_order() const {
  for (int64_t i = 0; i < std::ssize(nearest); ++i) {
    const bool rises = i > 0 && nearest[i] > nearest[i - 1];
    if (!rises && !((*this)[i] >= (*this)[std::max<int64_t>(i - 1, 0)])) return i;
  }
  return -1;
}

}  // namespace warptally::detail
