// A k-means kernel of one's own, for a million points in 20 clusters: first with atomicAdd, and
// then with <warptally/device.cuh>. It prints the time of each, and whether its bits repeat.
// docs/your-own-kernel.md walks through it.
//
//   nvcc -O3 -arch=native -Iinclude examples/own_kernel.cu

#include <thrust/device_vector.h>

#include <chrono>
#include <cstdio>
#include <random>
#include <set>
#include <vector>
#include <warptally/device.cuh>

namespace wd = warptally::device;

constexpr int kPoints = 1'000'000;
constexpr int kClusters = 20;
constexpr int kIterations = 50;
constexpr int kThreads = 256;
constexpr int kBlocks = 1024;

__device__ int nearest(double2 point, const double* centers) {
  int best = 0;
  double least = INFINITY;
  for (int cluster = 0; cluster < kClusters; ++cluster) {
    const double dx = point.x - centers[2 * cluster];
    const double dy = point.y - centers[2 * cluster + 1];
    const double distance = dx * dx + dy * dy;
    if (distance < least) best = cluster, least = distance;
  }
  return best;
}

// The usual way. `sums` has x, y and a count for each cluster.
__global__ void add_atomically(const double2* points, const double* centers, double* sums) {
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < kPoints; i += kBlocks * kThreads) {
    const int cluster = nearest(points[i], centers);
    atomicAdd(&sums[3 * cluster], points[i].x);
    atomicAdd(&sums[3 * cluster + 1], points[i].y);
    atomicAdd(&sums[3 * cluster + 2], 1.0);
  }
}

__global__ void divide(const double* sums, double* centers) {
  const double* cluster = sums + 3 * blockIdx.x;
  if (cluster[2] > 0) centers[2 * blockIdx.x + threadIdx.x] = cluster[threadIdx.x] / cluster[2];
}

// Exact.
__global__ void add_exactly(const double2* points, const double* centers,
                            wd::Handle<double> totals) {
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < kPoints; i += kBlocks * kThreads) {
    const int cluster = nearest(points[i], centers);
    totals.add(cluster, {points[i].x, points[i].y});
    totals.count(cluster);
  }
}

// Exact, with the totals in shared memory until the block ends.
__global__ void add_in_scope(const double2* points, const double* centers,
                             wd::Handle<double> handle) {
  __shared__ wd::BlockStorage<> storage;
  const wd::BlockScope totals(handle, storage);
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < kPoints; i += kBlocks * kThreads) {
    const int cluster = nearest(points[i], centers);
    totals.add(cluster, {points[i].x, points[i].y});
    totals.count(cluster);
  }
}

struct Outcome {
  double microseconds = INFINITY;  // for one iteration, in the quickest run
  std::set<std::vector<double>> answers;
};

// Runs k-means ten times from the same centres. `iterate` moves them once.
template <class Iterate>
Outcome measure(const char* name, const std::vector<double>& first_centers, Iterate iterate) {
  constexpr int kRuns = 10;
  Outcome outcome;
  for (int run = 0; run < kRuns; ++run) {
    thrust::device_vector<double> centers = first_centers;
    std::vector<double> answer(centers.size());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kIterations; ++i) iterate(centers.data().get());
    thrust::copy(centers.begin(), centers.end(), answer.begin());
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    outcome.microseconds = std::min(outcome.microseconds, time.count() / kIterations);
    outcome.answers.insert(answer);
  }
  std::printf("%-22s %7.1f us an iteration, %2zu different answers in %d runs\n", name,
              outcome.microseconds, outcome.answers.size(), kRuns);
  return outcome;
}

int main() {  // NOLINT(bugprone-exception-escape)
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::puts("This example needs a GPU.");
    return 77;  // which test runners read as "skipped"
  }
  std::mt19937 engine(2009);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> normal;
  std::vector<double> coordinates(2 * kPoints);
  for (double& coordinate : coordinates) coordinate = normal(engine);
  const std::vector<double> first_centers(coordinates.begin(), coordinates.begin() + 2 * kClusters);
  const thrust::device_vector<double> on_gpu = coordinates;
  const auto* points = reinterpret_cast<const double2*>(on_gpu.data().get());

  thrust::device_vector<double> sums(3 * kClusters);
  const Outcome usual = measure("atomicAdd", first_centers, [&](double* centers) {
    cudaMemsetAsync(sums.data().get(), 0, sums.size() * sizeof(double));
    add_atomically<<<kBlocks, kThreads>>>(points, centers, sums.data().get());
    divide<<<kClusters, 2>>>(sums.data().get(), centers);
  });

  wd::Totals<double> totals(kClusters, 2);
  const auto measure_exact = [&](const char* name, auto kernel) {
    return measure(name, first_centers, [&](double* centers) {
      totals.reset();
      kernel<<<kBlocks, kThreads>>>(points, centers, totals.handle());
      totals.write_means(centers, nullptr, wd::Empty::keep);
    });
  };
  const Outcome exact = measure_exact("Handle", add_exactly);
  const Outcome scoped = measure_exact("BlockScope", add_in_scope);
  totals.check();
  std::printf("Exact totals were %.1f and %.1f times as fast as atomicAdd.\n",
              usual.microseconds / exact.microseconds, usual.microseconds / scoped.microseconds);
  return exact.answers.size() == 1 && scoped.answers == exact.answers ? 0 : 1;
}
