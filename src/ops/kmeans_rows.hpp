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
};

struct LoadedRows {
  Dataset data;
  std::vector<double> centers;
};

// Needs no values.
void check_row_type(const Checks& checks, Metric metric, const ArrayView& x);

LoadedRows load_rows(const Checks& checks, Call& call, Metric metric, const ArrayView& x,
                     const std::optional<ArrayView>& weights, const GivenCenters& centers,
                     void* labels);

}  // namespace warptally::detail
