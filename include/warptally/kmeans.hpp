// Lloyd's k-means in exact arithmetic. docs/kmeans.md defines every result.
//
// `x` is a matrix with one point in each row, or a vector, which is one column. Each call has
// finished when it returns. Calls may run concurrently.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>
#include <warptally/array.hpp>
#include <warptally/options.hpp>

namespace warptally {

enum class Metric {
  euclidean,    // numbers; the squared distance, and the mean
  hamming,      // unsigned integers or bools; the bits that differ, and the majority of each
  categorical,  // integers from 0 to 255; the columns that differ, and the commonest code in each
  cosine,       // numbers; the squared distance between units, and the unit of the mean unit
};

enum class Seeding {
  kmeans_plus_plus,
  random,  // k different rows, drawn by weight
  spaced,  // rows i * m / k of the m that have weight
};

struct KMeansOptions {
  Metric metric = Metric::euclidean;
  // How to start, or the k starting centres, which are rounded to the centres' type.
  std::variant<Seeding, ArrayView> init = Seeding::kmeans_plus_plus;
  // One for each row: finite, not negative, and not all zero.
  std::optional<ArrayView> weights{};
  int64_t max_iter = 300;
  // Stop once the rows that moved hold at most this share of the weight.
  double tol = 1e-3;
  // Run seeds `seed`, `seed + 1`, ... and keep the lowest inertia, the first on a tie.
  int64_t n_init = 1;
  uint64_t seed = 0;
  // Runs after each assignment. Returning true ends that restart.
  std::function<bool(int64_t iteration, int64_t moved)> callback{};

  WARPTALLY_RUN_OPTIONS
};

struct Clusters {
  // k rows, one after another. Each value is exactly one of `center_type`.
  std::vector<double> centers;
  // In their place for bits and codes, since a double cannot hold every 64-bit word.
  std::vector<uint64_t> integer_centers;
  ElementType center_type = ElementType::float64;
  std::vector<int64_t> counts;  // rows in each cluster
  double inertia = 0;           // the weighted sum of distances
  std::vector<int64_t> moved;   // labels changed by each assignment; the first changes all
  bool converged = false;
  // Set if fewer than k distinct rows have weight, so that some clusters must stay empty.
  std::optional<int64_t> num_distinct_rows;

  [[nodiscard]] int64_t n_iter() const { return static_cast<int64_t>(moved.size()) - 1; }
};

struct KMeansFit : Clusters {
  std::vector<int32_t> labels;
};

// float32 for floats of up to 32 bits and for 8-bit types, and float64 for the rest. For bits and
// codes, the rows' own type.
WARPTALLY_API ElementType center_type(ElementType row_type, Metric metric = Metric::euclidean);

// The type of the distances that `assign` gives: the wider of the two centre types, or int32 for
// bits and codes.
WARPTALLY_API ElementType distance_type(ElementType row_type, ElementType centers_type,
                                        Metric metric = Metric::euclidean);

WARPTALLY_API KMeansFit kmeans(const ArrayView& x, int64_t k, const KMeansOptions& options = {});

// Writes one int32 label for each row into the caller's memory, on the host or a GPU. Bad input is
// refused before any is written; an interrupted call leaves them unspecified.
WARPTALLY_API Clusters kmeans(const ArrayView& x, int64_t k, const OutputView& labels,
                              const KMeansOptions& options = {});

// The same, and if there is room for k rows of center_type(), the centres go there rather than into
// the result. That spares many long centres a trip through the host.
WARPTALLY_API Clusters kmeans(const ArrayView& x, int64_t k, const OutputView& labels,
                              const std::optional<OutputView>& centers,
                              const KMeansOptions& options);

// The index of each row's nearest centre, the lowest on a tie.
WARPTALLY_API std::vector<int32_t> assign(const ArrayView& x, const ArrayView& centers,
                                          Metric metric, const RunOptions& options = {});

// The same into the caller's memory, with the distances if there is room for them.
WARPTALLY_API void assign(const ArrayView& x, const ArrayView& centers, Metric metric,
                          const OutputView& labels, const std::optional<OutputView>& distances,
                          const RunOptions& options = {});

// The distance from each row to every centre, row after row, in distance_type().
WARPTALLY_API void distances(const ArrayView& x, const ArrayView& centers, Metric metric,
                             const OutputView& out, const RunOptions& options = {});

// For each centre, the row of its cluster that is nearest to it: the lowest on a tie, and -1 if
// the cluster is empty.
WARPTALLY_API std::vector<int64_t> representatives(const ArrayView& x, const ArrayView& centers,
                                                   Metric metric, const RunOptions& options = {});

// Separate problems of one shape, which run side by side. `x` has the shape (problems, rows,
// columns), and the other arrays gain the same first axis. Each result is that of its problem
// alone, with the same seed. There can be no callback.
WARPTALLY_API std::vector<Clusters> kmeans_batched(const ArrayView& x, int64_t k,
                                                   const OutputView& labels,
                                                   const std::optional<OutputView>& centers,
                                                   const KMeansOptions& options = {});
WARPTALLY_API void assign_batched(const ArrayView& x, const ArrayView& centers, Metric metric,
                                  const OutputView& labels,
                                  const std::optional<OutputView>& distances,
                                  const RunOptions& options = {});

// For the Euclidean metric.

inline std::vector<int32_t> assign(const ArrayView& x, const ArrayView& centers,
                                   const RunOptions& options = {}) {
  return assign(x, centers, Metric::euclidean, options);
}

inline void assign(const ArrayView& x, const ArrayView& centers, const OutputView& labels,
                   const std::optional<OutputView>& distances, const RunOptions& options = {}) {
  assign(x, centers, Metric::euclidean, labels, distances, options);
}

inline std::vector<int64_t> representatives(const ArrayView& x, const ArrayView& centers,
                                            const RunOptions& options = {}) {
  return representatives(x, centers, Metric::euclidean, options);
}

}  // namespace warptally
