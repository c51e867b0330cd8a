#include <warptally/exact/division.hpp>

#include "support.hpp"

namespace warptally::test {
namespace {

using exact::round_to;
using exact::to_term;

// A total that is wide enough for any product of kFactors doubles.
template <int kFactors>
class WideTotal {
 public:
  template <int kDigits>
  WideTotal& operator+=(const exact::Term<kDigits>& term) {
    const auto pieces = cut(term, kWindow.origin);
    for (int i = 0; i <= kDigits; ++i) limbs_.at(pieces.first_limb + i) += pieces.values[i];
    return *this;
  }
  [[nodiscard]] exact::Total view() const { return {limbs_.data(), kWindow}; }

 private:
  static constexpr exact::Window kWindow{-1074 * kFactors, 76 * kFactors + 1};
  std::vector<int64_t> limbs_ = std::vector<int64_t>(kWindow.num_limbs);
};

template <class Float>
void check_against_the_processor() {
  Random random;
  for (int i = 0; i < 30'000; ++i) {
    const auto a = random.any_finite<Float>();
    const auto b = random.any_finite<Float>();
    if (a == 0 || b == 0) continue;
    const exact::Unrounded quotient =
        divide((WideTotal<2>{} += to_term(a)).view(), (WideTotal<1>{} += to_term(b)).view());
    ASSERT_EQ(bits_of(round_to<Float>(quotient)), bits_of(a / b)) << a << " / " << b;
  }
}

TEST(Division, Float64AgreesWithTheProcessor) { check_against_the_processor<double>(); }

TEST(Division, Float32AgreesWithTheProcessor) { check_against_the_processor<float>(); }

// The denominator spans hundreds of bits, and the last bit of the numerator decides.
TEST(Division, TiesAndNearTiesOfLongTotals) {
  Random random;
  for (int i = 0; i < 3'000; ++i) {
    const double low = std::ldexp(1 + std::abs(random.normal()), i % 1800 - 900);
    const double high = std::nextafter(low, HUGE_VAL);
    WideTotal<2> numerator;
    WideTotal<1> denominator;
    for (int part = 0; part < 4; ++part) {
      const auto weight = to_term(std::abs(random.any_finite()));
      (denominator += weight) += weight;
      (numerator += weight * to_term(low)) += weight * to_term(high);
    }
    const auto mean = [&] {
      return round_to<double>(divide(numerator.view(), denominator.view()));
    };
    const auto least = to_term(0x1p-1074) * to_term(0x1p-1074);
    ASSERT_EQ(mean(), bits_of(low) % 2 == 0 ? low : high);
    numerator += least;
    ASSERT_EQ(mean(), high);
    numerator += -twice(least);
    ASSERT_EQ(mean(), low);
  }
}

TEST(Division, TheShortWayAgreesWithTheLong) {
  Random random;
  const auto any_width = [&] {
    return static_cast<int64_t>(random.bits()) >> (random.bits() % 64);
  };
  for (int i = 0; i < 200'000; ++i) {
    const int64_t count = 1 + std::abs(any_width() / 256) % (i % 2 == 0 ? 9 : INT64_MAX);
    std::vector<int64_t> limbs(1 + i % 4);
    for (int64_t& limb : limbs) limb = i % 3 == 0 ? any_width() / count * count : any_width();
    const exact::Total above{limbs.data(), {i % 2250 - 1250, static_cast<int>(limbs.size())}};
    const exact::Total below{&count, {}};
    exact::Accumulator<2> numerator;
    exact::Accumulator<1> denominator;
    numerator.add(above);
    denominator.add(below);
    const exact::Unrounded expected = divide_long(numerator, denominator, denominator.value());
    ASSERT_EQ(bits_of(round_to<double>(divide(above, below))), bits_of(round_to<double>(expected)));
    ASSERT_EQ(bits_of(round_to<float>(divide(above, below))), bits_of(round_to<float>(expected)));
  }
}

TEST(Division, ExtremesKeepTheirSign) {
  const auto largest = to_term(std::numeric_limits<double>::max());
  const auto least = to_term(0x1p-1074);
  const auto quotient = [](const auto& above, const auto& below) {
    return round_to<double>(
        divide((WideTotal<2>{} += above).view(), (WideTotal<1>{} += below).view()));
  };
  EXPECT_EQ(quotient(largest * largest, -least), -HUGE_VAL);
  EXPECT_EQ(bits_of(quotient(least * least, -largest)), bits_of(-0.0));
  EXPECT_EQ(bits_of(quotient(to_term(0.0), -largest)), bits_of(0.0));
}

}  // namespace
}  // namespace warptally::test
