#include <cmath>
#include <warptally/kmeans.hpp>

#include "kmeans/central_rows.hpp"
#include "kmeans/restarts.hpp"
#include "ops/checks.hpp"

namespace warptally {
namespace {

using detail::Call;
using detail::Checks;

constexpr int64_t kMaxClusters = INT32_MAX;

// A vector is one column.
kernels::Matrix matrix_of(const ArrayView& array) {
  return {static_cast<const std::byte*>(array.data),
          array.shape[0],
          array.row_size(),
          array.byte_strides[0],
          array.shape.size() == 2 ? array.byte_strides[1] : 0,
          array.type,
          array.byte_swapped};
}

void check_matrix(const Checks& checks, std::string_view argument, const ArrayView& array) {
  checks.array(argument, array);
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

// Checks the centres' values, and rounds them to `type`.
std::vector<double> read_centers(const Checks& checks, Call& call, std::string_view argument,
                                 const ArrayView& centers, ElementType type) {
  const kernels::Matrix matrix = matrix_of(call.bring(centers, call.host()));
  checks.values(argument, call.host(), matrix);
  std::vector<double> values;
  values.reserve(matrix.num_rows * matrix.num_columns);
  for (int64_t row = 0; row < matrix.num_rows; ++row) {
    for (int64_t column = 0; column < matrix.num_columns; ++column) {
      const double value = matrix.at(row, column);
      values.push_back(type == ElementType::float32 ? static_cast<float>(value) : value);
      if (std::isinf(values.back())) {
        checks.refuse(argument, "be within the range of the float32 centres",
                      detail::to_text(value) + " in row " + std::to_string(row));
      }
    }
  }
  return values;
}

detail::Dataset load_rows(const Checks& checks, Call& call, const ArrayView& x,
                          const std::optional<ArrayView>& weights, void* labels) {
  detail::Backend& backend = call.backend();
  kernels::Shard rows{matrix_of(call.bring(x, backend)), {}, static_cast<int32_t*>(labels)};
  const kernels::ScanResult row_scan = checks.values("x", backend, rows.x);
  kernels::ScanResult weight_scan{};
  if (weights) {
    rows.weights = matrix_of(call.bring(*weights, backend));
    weight_scan = checks.values("weights", backend, rows.weights, true);
    if (weight_scan.largest() == 0) checks.refuse("weights", "have a positive value", "only zeros");
  }
  return {backend, rows, row_scan, weight_scan};
}

// The arguments of kmeans, checked as far as is possible without allocating or reading any array.
struct KMeansRequest {
  KMeansRequest(const ArrayView& rows, int64_t k, const KMeansOptions& given)
      : options(given), x(rows), num_clusters(static_cast<int32_t>(k)) {
    check_matrix(checks, "x", x);
    const int64_t num_rows = x.shape[0];
    if (k > kMaxClusters) checks.refuse("k", "be below 2^31", std::to_string(k));
    if (k < 1 || k > num_rows) {
      checks.refuse("k", "be from 1 to the number of rows (" + std::to_string(num_rows) + ")",
                    std::to_string(k));
    }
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

  [[nodiscard]] Clusters run(const OutputView& labels) const {
    checks.output("labels", labels, ElementType::int32, x.shape[0]);
    Call call(checks.run_options(options), x);
    const ElementType type = center_type(x.type);
    const detail::Dataset data = load_rows(checks, call, x, options.weights, call.place(labels));
    const std::vector<double> given_start =
        start != nullptr ? read_centers(checks, call, "init", *start, type) : std::vector<double>{};
    Clusters result = fit_best(data, num_clusters, given_start, options, call.workers());
    result.center_type = type;
    call.finish();
    return result;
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
               const RunOptions& options)
      : checks(function),
        x(rows),
        centers(given_centers),
        type(distance_type(rows.type, given_centers.type)) {
    check_matrix(checks, "x", x);
    check_centers_shape(checks, "centers", centers, x);
    checks.at_least("threads", options.threads, 0);
  }

  // Labels the rows, and then, unless there are none, calls use(data, centers).
  template <class Use>
  void run(Call& call, void* labels, Use use) const {
    const detail::Dataset data = load_rows(checks, call, x, std::nullopt, labels);
    const std::vector<double> values = read_centers(checks, call, "centers", centers, type);
    if (data.num_rows() == 0) return;
    const detail::Labeller labeller(data, static_cast<int32_t>(centers.shape[0]),
                                    type == ElementType::float32);
    const detail::CenterBuffer buffer(labeller, values);
    labeller.assign_afresh(buffer.view());
    use(data, buffer);
    call.finish();
  }

  Checks checks;
  const ArrayView& x;
  const ArrayView& centers;
  ElementType type;
};

template <class Float>
void round_distances(const detail::Dataset& data, const kernels::Centers& centers, void* output) {
  for (const kernels::Shard& shard : data.shards()) {
    data.backend().run(
        kernels::RoundDistances<Float>{{shard, centers}, static_cast<Float*>(output)});
  }
}

}  // namespace

ElementType center_type(ElementType row_type) {
  return kernels::is_narrow(row_type) ? ElementType::float32 : ElementType::float64;
}

ElementType distance_type(ElementType row_type, ElementType centers_type) {
  return center_type(kernels::is_narrow(row_type) ? centers_type : row_type);
}

KMeansFit kmeans(const ArrayView& x, int64_t k, const KMeansOptions& options) {
  const KMeansRequest request(x, k, options);
  std::vector<int32_t> labels(request.x.shape[0]);
  return {request.run(labels), std::move(labels)};
}

Clusters kmeans(const ArrayView& x, int64_t k, const OutputView& labels,
                const KMeansOptions& options) {
  return KMeansRequest(x, k, options).run(labels);
}

std::vector<int32_t> assign(const ArrayView& x, const ArrayView& centers,
                            const RunOptions& options) {
  std::vector<int32_t> labels(LabelRequest("assign", x, centers, options).x.shape[0]);
  assign(x, centers, labels, std::nullopt, options);
  return labels;
}

void assign(const ArrayView& x, const ArrayView& centers, const OutputView& labels,
            const std::optional<OutputView>& distances, const RunOptions& options) {
  const LabelRequest request("assign", x, centers, options);
  const int64_t num_rows = request.x.shape[0];
  request.checks.output("labels", labels, ElementType::int32, num_rows);
  if (distances) request.checks.output("distances", *distances, request.type, num_rows);
  Call call(options, request.x);
  void* distance_place = distances ? call.place(*distances) : nullptr;
  request.run(call, call.place(labels), [&](const auto& data, const auto& buffer) {
    if (!distances) return;
    (request.type == ElementType::float32
         ? round_distances<float>
         : round_distances<double>)(data, buffer.view(), distance_place);
  });
}

std::vector<int64_t> representatives(const ArrayView& x, const ArrayView& centers,
                                     const RunOptions& options) {
  const LabelRequest request("representatives", x, centers, options);
  Call call(options, request.x);
  const detail::Buffer<int32_t> labels(call.backend(), request.x.shape[0]);
  std::vector<int64_t> rows(request.centers.shape[0], -1);
  request.run(call, labels.data(), [&](const auto& data, const auto& buffer) {
    rows = find_central_rows(data, buffer);
  });
  return rows;
}

}  // namespace warptally
