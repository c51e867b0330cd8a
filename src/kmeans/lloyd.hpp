// The Lloyd loop, written once for every back end and metric.
#pragma once

#include <warptally/kmeans.hpp>

#include "kmeans/geometry.hpp"

namespace warptally::detail {

// The centres stay on the device, as they are to be reported.
struct Fit {
  Clusters clusters;
  Buffer<double> centers;
};

// Each step is: assign the shards' rows, which merges their moves into one set of totals; then
// update the centres from those totals. A step keeps nothing else but the labels.
class Lloyd {
 public:
  // Makes the one pass that all restarts share.
  Lloyd(const Geometry& geometry, const KMeansOptions& options);

  // Leaves the rows labelled for the centres that it returns.
  [[nodiscard]] Fit run(const Buffer<double>& start) const;

 private:
  void update(const TotalsBuffer& totals, const CenterBuffer& current, const CenterBuffer& next,
              kernels::Gate gate, kernels::StepReport* report) const;
  // Completes `result` from the last assignment.
  void summarise(const TotalsBuffer& totals, const CenterBuffer& centers, Clusters& result) const;

  const Geometry& geometry_;
  const Dataset& data_;
  const KMeansOptions& options_;
  Squares squares_;
  bool has_callback_;  // on any rank
};

}  // namespace warptally::detail
