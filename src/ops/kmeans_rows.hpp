// Checks the values of k-means' rows, weights and centres, and puts them in the metric's own form.
#pragma once

#include <warptally/kmeans.hpp>

#include "kmeans/dataset.hpp"
#include "ops/checks.hpp"

namespace warptally::detail {

struct GivenCenters {
  std::string_view argument;
  const ArrayView* array;  // may be null
  ElementType type;        // what numbers are rounded to, and codes must fit
  bool are_start = false;  // under cosine, a run starts from their units
};

struct LoadedRows {
  Dataset data;
  Buffer<double> centers;
  Buffer<double> lengths;  // that `data` uses under cosine
};

inline bool takes_numbers(Metric metric) {
  return metric == Metric::euclidean || metric == Metric::cosine;
}

// Needs no values.
void check_row_type(const Checks& checks, Metric metric, const ArrayView& x);

LoadedRows load_rows(const Checks& checks, Call& call, Metric metric, const ArrayView& x,
                     const std::optional<ArrayView>& weights, const GivenCenters& centers,
                     void* labels);

}  // namespace warptally::detail
