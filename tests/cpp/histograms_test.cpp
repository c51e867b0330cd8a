// Histograms and accumulators through the C++ interface, small enough for the GPU's sanitizers.

#include <algorithm>

#include "backend/tuning.hpp"
#include "support.hpp"

namespace warptally::test {
namespace {

template <class T>
std::vector<int> bins_of(const std::vector<T>& samples, const std::vector<double>& edges) {
  std::vector<int> bins;
  for (const T sample : samples) {
    const auto value = static_cast<double>(sample);
    const auto later = std::upper_bound(edges.begin() + 1, edges.end() - 1, value);
    bins.push_back(value < edges.front() || value > edges.back() ? -1 : later - edges.begin() - 1);
  }
  return bins;
}

class Histograms : public testing::Test {
 protected:
  void TearDown() override { detail::tuning() = {}; }

  template <class T, class Weight>
  void expect_totals_by_bin(const Bins& bins) {
    const std::vector<T> x = random_.clumps<T>(20'011);
    const std::vector<Weight> weights = random_.clumps<Weight>(20'011);
    for (const char* strategy : {"staged", "partitioned", "scattered"}) {
      detail::tuning().totals_strategy = strategy;
      const auto [counts, edges] = histogram(x, bins, {.device = device()});
      const std::vector<int> keys = bins_of(x, edges);
      GroupOptions options{.length = std::ssize(counts), .invalid = Invalid::drop};
      EXPECT_EQ(counts, bincount(keys, options)) << strategy;
      options.weights = weights;
      EXPECT_EQ(histogram<double>(x, bins, {.weights = weights, .device = device()}).totals,
                bincount<double>(keys, options))
          << strategy;
    }
  }

  Random random_;
};

TEST_F(Histograms, AreTotalsByBin) {
  std::vector<double> edges = random_.clumps<double>(300);
  std::ranges::sort(edges);
  expect_totals_by_bin<float, float>({500, {95, 150}});
  expect_totals_by_bin<float, double>(edges);
  expect_totals_by_bin<double, int64_t>(64);
  edges.back() = INFINITY;
  expect_totals_by_bin<int64_t, float>(edges);
}

TEST_F(Histograms, EdgesFollowTheSamplesType) {
  const std::vector<float> x{0.0F, 1.0F};
  EXPECT_EQ(histogram(x, {10, {0, 1}}).edges[3], static_cast<float>(3 * 0.1));
  EXPECT_EQ(histogram(x).edges[9], 9 * 0.1F);
  EXPECT_EQ(histogram2d(x, x, {10, {0, 1}}).edges[0][3], 3 * 0.1);
}

TEST_F(Histograms, HaveSlicesGridsAndDensities) {
  const std::vector<int> points{0, 0, 0, 3, 3, 3, 1, 9};
  const Bins halves{2, {0, 4}};
  EXPECT_EQ(histogram(rows(points, 2), halves, {.axis = 0, .device = device()}).totals,
            (std::vector<int64_t>{3, 1, 1, 2}));
  const auto grid = histogramdd(columns(rows(points, 2)), {halves, {1, {0, 4}}},
                                {.density = true, .device = device()});
  EXPECT_EQ(grid.totals, (std::vector{2.0 / 8 / 3, 1.0 / 8 / 3}));
  EXPECT_THROW(histogram(points, int64_t{1} << 31), std::invalid_argument);
  EXPECT_THROW(histogram2d(points, points, 1 << 16, 1 << 15), std::invalid_argument);
  EXPECT_THROW(histogram(points, 2, {.density = true}), WrongType);
}

TEST(Accumulators, EqualOneCall) {
  Random random;
  std::vector<double> values(4'000);
  std::vector<int> keys(values.size());
  for (double& value : values) value = random.any_finite() / 1e6;
  for (int& key : keys) key = static_cast<int>(random.bits() % 600);
  Sum total;
  GroupSum groups(600);
  Histogram bins({30, {0, 600}});
  for (size_t first = 0; first < values.size(); first += 1'000) {
    const auto piece = std::span(values).subspan(first, 1'000);
    const auto piece_keys = std::span(keys).subspan(first, 1'000);
    const RunOptions options{.device = first == 2'000 ? Device::cpu() : device()};
    GroupSum part(600);
    part.add(piece, piece_keys, options);
    groups.merge(part);
    total.add(piece, options);
    bins.add(piece_keys, piece, options);
  }
  EXPECT_EQ(total.result(), sum(values));
  EXPECT_EQ(Sum::from_bytes(total.to_bytes()).mean<double>(), mean(values));
  EXPECT_EQ(groups.result(), group_sum(values, keys));
  EXPECT_EQ(GroupSum::from_bytes(groups.to_bytes()).counts(), bincount(keys));
  EXPECT_EQ(bins.result<double>().totals,
            histogram<double>(keys, {30, {0, 600}}, {.weights = values}).totals);

  const GroupSum before = groups;
  keys.back() = 600;
  EXPECT_THROW(groups.add(values, keys, {.device = device()}), std::invalid_argument);
  EXPECT_THROW(Sum(ElementType::float32).add(values, {.device = device()}), std::invalid_argument);
  EXPECT_EQ(groups.to_bytes(), before.to_bytes());
}

}  // namespace
}  // namespace warptally::test
