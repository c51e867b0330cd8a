#include "kmeans/greedy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "cpu/vector_kernels.hpp"

namespace warptally::detail {
namespace {

using cpu::kLeafRows;

// Clamping keeps every sum of weight * distance finite, even before there is a centre.
constexpr double kGreatestCoordinate = 0x1p200;
constexpr double kNoCenterYet = 0x1p500;
// With more columns, boxes rule nothing out.
constexpr int64_t kMaxBoxedColumns = 12;
// Threads share whole trees, so the sample's shape alone sets the order of every sum.
constexpr int64_t kValuesPerTree = 1 << 15;
constexpr int64_t kMaxTrees = 64;

using Gains = std::array<double, kMaxTrials>;

// The sample in k-d trees. A new centre takes rows only from around itself, so with few columns a
// step visits a few leaves, and seeding is near linear in k rather than quadratic.
class Forest {
 public:
  Forest(const HostRows& sample, std::span<const double> weights, double scale)
      : num_columns_(sample.num_columns),
        is_boxed_(num_columns_ <= kMaxBoxedColumns),
        scaled_{num_columns_, sample.values, {}},
        rows_(kernels::ceil_div(sample.size(), kLeafRows) * kLeafRows),
        points_(rows_.size() * num_columns_),
        weights_(rows_.size()),
        distances_(rows_.size(), kNoCenterYet) {
    for (double& value : scaled_.values) {
      value = std::clamp(value * scale, -kGreatestCoordinate, kGreatestCoordinate);
    }
    // Weightless copies of earlier rows fill the last leaf.
    scaled_.values.resize(points_.size());
    for (size_t i = sample.values.size(); i < points_.size(); ++i) {
      scaled_.values[i] = scaled_.values[i - sample.values.size()];
    }
    std::iota(rows_.begin(), rows_.end(), 0);
    const int64_t num_leaves = std::ssize(rows_) / kLeafRows;
    const int64_t leaves_per_tree =
        std::max(kernels::ceil_div(kValuesPerTree, kLeafRows * num_columns_),
                 kernels::ceil_div(num_leaves, kMaxTrees));
    grow(0, num_leaves, leaves_per_tree, weights);
  }

  [[nodiscard]] int64_t num_trees() const { return std::ssize(roots_); }
  [[nodiscard]] const double* point(int64_t row) const { return scaled_[row].values; }

  // The sum of weight * distance.
  [[nodiscard]] double mass() const {
    double sum = 0;
    for (const int64_t root : roots_) sum += nodes_[root].mass;
    return sum;
  }

  // The row at which the running sum of masses reaches `target`. Requires mass() > 0.
  [[nodiscard]] int64_t row_at(double target) const {
    int64_t index = roots_[find_part(num_trees(), target,
                                     [&](int64_t tree) { return nodes_[roots_[tree]].mass; })];
    while (!nodes_[index].is_leaf()) {
      const std::array<int64_t, 2>& children = nodes_[index].children;
      index = children[find_part(2, target, [&](int64_t i) { return nodes_[children[i]].mass; })];
    }
    const int64_t first = nodes_[index].first_leaf * kLeafRows;
    return rows_[first +
                 find_part(kLeafRows, target, [&](int64_t i) { return mass_at(first + i); })];
  }

  // Adds to gains[t] what a centre at trials[t] would save in one tree. Returns the leaves tried.
  int64_t add_gains(int64_t tree, std::span<const int64_t> trials, Gains& gains) {
    return add_gains(roots_[tree], trials, ~uint64_t{0} >> (kMaxTrials - trials.size()), gains);
  }

  void add_center(int64_t tree, int64_t row) { lower_distances(roots_[tree], point(row)); }

 private:
  struct Node {
    int64_t first_leaf;
    std::array<int64_t, 2> children{-1, -1};
    double mass = 0;
    double greatest_distance = 0;

    [[nodiscard]] bool is_leaf() const { return children[0] < 0; }
  };

  // The part that holds `target`, which becomes an offset into it. Whatever rounding does, that
  // part has mass.
  template <class MassOf>
  static int64_t find_part(int64_t num_parts, double& target, MassOf mass_of) {
    int64_t last_with_mass = 0;
    for (int64_t part = 0; part < num_parts; ++part) {
      const double mass = mass_of(part);
      if (mass == 0) continue;
      if (target <= mass) return part;
      target -= mass;
      last_with_mass = part;
    }
    return last_with_mass;
  }

  [[nodiscard]] double mass_at(int64_t place) const { return weights_[place] * distances_[place]; }

  cpu::Leaf leaf(const Node& node) {
    const int64_t first = node.first_leaf * kLeafRows;
    return {&points_[first * num_columns_], &weights_[first], &distances_[first], num_columns_};
  }

  // Returns the new node. The first on its path with at most `leaves_per_tree` leaves is a root.
  int64_t grow(int64_t first_leaf, int64_t num_leaves, int64_t leaves_per_tree,
               std::span<const double> weights) {
    const auto index = std::ssize(nodes_);
    nodes_.push_back({first_leaf});
    if (num_leaves <= leaves_per_tree) {
      roots_.push_back(index);
      leaves_per_tree = 0;
    }
    const std::span<int64_t> rows(&rows_[first_leaf * kLeafRows], num_leaves * kLeafRows);
    const int64_t widest = is_boxed_ ? add_box(rows) : 0;
    if (num_leaves == 1) {
      std::ranges::sort(rows);  // whatever order nth_element left
      fill_leaf(first_leaf * kLeafRows, weights);
    } else {
      const int64_t half = num_leaves / 2;
      if (is_boxed_) {
        std::ranges::nth_element(rows, rows.begin() + half * kLeafRows, {},
                                 [&](int64_t row) { return std::pair(point(row)[widest], row); });
      }
      const int64_t left = grow(first_leaf, half, leaves_per_tree, weights);
      const int64_t right = grow(first_leaf + half, num_leaves - half, leaves_per_tree, weights);
      nodes_[index].children = {left, right};
    }
    refresh(nodes_[index]);
    return index;
  }

