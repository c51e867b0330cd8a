// k-means on bits and codes: every way of running it against one CPU thread, in sizes that the
// GPU's sanitizers can take. tests/python/test_symbols.py has the independent answers.

#include "backend/tuning.hpp"
#include "support.hpp"

namespace warptally::test {
namespace {

struct Problem {
  Metric metric;
  int num_columns;
  int num_codes;
  int k;
};

class Symbols : public testing::TestWithParam<Problem> {
 protected:
  void TearDown() override { detail::tuning() = {}; }
};

TEST_P(Symbols, EveryWayAgrees) {
  constexpr int kRows = 1'237;
  const auto [metric, num_columns, num_codes, k] = GetParam();
  Random random;
  std::vector<uint8_t> values(kRows * num_columns);
  for (uint8_t& value : values) value = random.bits() % num_codes;
  std::vector<double> weights(kRows);
  for (double& weight : weights)
    weight = random.bits() % 3 == 0 ? 0 : std::exp(9 * random.normal());
  const std::vector<uint8_t> repeated_start(k * num_columns, 1);
  const ArrayView x = rows(values, num_columns);

  for (KMeansOptions options : {KMeansOptions{.metric = metric, .max_iter = 3},
                                KMeansOptions{.metric = metric,
                                              .init = rows(repeated_start, num_columns),
                                              .weights = weights,
                                              .max_iter = 2}}) {
    detail::tuning() = {};
    const KMeansFit expected = kmeans(x, k, options);
    const ArrayView centers = rows(expected.integer_centers, num_columns);
    const std::vector<int64_t> central = representatives(x, centers, metric, {.threads = 1});
    options.device = device();
    for (const bool is_portable : {false, true}) {
      detail::tuning().symbols_are_portable = is_portable;
      if (is_portable) detail::tuning().gpu_slab_limbs = 700, detail::tuning().shard_rows = 500;
      expect_same(kmeans(x, k, options), expected);
      EXPECT_EQ(assign(x, centers, metric, {.device = device()}), expected.labels);
      EXPECT_EQ(representatives(x, centers, metric, {.device = device()}), central);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Widths, Symbols,
                         testing::Values(Problem{Metric::hamming, 1, 256, 3},
                                         Problem{Metric::hamming, 24, 256, 70},
                                         Problem{Metric::hamming, 67, 256, 9},
                                         Problem{Metric::categorical, 43, 4, 65},
                                         Problem{Metric::categorical, 5, 256, 6}));

TEST(SymbolArguments, AreRefusedByName) {
  const std::vector<int> codes{3, 1, 4, 256};
  EXPECT_THROW(kmeans(codes, 2, {.metric = Metric::hamming}), WrongType);
  try {
    kmeans(rows(codes, 2), 2, {.metric = Metric::categorical, .device = device()});
    ADD_FAILURE() << "no error";
  } catch (const std::invalid_argument& error) {
    EXPECT_STREQ(error.what(), "kmeans: x must be from 0 to 255, got 256 in row 1, column 1");
  }
}

}  // namespace
}  // namespace warptally::test
