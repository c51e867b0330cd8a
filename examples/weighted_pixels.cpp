// The weighted sum and mean of an image's pixels. A hand-written kernel tends to keep one thread's
// product, or to work for one block only; this works for any size, and checks its own answer.

#include <cstdio>
#include <vector>
#include <warptally/warptally.hpp>

namespace wt = warptally;

int main() {  // NOLINT(bugprone-exception-escape)
  for (const size_t size : {8, 1920 * 1080}) {
    std::vector<uint8_t> pixels(size);
    std::vector<int> weights(size);
    int64_t expected_sum = 0;
    int64_t total_weight = 0;
    for (size_t i = 0; i < size; ++i) {
      pixels[i] = static_cast<uint8_t>(i * 37);
      weights[i] = 1 + static_cast<int>(i % 1000);
      expected_sum += int64_t{pixels[i]} * weights[i];
      total_weight += weights[i];
    }

    for (const wt::Device device : wt::devices()) {
      const long long sum = wt::dot<int64_t>(pixels, weights, {.device = device});
      const double mean = wt::average(pixels, weights, {.device = device});
      std::printf("%-7s %7zu pixels: sum %lld, mean %.17g\n", device.name().c_str(), size, sum,
                  mean);
      // Doubles hold both totals, so their quotient is rounded once too.
      if (sum != expected_sum ||
          mean != static_cast<double>(expected_sum) / static_cast<double>(total_weight))
        return 1;
    }
  }
}
