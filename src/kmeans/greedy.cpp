#include "kmeans/greedy.hpp"

#include <algorithm>
#include <array>

#include "kmeans/sample_forest.hpp"
#include "kmeans/symbol_contest.hpp"

namespace warptally::detail {
namespace {

using kernels::for_each_bit;

// Finds which of a step's trials would lower the total mass most.
class EuclideanContest {
 public:
  EuclideanContest(SampleForest& forest, cpu::Workers& workers, int64_t num_columns)
      : forest_(forest),
        workers_(workers),
        // Few columns leave only a leaf or two of a tree to visit.
        nanoseconds_per_visit_(num_columns * std::min<int64_t>(16 * num_columns, 256)),
        entrants_(forest.num_trees()),
        gains_(forest.num_trees()) {}

  bool draw(std::span<const double> shares, std::span<int64_t> rows) {
    return forest_.draw(shares, rows);
  }

  int64_t winner_of(std::span<const int64_t> rows) {
    if (rows.size() == 1) return rows[0];
    trees_.clear();
    for (size_t trial = 0; trial < rows.size(); ++trial) {
      const size_t before = trees_.size();
      forest_.find_trees_reached(rows[trial], trees_);
      for (size_t i = before; i < trees_.size(); ++i) entrants_[trees_[i]] |= uint64_t{1} << trial;
    }
    const int64_t num_visits = std::ssize(trees_);
    std::ranges::sort(trees_);
    trees_.erase(std::unique(trees_.begin(), trees_.end()), trees_.end());
    // Each trial has mass, so it reaches its own tree at least.
    workers_.for_each(std::ssize(trees_), nanoseconds_per_visit_ * num_visits / std::ssize(trees_),
                      [&](int64_t i) {
                        const int64_t tree = trees_[i];
                        forest_.measure_gains(tree, rows, entrants_[tree], gains_[tree].data());
                      });
    Gains total{};
    for (const int64_t tree : trees_) {
      for_each_bit(std::exchange(entrants_[tree], 0), [&](int t) { total[t] += gains_[tree][t]; });
    }
    return rows[std::ranges::max_element(total) - total.begin()];
  }

  void add_center(int64_t row) {
    trees_.clear();
    forest_.find_trees_reached(row, trees_);
    workers_.for_each(std::ssize(trees_), 2 * nanoseconds_per_visit_,
                      [&](int64_t i) { forest_.add_center(trees_[i], row); });
  }

 private:
  using Gains = std::array<double, kMaxTrials>;

  SampleForest& forest_;
  cpu::Workers& workers_;
  int64_t nanoseconds_per_visit_;
  std::vector<int64_t> trees_;
  std::vector<uint64_t> entrants_;  // for each tree, the trials that reach it
  std::vector<Gains> gains_;
};

template <class Contest>
std::vector<int64_t> choose_with(Contest contest, int64_t count, int num_trials, uint64_t key) {
  std::vector<int64_t> chosen;
  std::vector<double> shares;
  std::vector<int64_t> trials;
  for (int64_t num_draws = 0; std::ssize(chosen) < count;) {
    shares.resize(chosen.empty() ? 1 : num_trials);
    trials.resize(shares.size());
    for (double& share : shares) share = kernels::uniform_draw(key, num_draws++);
    if (!contest.draw(shares, trials)) break;
    chosen.push_back(contest.winner_of(trials));
    contest.add_center(chosen.back());
  }
  chosen.resize(count, int64_t{chosen.front()});
  return chosen;
}

}  // namespace

std::vector<int64_t> choose_greedily(HostRows sample, std::span<const double> weights,
                                     kernels::Coding coding, double scale, int64_t count,
                                     int num_trials, uint64_t key, cpu::Workers& workers) {
  if (coding.is_symbolic())
    return choose_with(SymbolContest(sample, weights, coding, workers), count, num_trials, key);
  const int64_t num_columns = sample.num_columns;
  SampleForest forest(std::move(sample), weights, scale, workers);
  return choose_with(EuclideanContest(forest, workers, num_columns), count, num_trials, key);
}

}  // namespace warptally::detail
