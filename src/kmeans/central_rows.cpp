#include "kmeans/central_rows.hpp"

namespace warptally::detail {

std::vector<int64_t> find_central_rows(const Dataset& data, const CenterBuffer& centers) {
  const kernels::Centers view = centers.view();
  std::vector<int64_t> finalists;  // shard after shard, so that a cluster's lower rows come first
  Buffer<int32_t> holders(data.backend(), view.count);
  for (const kernels::Shard& shard : data.shards()) {
    holders.fill(kMinusOne);
    data.backend().run(kernels::FindCentralRows{{shard, view}, holders.data()});
    for (const int32_t row : holders.read()) {
      if (row >= 0) finalists.push_back(shard.first_row + row);
    }
  }

  const HostRows points = data.gather(finalists, true);
  const std::vector<double> host_centers = centers.read();
  std::vector<int64_t> best(view.count, -1);
  for (int64_t i = 0; i < points.size(); ++i) {
    const double* center = &host_centers[points.labels[i] * view.num_columns];
    int64_t& holder = best[points.labels[i]];
    if (holder < 0 ||
        kernels::compare_distances(view.coding, points[i], center, points[holder], center) < 0) {
      holder = i;
    }
  }
  for (int64_t& row : best) row = row < 0 ? -1 : finalists[row];
  return best;
}

}  // namespace warptally::detail
