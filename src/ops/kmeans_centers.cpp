// The calls that measure rows against given centres.

#include <warptally/kmeans.hpp>

#include "backend/tuning.hpp"
#include "kmeans/central_rows.hpp"
#include "ops/collective.hpp"
#include "ops/kmeans_rows.hpp"

namespace warptally {
namespace {

using detail::Call;
using detail::CenterBuffer;
using detail::Checks;
using detail::Dataset;
using detail::RowPlan;

// The arguments, checked as far as is possible without allocating or reading any array.
struct LabelRequest {
  LabelRequest(std::string_view function, const ArrayView& rows, const ArrayView& given_centers,
               Metric given_metric, const RunOptions& options)
      : checks(function),
        x(rows),
        centers(given_centers),
        metric(given_metric),
        type(distance_type(rows.type, given_centers.type, metric)) {
    check_matrix(checks, "x", x);
    check_row_type(checks, metric, x);
    check_centers_shape(checks, "centers", centers, x);
    checks.at_least("threads", options.threads, 0);
  }

  [[nodiscard]] detail::Ranks meet(const RunOptions& options) const {
    return detail::Agreement(checks, options)
        .on_rows("x", &x)
        .on_values("centers", centers)
        .on("metric", metric)
        .meet(x.shape[0]);
  }

  // Calls use(data, the centres' values), unless there are no rows.
  template <class Use>
  void load(const RowPlan& plan, void* labels, Use use) const {
    const auto [data, values, lengths] =
        load_rows(checks, plan, metric, x, std::nullopt, {"centers", &centers, type}, labels);
    if (plan.ranks().total_rows() == 0) return;
    use(data, values);
    plan.call().finish();
  }

  // Labels the rows, and then calls use(data, centers).
  template <class Use>
  void label(const RowPlan& plan, void* labels, Use use) const {
    load(plan, labels, [&](const Dataset& data, const detail::Buffer<double>& values) {
      const auto& direct =
          data.is_on_gpu() ? detail::tuning().gpu_direct : detail::tuning().cpu_direct;
      if (detail::takes_numbers(metric) &&
          direct.suits(data.num_rows(), centers.shape[0], data.num_columns())) {
        const CenterBuffer buffer(data, std::nullopt, values);
        data.for_each_shard([&](const kernels::Shard& shard) {
          data.backend().run(kernels::LabelDirectly{{shard, buffer.view()}});
        });
        return use(data, buffer);
      }
      const auto geometry = detail::Geometry::of(data, static_cast<int32_t>(centers.shape[0]),
                                                 type == ElementType::float32);
      const CenterBuffer buffer = geometry->make_centers(values);
      geometry->assign_afresh(buffer.view());
      use(data, buffer);
    });
  }

  Checks checks;
  const ArrayView& x;
  const ArrayView& centers;
  Metric metric;
  ElementType type;
};

// Calls use(Distance{}).
template <class Use>
void with_distance_type(ElementType type, Use use) {
  if (type == ElementType::int32) return use(int32_t{});
  return type == ElementType::float32 ? use(float{}) : use(double{});
}

detail::Buffer<double> by_column(detail::Backend& backend, const kernels::Centers& centers) {
  constexpr int64_t kBytes = sizeof(double);
  const int64_t size = centers.count * centers.num_columns;
  detail::Buffer<double> values(backend, size);
  backend.run(kernels::PackElements{
      {reinterpret_cast<const std::byte*>(centers.values), ElementType::float64},
      {2, {{centers.count, {centers.num_columns * kBytes}}, {centers.num_columns, {kBytes}}}},
      0,
      size,
      values.data()});
  return values;
}

void assign_rows(const LabelRequest& request, const OutputView& labels,
                 const std::optional<OutputView>& distances, const RunOptions& options) {
  const int64_t num_rows = request.x.shape[0];
  request.checks.output("labels", labels, ElementType::int32, num_rows);
  if (distances) request.checks.output("distances", *distances, request.type, num_rows);
  const detail::Ranks ranks = request.meet(options);
  Call call(options, request.x);
  const RowPlan plan(call, ranks.apart(), request.x, std::nullopt);
  void* distance_place = distances ? plan.place(*distances) : nullptr;
  request.label(plan, plan.place(labels), [&](const auto& data, const auto& buffer) {
    if (!distances) return;
    with_distance_type(request.type, [&]<class Distance>(Distance) {
      data.for_each_shard([&](const kernels::Shard& shard) {
        data.backend().run(kernels::RoundDistances<Distance>{
            {shard, buffer.view()}, static_cast<Distance*>(distance_place)});
      });
    });
  });
}

}  // namespace

ElementType distance_type(ElementType row_type, ElementType centers_type, Metric metric) {
  if (!detail::takes_numbers(metric)) return ElementType::int32;
  return center_type(kernels::is_narrow(row_type) ? centers_type : row_type);
}

std::vector<int32_t> assign(const ArrayView& x, const ArrayView& centers, Metric metric,
                            const RunOptions& options) {
  return detail::collectively(options.comm, [&] {
    const LabelRequest request("assign", x, centers, metric, options);
    std::vector<int32_t> labels(x.shape[0]);
    assign_rows(request, labels, std::nullopt, options);
    return labels;
  });
}

void assign(const ArrayView& x, const ArrayView& centers, Metric metric, const OutputView& labels,
            const std::optional<OutputView>& distances, const RunOptions& options) {
  detail::collectively(options.comm, [&] {
    assign_rows({"assign", x, centers, metric, options}, labels, distances, options);
  });
}

void distances(const ArrayView& x, const ArrayView& centers, Metric metric, const OutputView& out,
               const RunOptions& options) {
  detail::collectively(options.comm, [&] {
    const LabelRequest request("distances", x, centers, metric, options);
    request.checks.output("out", out, request.type,
                          request.checks.product("out", x.shape[0], centers.shape[0]));
    const detail::Ranks ranks = request.meet(options);
    Call call(options, x);
    const RowPlan plan(call, ranks.apart(), x, std::nullopt);
    void* place = plan.place(out);
    const detail::Buffer<int32_t> labels(call.backend(), x.shape[0], plan.place());
    request.load(plan, labels.data(), [&](const Dataset& data, const auto& values) {
      const CenterBuffer buffer(data, std::nullopt, values);
      const detail::Buffer<double> columns = by_column(call.backend(), buffer.view());
      with_distance_type(request.type, [&]<class Distance>(Distance) {
        data.for_each_shard([&](const kernels::Shard& shard) {
          call.backend().run(kernels::RoundAllDistances<Distance>{
              shard, buffer.view(), columns.data(), static_cast<Distance*>(place)});
        });
      });
    });
  });
}

std::vector<int64_t> representatives(const ArrayView& x, const ArrayView& centers, Metric metric,
                                     const RunOptions& options) {
  return detail::collectively(options.comm, [&] {
    const LabelRequest request("representatives", x, centers, metric, options);
    const detail::Ranks ranks = request.meet(options);
    Call call(options, request.x);
    const RowPlan plan(call, ranks, x, std::nullopt);
    const detail::Buffer<int32_t> labels(call.backend(), request.x.shape[0], plan.place());
    std::vector<int64_t> rows(request.centers.shape[0], -1);
    request.label(plan, labels.data(), [&](const auto& data, const auto& buffer) {
      rows = find_central_rows(data, buffer);
    });
    return rows;
  });
}

}  // namespace warptally
