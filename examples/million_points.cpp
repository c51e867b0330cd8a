// A million 2-D points in 20 clusters. Adding each point to its cluster with atomics gives another
// answer on every run. This shuffles the points before each run, on every device, and checks that
// not one bit changes.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>
#include <warptally/warptally.hpp>

namespace wt = warptally;

int main() {  // NOLINT(bugprone-exception-escape)
  constexpr size_t kPoints = 1'000'000;
  constexpr size_t kClusters = 20;
  std::mt19937_64 engine(2009);  // NOLINT(bugprone-random-generator-seed)
  std::vector<double> points(2 * kPoints);
  for (double& value : points) value = static_cast<double>(engine() >> 11) * 0x1p-53 * 1000;
  const std::vector<double> start(points.begin(), points.begin() + 2 * kClusters);

  std::vector<double> first_centers;
  for (const wt::Device device : wt::devices()) {
    for (int run = 0; run < 3; ++run) {
      for (size_t i = kPoints - 1; i > 0; --i) {
        std::swap_ranges(&points[2 * i], &points[2 * i] + 2, &points[2 * (engine() % i)]);
      }
      const auto began = std::chrono::steady_clock::now();
      const wt::KMeansFit fit =
          wt::kmeans(wt::rows(points, 2), kClusters,
                     {.init = wt::rows(start, 2), .max_iter = 20, .tol = 0, .device = device});
      const std::chrono::duration<double, std::milli> took =
          std::chrono::steady_clock::now() - began;

      std::printf("%-7s %8.2f ms   inertia %.17g\n", device.name().c_str(), took.count(),
                  fit.inertia);
      if (first_centers.empty()) first_centers = fit.centers;
      if (fit.centers != first_centers) return 1;
    }
  }
  std::puts("Every run gave the same centres, to the bit.");
}
