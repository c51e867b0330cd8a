#include <warptally/exact/accumulator.hpp>

#include "support.hpp"

namespace warptally::test {
namespace {

using exact::round_to;
using exact::Unrounded;

Unrounded exactly(double value, double tiny_addend = 0) {
  exact::Accumulator<1> sum;
  sum.add(exact::to_term(value));
  sum.add(exact::to_term(tiny_addend));
  return sum.value();
}

// Every value, every midpoint, and the nearest numbers on both sides of each midpoint.
template <class Half>
void check_every_gap() {
  constexpr auto kInfinity = static_cast<uint16_t>(exact::Format<Half>::kInfinity);
  constexpr double kTiny = 0x1p-1000;
  for (uint16_t bits = 0; bits < kInfinity; ++bits) {
    const auto next = static_cast<uint16_t>(bits + 1);
    const auto low = static_cast<double>(Half{bits});
    const double high = next == kInfinity ? std::ldexp(2.0, exact::Format<Half>::kMaxExponent)
                                          : static_cast<double>(Half{next});
    const double middle = (low + high) / 2;
    ASSERT_EQ(round_to<Half>(exactly(low)).bits, bits);
    ASSERT_EQ(round_to<Half>(exactly(middle)).bits, bits % 2 == 0 ? bits : next);
    ASSERT_EQ(round_to<Half>(exactly(middle, kTiny)).bits, next);
    ASSERT_EQ(round_to<Half>(exactly(-middle, kTiny)).bits, bits | 0x8000);
  }
}

TEST(Rounding, EveryFloat16) { check_every_gap<Float16>(); }

TEST(Rounding, EveryBFloat16) { check_every_gap<BFloat16>(); }

TEST(Rounding, HalvesWidenToKnownValues) {
  EXPECT_EQ(static_cast<double>(Float16{0x0001}), 0x1p-24);
  EXPECT_EQ(static_cast<double>(Float16{0xc100}), -2.5);
  EXPECT_EQ(static_cast<double>(Float16{0x7bff}), 65504);
  EXPECT_EQ(static_cast<double>(Float16{0xfc00}), -HUGE_VAL);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16{0x7e00})));
  EXPECT_EQ(static_cast<double>(BFloat16{0x3fc0}), 1.5);
}

TEST(Rounding, Float32AgreesWithTheProcessor) {
  Random random;
  for (int i = 0; i < 100'000; ++i) {
    int exponent = 0;
    const double value = std::ldexp(std::frexp(random.any_finite(), &exponent), i % 290 - 155);
    if (value == 0) continue;
    ASSERT_EQ(bits_of(round_to<float>(exactly(value))), bits_of(static_cast<float>(value)));
  }
}

template <class Integer>
std::optional<Integer> whole(double value, double addend) {
  Integer result = 0;
  return to_integer(exactly(value, addend), result) ? std::optional(result) : std::nullopt;
}

TEST(Rounding, IntegersFitOrAreRefused) {
  EXPECT_EQ(whole<int64_t>(0x1p63, -1), INT64_MAX);
  EXPECT_EQ(whole<int64_t>(0x1p63, 0), std::nullopt);
  EXPECT_EQ(whole<int64_t>(-0x1p63, 0), INT64_MIN);
  EXPECT_EQ(whole<int64_t>(-0x1p63, -1), std::nullopt);
  EXPECT_EQ(whole<uint64_t>(0x1p64, -1), UINT64_MAX);
  EXPECT_EQ(whole<uint64_t>(0x1p64, 0), std::nullopt);
  EXPECT_EQ(whole<uint64_t>(-1, 0), std::nullopt);
  EXPECT_EQ(whole<uint8_t>(7, -7), 0);
  EXPECT_EQ(whole<int8_t>(-128, 0), -128);
  EXPECT_EQ(whole<int8_t>(127, 1), std::nullopt);
}

}  // namespace
}  // namespace warptally::test
