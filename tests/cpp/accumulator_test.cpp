#include <algorithm>
#include <warptally/exact/accumulator.hpp>

#include "support.hpp"

namespace warptally::test {
namespace {

using exact::Accumulator;
using exact::round_to;
using exact::to_term;

// The processor's fused multiply-add is an exact a * b + c, rounded once.
TEST(Total, IsZeroWhateverItsLimbs) {
  const int64_t limbs[] = {-(int64_t{1} << 32), 16 - (int64_t{3} << exact::kDigitBits), 3};
  EXPECT_TRUE((exact::Total{limbs, {0, 3}}.is_zero()));
  EXPECT_FALSE((exact::Total{limbs, {0, 2}}.is_zero()));
  EXPECT_FALSE((exact::Total{limbs, {0, 1}}.is_zero()));
}

TEST(Accumulator, AgreesWithFusedMultiplyAdd) {
  Random random;
  for (int i = 0; i < 200'000; ++i) {
    const double a = random.any_finite();
    const double b = random.any_finite();
    const double c = i % 2 == 0 && std::isfinite(a * b) ? -a * b : random.any_finite();
    Accumulator<2> sum;
    sum.add(to_term(a) * to_term(b));
    sum.add(to_term(c));
    const double expected = sum.sign() == 0 ? 0.0 : std::fma(a, b, c);
    ASSERT_EQ(bits_of(round_to<double>(sum.value())), bits_of(expected))
        << a << " " << b << " " << c;
  }
}

TEST(Accumulator, TripleProductsCancelInAnyOrder) {
  Random random;
  std::vector<exact::Term<6>> terms{to_term(0x1p-1074) * to_term(0x1p-1074) * to_term(-0x1p-1074)};
  for (int i = 0; i < 2'000; ++i) {
    const auto a = to_term(random.any_finite());
    const auto b = to_term(random.any_finite());
    const auto c = to_term(random.any_finite());
    terms.insert(terms.end(), {a * b * c, -(c * a) * b});
  }
  std::ranges::sort(terms, {}, [](const auto& term) { return term.digits[1]; });
  std::ranges::stable_partition(terms, [](const auto& term) { return term.negative; });
  Accumulator<3> sum;
  for (const auto& term : terms) sum.add(term);
  EXPECT_EQ(sum.sign(), -1);
  EXPECT_EQ(sum.value().leading_exponent(), -3 * 1074);
  EXPECT_EQ(bits_of(round_to<double>(sum.value())), bits_of(-0.0));
}

TEST(Accumulator, CarriesWithoutEnd) {
  for (const double value :
       {std::nextafter(2.0, 0.0), -std::numeric_limits<double>::max() / 0x1p20}) {
    Accumulator<1> sum;
    for (int i = 0; i < 1 << 20; ++i) sum.add(to_term(value));
    EXPECT_EQ(round_to<double>(sum.value()), value * 0x1p20);
  }
}

TEST(Accumulator, OverflowsOnlyIfTheResultDoes) {
  Accumulator<1> sum;
  sum.add(to_term(1e308));
  sum.add(to_term(1e308));
  EXPECT_EQ(round_to<double>(sum.value()), HUGE_VAL);
  sum.add(to_term(-1e308));
  EXPECT_EQ(round_to<double>(sum.value()), 1e308);
}

TEST(Total, StaysInItsWindowAndHoldsTheStatedNumberOfTerms) {
  Random random;
  for (int i = 0; i < 20'000; ++i) {
    const double a = std::abs(random.any_finite());
    const double b = std::abs(random.any_finite());
    const auto range = exact::TermRange::of(std::min(a, b), std::max(a, b));
    const exact::Window window = (range * range).window();
    std::vector<int64_t> limbs(window.num_limbs);
    const auto term = to_term(a) * to_term(i % 2 == 0 ? a : -b);
    const auto pieces = cut(term, window.origin);
    for (size_t j = 0; j < std::size(pieces.values); ++j) {
      limbs.at(pieces.first_limb + j) += pieces.values[j] * exact::kMaxTermsPerTotal;
    }
    Accumulator<2> difference;
    difference.add(exact::Total{limbs.data(), window});
    difference.add(term * to_term(-exact::kMaxTermsPerTotal, 0));
    ASSERT_EQ(difference.sign(), 0);
  }
}

}  // namespace
}  // namespace warptally::test
