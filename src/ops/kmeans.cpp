#include <cmath>
#include <warptally/kmeans.hpp>

#include "kmeans/central_rows.hpp"
#include "kmeans/restarts.hpp"
#include "ops/collective.hpp"
#include "ops/kmeans_rows.hpp"

namespace warptally {
namespace {

using detail::Call;
using detail::Checks;
using detail::RowPlan;

constexpr int64_t kMaxClusters = INT32_MAX;

void check_matrix(const Checks& checks, std::string_view argument, const ArrayView& array) {
  checks.array(argument, array);
  if (array.shape.size() == 3 && argument == "x")
    checks.refuse_shape(argument, "be a vector or a matrix, unless the call is batched", array);
  if (array.shape.empty() || array.shape.size() > 2 || array.row_size() < 1) {
    checks.refuse_shape(argument, "be a vector, or a matrix with at least one column", array);
  }
  if (array.shape[0] > exact::kMaxTermsPerTotal)
    checks.refuse_shape(argument, "have at most 2^35 rows", array);
}

void check_centers_shape(const Checks& checks, std::string_view argument, const ArrayView& centers,
                         const ArrayView& x) {
  check_matrix(checks, argument, centers);
  if (centers.row_size() != x.row_size()) {
    checks.refuse_shape(
        argument, "have as many columns as x (" + std::to_string(x.row_size()) + ")", centers);
  }
  if (centers.shape[0] < 1 || centers.shape[0] > kMaxClusters) {
    checks.refuse_shape(argument, "have from 1 to 2^31 - 1 rows", centers);
  }
}

void write_centers(const detail::Dataset& data, const detail::Buffer<double>& values,
                   ElementType type, void* output) {
  detail::Backend& backend = data.backend();
  if (data.coding().is_symbolic()) {
    const std::vector<uint64_t> integers = data.codec().unpack(values.read());
    return kernels::with_element_type(type, [&]<class T>(T) {
      const std::vector<kernels::Word<sizeof(T)>> words(integers.begin(), integers.end());
      backend.upload(output, words.data(), words.size() * sizeof(T));
    });
  }
  if (type == ElementType::float64) return backend.copy(output, values.data(), values.bytes());
  const auto rows = kernels::Matrix::dense(values.data(), ElementType::float64,
                                           values.size() / data.num_columns(), data.num_columns());
  backend.run(
      kernels::GatherRows<float>{{rows, {}}, nullptr, rows.num_rows, static_cast<float*>(output)});
}

// The arguments of kmeans, checked as far as is possible without allocating or reading any array.
struct KMeansRequest {
  KMeansRequest(const ArrayView& rows, int64_t k, const KMeansOptions& given)
      : options(given), x(rows), num_clusters(static_cast<int32_t>(k)) {
    check_matrix(checks, "x", x);
    check_row_type(checks, options.metric, x);
    const int64_t num_rows = x.shape[0];
    if (k > kMaxClusters) checks.refuse("k", "be below 2^31", std::to_string(k));
    if (k < 1 || !options.comm) check_num_clusters(k, num_rows);
    checks.at_least("max_iter", options.max_iter, 0);
    checks.at_least("n_init", options.n_init, 1);
    if (!std::isfinite(options.tol) || options.tol < 0) {
      checks.refuse("tol", "be finite and not negative", detail::to_text(options.tol));
    }
    if (options.weights) {
      if (options.weights->shape != std::vector{num_rows}) {
        checks.refuse_shape("weights",
                            "have one value for each of the " + std::to_string(num_rows) + " rows",
                            *options.weights);
      }
      checks.array("weights", *options.weights);
    }
    if (const auto* centers = std::get_if<ArrayView>(&options.init)) {
      check_centers_shape(checks, "init", *centers, x);
      start = centers;
      if (start->shape[0] != k) {
        checks.refuse_shape("init", "have k = " + std::to_string(k) + " rows", *centers);
      }
    }
  }

  void check_num_clusters(int64_t k, int64_t num_rows) const {
    if (k >= 1 && k <= num_rows) return;
    checks.refuse("k", "be from 1 to the number of rows (" + std::to_string(num_rows) + ")",
                  std::to_string(k));
  }

  [[nodiscard]] detail::Ranks meet(const RunOptions& run) const {
    detail::Agreement agreement(checks, run);
    agreement.on_rows("x", &x)
        .on("k", num_clusters)
        .on("metric", options.metric)
        .on_rows("weights", options.weights ? &*options.weights : nullptr)
        .on("max_iter", options.max_iter)
        .on("tol", options.tol)
        .on("n_init", options.n_init)
        .on("seed", options.seed);
    const auto* method = std::get_if<Seeding>(&options.init);
    const detail::Ranks ranks =
        (method != nullptr ? agreement.on("init", *method) : agreement.on_values("init", *start))
            .meet(x.shape[0]);
    if (ranks.total_rows() > exact::kMaxTermsPerTotal)
      checks.refuse("x", "have at most 2^35 rows",
                    std::to_string(ranks.total_rows()) + " on all ranks");
    check_num_clusters(num_clusters, ranks.total_rows());
    return ranks;
  }

