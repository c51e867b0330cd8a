// Clusters points that are spread over MPI ranks, and checks that one process gets the same bits.
//
//   mpirun -n 4 four_ranks

#include <cmath>
#include <cstdio>
#include <vector>
#include <warptally/mpi.hpp>
#include <warptally/warptally.hpp>

namespace wt = warptally;

constexpr int kPoints = 100'000;
constexpr int kClusters = 1'000;

// Points `first` to `end - 1` of a spiral.
std::vector<double> make_points(int first, int end) {
  std::vector<double> points;
  for (int i = first; i < end; ++i) points.insert(points.end(), {i * std::cos(i), i * std::sin(i)});
  return points;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto world = wt::mpi(MPI_COMM_WORLD);

  std::vector<double> own =
      make_points(kPoints / size * rank, rank + 1 == size ? kPoints : kPoints / size * (rank + 1));
  const wt::KMeansFit fit = wt::kmeans(wt::rows(own, 2), kClusters, {.comm = world});
  const double total = wt::sum(own, {.comm = world});

  const std::vector<double> all = make_points(0, kPoints);
  bool is_right =
      fit.centers == wt::kmeans(wt::rows(all, 2), kClusters).centers && total == wt::sum(all);
  std::printf("Rank %d: inertia %a, %s one process's\n", rank, fit.inertia,
              is_right ? "like" : "unlike");

  // A bad value on one rank is an error on all.
  if (rank + 1 == size) own.back() = NAN;
  try {
    wt::kmeans(wt::rows(own, 2), kClusters, {.comm = world});
    is_right = false;
  } catch (const std::invalid_argument& error) {
    std::printf("Rank %d: %s\n", rank, error.what());
  }
  MPI_Finalize();
  return is_right ? 0 : 1;
}
