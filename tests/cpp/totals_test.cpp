// The totals through the C++ interface, and every strategy at sizes that the sanitizers can afford.

#include <algorithm>
#include <array>
#include <warptally/exact/accumulator.hpp>

#include "backend/tuning.hpp"
#include "support.hpp"

namespace warptally::test {
namespace {

using Doubles = std::vector<double>;
using Longs = std::vector<int64_t>;

TEST(Sums, RoundOnceToTheOutputsType) {
  const Doubles x{1e308, 1, 1e308, 0x1p-24, -1e308, 0x1p-80, -1e308};
  EXPECT_EQ(sum<float>(x, {.device = device()}), 1 + 0x1p-23F);
  EXPECT_EQ(sum<BFloat16>(x, {.device = device()}).bits, 0x3f80);
  EXPECT_EQ(mean<int64_t>(Longs{INT64_MAX, INT64_MAX - 1}, {.device = device()}), INT64_MAX - 1);
  EXPECT_EQ(dot(Longs{INT64_MAX, INT64_MAX - 3}, Doubles{1, -1}, {.device = device()}), 3);
  EXPECT_EQ(average(Doubles{1, 2}, std::array{3, 1}, {.device = device()}), 1.25);
}

TEST(Sums, TakeAxes) {
  const std::array<int8_t, 6> x{1, 2, 3, 4, 5, 6};
  Doubles columns(3);
  mean(rows(x, 3), columns, {.axes = {{0}}, .device = device()});
  EXPECT_EQ(columns, (Doubles{2.5, 3.5, 4.5}));
  EXPECT_THROW(sum(rows(x, 3), columns, {.axes = {{-1}}}), std::invalid_argument);
  EXPECT_THROW(sum(rows(x, 3), columns, {.axes = {{2}}}), std::invalid_argument);
}

TEST(Groups, CountSumAndAverage) {
  const std::vector<uint8_t> keys{2, 0, 2};
  const Doubles values{1, 10, 2, 20, 4, 40};
  EXPECT_EQ(bincount(keys, {.device = device()}), (Longs{1, 0, 2}));
  EXPECT_EQ(bincount(keys, {.length = 2, .invalid = Invalid::drop, .device = device()}),
            (Longs{1, 0}));
  EXPECT_EQ(group_sum(rows(values, 2), keys, {.device = device()}), (Doubles{2, 20, 0, 0, 5, 50}));
  EXPECT_EQ(group_mean(rows(values, 2), keys, {.empty = -1, .device = device()}),
            (Doubles{2, 20, -1, -1, 2.5, 25}));
}

TEST(Totals, AFailedCallLeavesTheOutputAlone) {
  Longs out{7, 7};
  const Longs huge{1, INT64_MAX, INT64_MAX};
  EXPECT_THROW(bincount(Longs{0, 1, 2}, out, {.device = device()}), std::invalid_argument);
  EXPECT_THROW(group_sum(huge, Longs{0, 1, 1}, out, {.device = device()}), std::overflow_error);
  EXPECT_THROW(average(rows(Longs{1, 2, 3, 4}, 2), rows(Longs{1, 1, 1, -1}, 2), out,
                       {.axes = {{1}}, .device = device()}),
               std::domain_error);
  Longs total_weights(2);
  EXPECT_THROW(average(rows(Longs{1, 2, 3, 4}, 2), Longs{INT64_MAX, 1}, out,
                       {.axes = {{1}}, .device = device()}, total_weights),
               std::overflow_error);
  EXPECT_THROW(group_sum(Doubles{1}, Longs{0}, out), WrongType);
  EXPECT_THROW(bincount(huge), std::invalid_argument);
  EXPECT_EQ(out, (Longs{7, 7}));
}

// Mostly ordinary values of one sign, which carry, with a few of any magnitude.
template <class Float>
class TotalStrategies : public testing::Test {
 protected:
  static constexpr int kRows = 20'011;

  TotalStrategies() {
    for (int i = 0; i < kRows; i += 211) values_[i] = random_.any_finite<Float>();
  }
  void TearDown() override { detail::tuning() = {}; }

  // One thread's plain accumulators. `factors` may be empty.
  template <class GroupOf>
  Doubles expected(int64_t num_groups, GroupOf group_of, const std::vector<Float>& factors) const {
    std::vector<exact::Accumulator<2>> sums(num_groups);
    for (int i = 0; i < kRows; ++i) {
      const int64_t group = group_of(i);
      if (group >= 0)
        sums[group].add(exact::to_term(values_[i]) *
                        exact::to_term(factors.empty() ? 1 : factors[i]));
    }
    Doubles results(num_groups);
    std::ranges::transform(sums, results.begin(),
                           [](const auto& sum) { return exact::round_to<double>(sum.value()); });
    return results;
  }

  Random random_;
  std::vector<Float> values_ = random_.clumps<Float>(kRows);
  std::vector<Float> weights_ = random_.clumps<Float>(kRows);
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(TotalStrategies, Floats);

TYPED_TEST(TotalStrategies, ByKey) {
  for (const int num_groups : {5, 3'000}) {
    std::vector<int> keys(this->kRows);
    Longs counts(num_groups);
    for (size_t i = 0; i < keys.size(); ++i) {
      // First a run of one key, and later a few that are out of range.
      keys[i] = i < 5'000      ? 1
                : i % 997 == 0 ? -1
                               : static_cast<int>(this->random_.bits() % num_groups);
      if (keys[i] >= 0) ++counts[keys[i]];
    }
    const auto key_of = [&](int i) { return keys[i]; };
    const Doubles sums = this->expected(num_groups, key_of, {});
    const Doubles products = this->expected(num_groups, key_of, this->weights_);
    for (const char* strategy :
         {"staged", "partitioned", "scattered", "expansions", "listed", "by row", "split across"}) {
      SCOPED_TRACE(strategy);
      detail::tuning().totals_strategy = strategy;
      detail::tuning().most_counted_rows = strategy == std::string("by row") ? this->kRows : 0;
      GroupOptions options{
          .length = num_groups, .invalid = Invalid::drop, .device = device(), .threads = 3};
      EXPECT_TRUE(bincount(keys, options) == counts);
      EXPECT_TRUE(group_sum(this->values_, keys, options) == sums);
      options.weights = this->weights_;
      EXPECT_TRUE(group_sum(this->values_, keys, options) == products);
    }
  }
}

TYPED_TEST(TotalStrategies, ByPosition) {
  constexpr int kColumns = 35;
  constexpr int kUsed = TestFixture::kRows / kColumns * kColumns;
  const ArrayView matrix = rows(std::span(this->values_).first(kUsed), kColumns);
  const auto everything = [](int) { return 0; };
  for (const char* strategy : {"along", "across", "split along", "split across"}) {
    SCOPED_TRACE(strategy);
    detail::tuning().totals_strategy = strategy;
    EXPECT_EQ(sum(this->values_, {.device = device()}), this->expected(1, everything, {})[0]);
    EXPECT_EQ(dot(this->values_, this->weights_, {.device = device()}),
              this->expected(1, everything, this->weights_)[0]);
    for (const int axis : {0, 1}) {
      Doubles sums(matrix.shape[1 - axis]);
      sum(matrix, sums, {.axes = {{axis}}, .device = device(), .threads = 3});
      const auto result_of = [&](int i) {
        return i >= kUsed ? -1 : axis == 0 ? i % kColumns : i / kColumns;
      };
      EXPECT_TRUE(sums == this->expected(std::ssize(sums), result_of, {}));
    }
  }
}

}  // namespace
}  // namespace warptally::test