  [[nodiscard]] Clusters run(const OutputView& labels,
                             const std::optional<OutputView>& centers) const {
    const ElementType type = center_type(x.type, options.metric);
    checks.output("labels", labels, ElementType::int32, x.shape[0]);
    if (centers) checks.output("centers", *centers, type, num_clusters * x.row_size());
    const RunOptions run = checks.run_options(options);
    const detail::Ranks ranks = meet(run);
    Call call(run, x);
    const RowPlan plan(call, ranks, x, options.weights);
    const auto [data, given_start, lengths] =
        load_rows(checks, plan, options.metric, x, options.weights, {"init", start, type, true},
                  plan.place(labels));
    auto [result, values] = fit_best(data, num_clusters, given_start, options, call.workers());
    result.center_type = type;
    if (centers) {
      write_centers(data, values, type, call.place(*centers));
    } else if (data.coding().is_symbolic()) {
      result.integer_centers = data.codec().unpack(values.read());
    } else {
      result.centers = values.read();
    }
    call.finish();
    return std::move(result);
  }

  Checks checks{"kmeans"};
  const KMeansOptions& options;
  const ArrayView& x;
  int32_t num_clusters;
  const ArrayView* start = nullptr;
};

// The same for the calls that label rows with given centres.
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

  // Calls use(geometry, centers), unless there are no rows.
  template <class Use>
  void load(const RowPlan& plan, void* labels, Use use) const {
    const auto [data, values, lengths] =
        load_rows(checks, plan, metric, x, std::nullopt, {"centers", &centers, type}, labels);
    if (plan.ranks().total_rows() == 0) return;
    const auto geometry = detail::Geometry::of(data, static_cast<int32_t>(centers.shape[0]),
                                               type == ElementType::float32);
    use(*geometry, geometry->make_centers(values));
    plan.call().finish();
  }

  // The same, but it labels the rows first, and calls use(data, centers).
  template <class Use>
  void run(const RowPlan& plan, void* labels, Use use) const {
    load(plan, labels, [&](const detail::Geometry& geometry, const detail::CenterBuffer& buffer) {
      geometry.assign_afresh(buffer.view());
      use(geometry.data(), buffer);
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
  auto values =
      detail::Buffer<double>::filled(backend, size + kernels::RoundAllDistances<double>::kTile, 0);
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
  request.run(plan, plan.place(labels), [&](const auto& data, const auto& buffer) {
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

ElementType center_type(ElementType row_type, Metric metric) {
  if (!detail::takes_numbers(metric)) return row_type;
  return kernels::is_narrow(row_type) ? ElementType::float32 : ElementType::float64;
}

ElementType distance_type(ElementType row_type, ElementType centers_type, Metric metric) {
  if (!detail::takes_numbers(metric)) return ElementType::int32;
  return center_type(kernels::is_narrow(row_type) ? centers_type : row_type);
}

KMeansFit kmeans(const ArrayView& x, int64_t k, const KMeansOptions& options) {
  return detail::collectively(options.comm, [&] {
    const KMeansRequest request(x, k, options);
    std::vector<int32_t> labels(request.x.shape[0]);
    return KMeansFit{request.run(labels, std::nullopt), std::move(labels)};
  });
}

Clusters kmeans(const ArrayView& x, int64_t k, const OutputView& labels,
                const KMeansOptions& options) {
  return kmeans(x, k, labels, std::nullopt, options);
}

Clusters kmeans(const ArrayView& x, int64_t k, const OutputView& labels,
                const std::optional<OutputView>& centers, const KMeansOptions& options) {
  return detail::collectively(options.comm,
                              [&] { return KMeansRequest(x, k, options).run(labels, centers); });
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
    request.load(plan, labels.data(), [&](const auto& geometry, const auto& buffer) {
      const detail::Buffer<double> values = by_column(call.backend(), buffer.view());
      with_distance_type(request.type, [&]<class Distance>(Distance) {
        geometry.data().for_each_shard([&](const kernels::Shard& shard) {
          call.backend().run(kernels::RoundAllDistances<Distance>{
              shard, buffer.view(), values.data(), static_cast<Distance*>(place)});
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
    request.run(plan, labels.data(), [&](const auto& data, const auto& buffer) {
      rows = find_central_rows(data, buffer);
    });
    return rows;
  });
}

}  // namespace warptally
