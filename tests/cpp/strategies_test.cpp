// Drives every kernel down every path, at sizes that the sanitizers can afford.

#include "backend/tuning.hpp"
#include "cpu/vector_kernels.hpp"
#include "support.hpp"

namespace warptally::test {
namespace {

std::vector<detail::Tuning> strategies() {
  std::vector<detail::Tuning> all(3);
  all[1].force_grid(true);
  all[1].cpu_grid.min_rows_per_cell = all[1].gpu_grid.min_rows_per_cell = 1;
  all[2].shard_rows = 1'001;
  all[2].spare_far_rows = 0;
  all[2].cpu_staged_limbs = all[2].gpu_staged_limbs = 40;
  for (const cpu::VectorKernels& kernels : cpu::supported_vector_kernels().subspan(1)) {
    if (!device().is_cuda()) all.emplace_back(all[1]).vector_target = kernels.target;
  }
  return all;
}

class Strategies : public testing::TestWithParam<std::pair<int, int>> {
 protected:
  void TearDown() override { detail::tuning() = {}; }

  static void expect_all_agree(const ArrayView& values, KMeansOptions options) {
    const auto [num_columns, k] = GetParam();
    const ArrayView x = rows(values, num_columns);
    options.max_iter = 2;
    options.threads = 1;
    const KMeansFit expected = kmeans(x, k, options);
    const ArrayView centers = rows(expected.centers, num_columns);
    const auto measure = [&](const RunOptions& run) {
      std::vector<int32_t> labels(x.shape[0]);
      std::vector<double> distances(x.shape[0]);
      assign(x, centers, labels, distances, run);
      EXPECT_TRUE(labels == expected.labels);
      return std::pair(distances, representatives(x, centers, run));
    };
    const auto expected_measures = measure({.threads = 1});

    options.device = device();
    options.threads = 3;
    for (const detail::Tuning& strategy : strategies()) {
      detail::tuning() = strategy;
      detail::tuning().forbid_direct_labels();
      expect_same(kmeans(x, k, options), expected);
      EXPECT_TRUE(measure({.device = device(), .threads = 3}) == expected_measures);
    }
  }

  static int64_t num_values(int64_t num_rows) { return num_rows * GetParam().first; }

  Random random_;
};

TEST_P(Strategies, SeededFloat32) {
  expect_all_agree(random_.clumps<float>(num_values(6'007)), {});
}

TEST_P(Strategies, TiedBytesWithEmptyClusters) {
  const std::vector<double> start(num_values(GetParam().second), 100);
  expect_all_agree(random_.clumps<uint8_t>(num_values(2'501)),
                   {.init = rows(start, GetParam().first)});
}

TEST_P(Strategies, WeightedRowsOfEveryMagnitude) {
  std::vector<double> values = random_.clumps<double>(num_values(1'203));
  std::vector<double> weights(1'203);
  for (size_t i = 0; i < values.size(); i += 97) values[i] = random_.any_finite();
  for (size_t i = 0; i < weights.size(); i += 1 + i % 2)
    weights[i] = std::abs(random_.any_finite());
  expect_all_agree(values, {.init = Seeding::spaced, .weights = weights});
}

INSTANTIATE_TEST_SUITE_P(ColumnsAndClusters, Strategies,
                         testing::ValuesIn(std::vector<std::pair<int, int>>{
                             {1, 9}, {2, 20}, {3, 259}, {4, 1}, {7, 5}, {13, 17}}));

}  // namespace
}  // namespace warptally::test
