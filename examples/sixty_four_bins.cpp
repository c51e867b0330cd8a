// A 64-bin histogram of 10,000 values and of a million. A hand-written kernel for this once counted
// the first twice over, and gave garbage for the second. Here each device's counts are checked
// against a plain loop.

#include <cstdio>
#include <numeric>
#include <random>
#include <vector>
#include <warptally/warptally.hpp>

namespace wt = warptally;

int main() {  // NOLINT(bugprone-exception-escape)
  constexpr int kBins = 64;
  std::mt19937 engine(2009);  // NOLINT(bugprone-random-generator-seed)
  for (const int size : {10'000, 1'000'000}) {
    std::vector<uint8_t> values(size);
    std::vector<int64_t> expected(kBins);
    for (uint8_t& value : values) {
      value = static_cast<uint8_t>(engine());
      ++expected[value / 4];
    }

    for (const wt::Device device : wt::devices()) {
      const auto [counts, edges] = wt::histogram(values, {kBins, {0, 256}}, {.device = device});
      const long long total = std::reduce(counts.begin(), counts.end());
      std::printf("%-7s %d values in %d bins from %g to %g: counted %lld\n", device.name().c_str(),
                  size, kBins, edges.front(), edges.back(), total);
      if (counts != expected) return 1;
    }
  }
}
