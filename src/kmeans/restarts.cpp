#include "kmeans/restarts.hpp"

#include "kmeans/lloyd.hpp"
#include "kmeans/seeding.hpp"

namespace warptally::detail {

Clusters fit_best(const Dataset& data, int32_t num_clusters, std::span<const double> given_start,
                  const KMeansOptions& options, cpu::Workers& workers) {
  const std::unique_ptr<const Geometry> metric =
      Geometry::of(data, num_clusters, data.has_narrow_rows());
  const Geometry& geometry = *metric;
  const Lloyd lloyd(geometry, options);
  const Seeding* method = std::get_if<Seeding>(&options.init);
  if (method == nullptr) return lloyd.run(given_start);

  const int64_t num_restarts = *method == Seeding::spaced ? 1 : options.n_init;
  Clusters best;
  bool labels_are_best = false;
  for (int64_t restart = 0; restart < num_restarts; ++restart) {
    Clusters fit = lloyd.run(seed_centers(geometry, *method, options.seed + restart, workers));
    labels_are_best = restart == 0 || fit.inertia < best.inertia;
    if (labels_are_best) best = std::move(fit);
  }
  // One more assignment costs less than a second array of labels.
  if (!labels_are_best) geometry.assign(geometry.make_centers(best.centers).view(), {}, {}, {});
  return best;
}

}  // namespace warptally::detail