  // Records the bounds of the newest node, and returns its widest column.
  int64_t add_box(std::span<const int64_t> rows) {
    const auto first = std::ssize(boxes_);
    for (int64_t column = 0; column < num_columns_; ++column) {
      boxes_.push_back(std::ranges::minmax(
          rows | std::views::transform([&](int64_t row) { return point(row)[column]; })));
    }
    return std::ranges::max(std::views::iota(int64_t{0}, num_columns_), {}, [&](int64_t column) {
      return boxes_[first + column].max - boxes_[first + column].min;
    });
  }

  void fill_leaf(int64_t first, std::span<const double> weights) {
    for (int64_t i = 0; i < kLeafRows; ++i) {
      const int64_t row = rows_[first + i];
      weights_[first + i] = row < std::ssize(weights) ? weights[row] : 0;
      for (int64_t column = 0; column < num_columns_; ++column) {
        points_[first * num_columns_ + column * kLeafRows + i] = point(row)[column];
      }
    }
  }

  void refresh(Node& node) {
    node.mass = node.greatest_distance = 0;
    const auto include = [&](double mass, double distance) {
      node.mass += mass;
      node.greatest_distance = std::max(node.greatest_distance, distance);
    };
    if (node.is_leaf()) {
      const int64_t first = node.first_leaf * kLeafRows;
      for (int64_t i = first; i < first + kLeafRows; ++i) include(mass_at(i), distances_[i]);
    } else {
      for (const int64_t i : node.children) include(nodes_[i].mass, nodes_[i].greatest_distance);
    }
  }

  // Whether a centre at `center` might be the nearest for some row under the node.
  [[nodiscard]] bool reaches(int64_t index, const double* center) const {
    double distance = 0;
    for (int64_t column = 0; is_boxed_ && column < num_columns_; ++column) {
      const auto [low, high] = boxes_[index * num_columns_ + column];
      const double gap = std::max(std::max(low - center[column], center[column] - high), 0.0);
      distance += gap * gap;
    }
    return distance < nodes_[index].greatest_distance;
  }

  // All trials go down together, so that each leaf is fetched once.
  int64_t add_gains(int64_t index, std::span<const int64_t> trials, uint64_t live, Gains& gains) {
    const Node& node = nodes_[index];
    for (uint64_t rest = live; rest != 0; rest &= rest - 1) {
      const int trial = std::countr_zero(rest);
      const double* center = point(trials[trial]);
      if (!reaches(index, center)) {
        live &= ~(uint64_t{1} << trial);
      } else if (node.is_leaf()) {
        gains[trial] += vectors_.gain_from(leaf(node), center);
      }
    }
    if (live == 0 || node.is_leaf()) return std::popcount(live);
    const int64_t tried_on_left = add_gains(node.children[0], trials, live, gains);
    return tried_on_left + add_gains(node.children[1], trials, live, gains);
  }

  void lower_distances(int64_t index, const double* center) {
    if (!reaches(index, center)) return;
    Node& node = nodes_[index];
    if (node.is_leaf()) {
      vectors_.add_center(leaf(node), center);
    } else {
      for (const int64_t child : node.children) lower_distances(child, center);
    }
    refresh(node);
  }

  const cpu::VectorKernels& vectors_ = cpu::vector_kernels();
  int64_t num_columns_;
  bool is_boxed_;
  HostRows scaled_;
  // These four are in the order of the leaves.
  std::vector<int64_t> rows_;
  std::vector<double> points_;
  std::vector<double> weights_;
  std::vector<double> distances_;
  std::vector<Node> nodes_;
  std::vector<std::ranges::minmax_result<double>> boxes_;  // for each node and column
  std::vector<int64_t> roots_;
};

}  // namespace

std::vector<int64_t> choose_greedily(const HostRows& sample, std::span<const double> weights,
                                     double scale, int64_t count, int num_trials, uint64_t key,
                                     cpu::Workers& workers) {
  Forest forest(sample, weights, scale);
  std::vector<int64_t> chosen;
  std::vector<int64_t> trials;
  std::vector<Gains> gains(forest.num_trees());
  // For each trial and tree. A step costs about what the one before did.
  int64_t nanoseconds = sample.size() * sample.num_columns / 8 / forest.num_trees();
  for (int64_t draws = 0; std::ssize(chosen) < count;) {
    const double mass = forest.mass();
    if (mass == 0) break;
    trials.resize(chosen.empty() ? 1 : num_trials);
    for (int64_t& row : trials) row = forest.row_at(mass * kernels::uniform_draw(key, draws++));

    Gains total{};
    if (trials.size() > 1) {
      std::atomic<int64_t> leaves_tried = 0;
      workers.for_each(forest.num_trees(), nanoseconds * num_trials, [&](int64_t tree) {
        gains[tree] = {};
        leaves_tried += forest.add_gains(tree, trials, gains[tree]);
      });
      nanoseconds = leaves_tried * 8 * (sample.num_columns + 2) / num_trials / forest.num_trees();
      for (const Gains& part : gains)
        std::ranges::transform(total, part, total.begin(), std::plus{});
    }
    chosen.push_back(trials[std::ranges::max_element(total) - total.begin()]);
    workers.for_each(forest.num_trees(), nanoseconds,
                     [&](int64_t tree) { forest.add_center(tree, chosen.back()); });
  }
  chosen.resize(count, int64_t{chosen.front()});
  return chosen;
}

}  // namespace warptally::detail
