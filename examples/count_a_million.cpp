// Counts a million values of 20 types. Threads that each do ++count[type] lose nearly all of their
// updates; this counts them all, on every device, and checks the answer against a plain loop.

#include <cstdio>
#include <numeric>
#include <random>
#include <vector>
#include <warptally/warptally.hpp>

namespace wt = warptally;

int main() {  // NOLINT(bugprone-exception-escape)
  constexpr int kTypes = 20;
  std::mt19937 engine(2009);  // NOLINT(bugprone-random-generator-seed)
  std::vector<int> types(1'000'000);
  std::vector<int64_t> expected(kTypes);
  for (int& type : types) {
    type = static_cast<int>(engine() % kTypes);
    ++expected[type];
  }

  for (const wt::Device device : wt::devices()) {
    const std::vector<int64_t> counts = wt::bincount(types, {.length = kTypes, .device = device});
    const long long total = std::reduce(counts.begin(), counts.end());
    std::printf("%-7s counted %lld values\n", device.name().c_str(), total);
    if (counts != expected) return 1;
  }
}
