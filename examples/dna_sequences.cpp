// 18,634 DNA sequences of 192 bits in 859 clusters, by Hamming distance, from evenly spaced rows
// until none moves. Threads that each do ++moved give another count on every run. Here the first is
// always 18,634, and every count is checked to be the same on each run and each device.

#include <cstdio>
#include <random>
#include <vector>
#include <warptally/warptally.hpp>

namespace wt = warptally;

constexpr int kSequences = 18'634;
constexpr int kClusters = 859;
constexpr int kWords = 3;

// Mutated copies of a few ancestors. Each base is one of four bits.
std::vector<uint64_t> make_sequences() {
  constexpr int kAncestors = 300;
  std::mt19937_64 engine(2009);  // NOLINT(bugprone-random-generator-seed)
  std::vector<uint64_t> words(kSequences * kWords);
  for (int sequence = 0; sequence < kSequences; ++sequence) {
    const uint64_t ancestor = engine() % kAncestors;
    for (int word = 0; word < kWords; ++word) {
      for (int shift = 0; shift < 64; shift += 4) {
        const bool is_inherited = sequence >= kAncestors && engine() % 2 == 0;
        const uint64_t base = is_inherited ? words[ancestor * kWords + word] >> shift & 15
                                           : uint64_t{1} << (engine() % 4);
        words[sequence * kWords + word] |= base << shift;
      }
    }
  }
  return words;
}

int main() {  // NOLINT(bugprone-exception-escape)
  const std::vector<uint64_t> words = make_sequences();
  std::vector<int64_t> first_moved;
  for (const wt::Device device : wt::devices()) {
    for (int run = 0; run < 2; ++run) {
      const wt::KMeansFit fit = wt::kmeans(
          wt::rows(words, kWords), kClusters,
          {.metric = wt::Metric::hamming, .init = wt::Seeding::spaced, .tol = 0, .device = device});
      std::printf("%-7s moved", device.name().c_str());
      for (const long long moved : fit.moved) std::printf(" %lld", moved);
      std::printf("\n");
      if (first_moved.empty()) first_moved = fit.moved;
      if (fit.moved != first_moved || fit.moved.front() != kSequences || fit.moved.back() != 0)
        return 1;
    }
  }
}
