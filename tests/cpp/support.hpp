#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <random>
#include <vector>
#include <warptally/warptally.hpp>

namespace warptally::test {

// Set WARPTALLY_TEST_DEVICE=cuda to run the suite on a GPU.
inline Device device() {
  const char* name = std::getenv("WARPTALLY_TEST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  return Device::parse(name != nullptr ? name : "cpu");
}

inline uint64_t bits_of(double value) { return std::bit_cast<uint64_t>(value); }
inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

class Random {
 public:
  uint64_t bits() { return engine_(); }
  double normal() { return normal_(engine_); }

  // Any finite value, with every exponent as likely, and often a significand of few ones or zeros.
  template <class Float = double>
  Float any_finite() {
    for (;;) {
      uint64_t word = bits();
      if (bits() % 3 == 0) word &= ~uint64_t{0} << (bits() % 53);
      if (bits() % 5 == 0) word |= (uint64_t{1} << (bits() % 53)) - 1;
      const auto value = std::bit_cast<Float>(static_cast<decltype(bits_of(Float{}))>(word));
      if (std::isfinite(value)) return value;
    }
  }

  template <class T>
  std::vector<T> clumps(int64_t size) {
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(100 + 20.0 * (bits() % 4) + 6 * normal());
    return values;
  }

 private:
  std::mt19937_64 engine_{1729};  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> normal_;
};

inline void expect_same(const KMeansFit& actual, const KMeansFit& expected) {
  EXPECT_EQ(actual.moved, expected.moved);
  EXPECT_EQ(actual.centers, expected.centers);
  EXPECT_EQ(actual.integer_centers, expected.integer_centers);
  EXPECT_EQ(actual.counts, expected.counts);
  EXPECT_EQ(actual.inertia, expected.inertia);
  EXPECT_EQ(actual.converged, expected.converged);
  EXPECT_TRUE(actual.labels == expected.labels);
}

}  // namespace warptally::test
