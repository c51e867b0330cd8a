// The claims of docs/nearest-centre.md, checked pair by pair, and every kernel of long rows.

#include "backend/tuning.hpp"
#include "kernels/draw_sketch.hpp"
#include "support.hpp"

namespace warptally::test {
namespace {

using kernels::RoundedCoordinate;
using kernels::Sketch;

TEST(Sketch, CoordinatesHaveTheBitsOfTheirValues) {
  Random random;
  for (int i = 0; i < 200'000; ++i) {
    const auto exact = static_cast<float>(std::ldexp(random.normal(), i % 44 - 31));
    const RoundedCoordinate half = RoundedCoordinate::half(exact);
    ASSERT_EQ(static_cast<float>(Float16{half.bits}), half.value);
    ASSERT_LE(std::abs(half.value - exact), std::max(std::abs(exact) * 0x1p-11F, 0x1p-25F));
    const RoundedCoordinate whole = RoundedCoordinate::whole(exact);
    ASSERT_EQ(static_cast<int16_t>(whole.bits), whole.value);
    ASSERT_EQ(whole.value, std::rint(exact));
  }
}

class SketchBounds : public testing::TestWithParam<bool> {};

// Points on one line, whose rounding errors all lie along it, leave the triangle inequality no
// slack.
TEST_P(SketchBounds, HoldWhereErrorsLineUp) {
  constexpr int kColumns = 48;
  constexpr int kPoints = 400;
  Random random;
  std::vector<double> values;
  for (int point = 0; point < kPoints; ++point)
    values.insert(values.end(), kColumns, std::ldexp(random.normal(), point % 5 * 4));
  const std::vector<double> origin(kColumns);
  kernels::SketchFrame frame{{1, origin.data(), false}, 1, GetParam(), 0, 0, {}};
  frame.sentinel_box = frame.box();
  std::vector<kernels::SketchChunk> chunks(kPoints * Sketch::chunks_for(kColumns));
  std::vector<kernels::SketchNote> notes(kPoints);
  const Sketch sketch{chunks.data(), notes.data(), Sketch::chunks_for(kColumns), 0};
  const kernels::DrawSketch draw{
      kernels::Matrix::dense(values.data(), ElementType::float64, kPoints, kColumns), frame,
      sketch};
  for (int64_t item = 0; item < draw.size(); ++item) draw(item, kernels::SoloTeam{});

  const auto coordinate = [&](int point) -> double {
    const uint16_t bits = sketch.chunk(point, 0)->coordinates[0];
    return frame.is_whole ? static_cast<int16_t>(bits) : static_cast<double>(Float16{bits});
  };
  const kernels::SketchBound bound(kColumns);
  for (int row = 0; row < kPoints; ++row) {
    for (int center = 0; center < kPoints; ++center) {
      const double distance =
          std::abs(values[row * kColumns] - values[center * kColumns]) * std::sqrt(kColumns);
      for (const double worst : {-kColumns * 0x1p-23, kColumns * 0x1p-23}) {
        const auto dot =
            static_cast<float>(kColumns * coordinate(row) * coordinate(center) * (1 + worst));
        const float score = bound.bias(notes[center]) - 2 * dot;
        ASSERT_GE(bound.reach(notes[row], notes[center], score), distance);
        ASSERT_LE(score, bound.limit(notes[row], static_cast<float>(distance)));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(HalvesAndWholeNumbers, SketchBounds, testing::Bool());

TEST(LongRows, EveryKernelAgrees) {
  std::vector<detail::Tuning> ways(3);
  ways[1].min_wgmma_centers = ways[1].min_pruned_size = ways[1].min_pruned_rows_per_center = 1;
  ways[1].most_unsorted_values = 0;
  ways[2].min_wgmma_centers = INT64_MAX;
  ways[2].sketches_are_whole = false;
  for (const auto& [num_columns, k] : {std::pair{20, 600}, {100, 70}, {330, 260}}) {
    std::vector<float> values = Random{}.clumps<float>(int64_t{701} * num_columns);
    values[5'000] = 1e30F;
    const ArrayView x = rows(values, num_columns);
    KMeansOptions options{.metric = k == 70 ? Metric::cosine : Metric::euclidean,
                          .init = Seeding::spaced,
                          .max_iter = 2};
    const KMeansFit expected = kmeans(x, k, options);
    options.device = device();
    for (const detail::Tuning& way : ways) {
      detail::tuning() = way;
      expect_same(kmeans(x, k, options), expected);
    }
    detail::tuning() = {};
  }
}

TEST(Batches, WriteCentresToTheResultOrToTheCallersMemory) {
  const std::vector<float> values = Random{}.clumps<float>(int64_t{3} * 200 * 10);
  ArrayView x = values;
  x.shape = {3, 200, 10};
  x.byte_strides = {8'000, 40, 4};
  std::vector<int32_t> labels(600);
  std::vector<float> centers(int64_t{3} * 4 * 10);
  const KMeansOptions options{.device = device()};
  const std::vector<Clusters> fits = kmeans_batched(x, 4, labels, std::nullopt, options);
  EXPECT_TRUE(kmeans_batched(x, 4, labels, centers, options)[2].centers.empty());
  const KMeansFit last = kmeans(rows(std::span(values).last(2'000), 10), 4);
  EXPECT_EQ(fits[2].centers, last.centers);
  EXPECT_TRUE(std::ranges::equal(std::span(centers).last(40), last.centers));
  EXPECT_TRUE(std::ranges::equal(std::span(labels).last(200), last.labels));
  EXPECT_THROW(kmeans_batched(x, 4, std::span(labels).first(599), std::nullopt),
               std::invalid_argument);
}

}  // namespace
}  // namespace warptally::test
