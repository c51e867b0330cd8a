// Exact totals of data that arrives in pieces, or on several machines. docs/accumulators.md defines
// every result, and the byte format.
//
// A result equals that of one call on all the pieces together. An `add` or `merge` that fails
// changes nothing. The totals stay on the device that did the last piece, and every call has
// finished when it returns.
//
// These are values: a copy is independent and costs nothing, and one object must not be changed
// while another thread uses it.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <warptally/histograms.hpp>

namespace warptally {

namespace detail {
struct AccumulatorState;
}

class WARPTALLY_API Sum {
 public:
  // `add` refuses values that `type` cannot hold exactly.
  explicit Sum(ElementType type = ElementType::float64);
  // Throws std::invalid_argument for bytes that are damaged, or of a newer version.
  static Sum from_bytes(std::span<const std::byte> bytes);

  // Takes every element.
  void add(const ArrayView& x, const RunOptions& options = {});
  void merge(const Sum& other, const RunOptions& options = {});

  void result(const OutputView& out, const RunOptions& options = {}) const;
  void mean(const OutputView& out, const RunOptions& options = {}) const;
  [[nodiscard]] int64_t count() const;
  [[nodiscard]] ElementType type() const;
  // Equal contents give equal bytes.
  [[nodiscard]] std::vector<std::byte> to_bytes() const;

  template <Element T = double>
  [[nodiscard]] T result() const {
    T total{};
    result(std::span(&total, 1));
    return total;
  }

  template <Element T = double>
  [[nodiscard]] T mean() const {
    T quotient{};
    mean(std::span(&quotient, 1));
    return quotient;
  }

 private:
  std::shared_ptr<const detail::AccumulatorState> state_;
};

class WARPTALLY_API GroupSum {
 public:
  explicit GroupSum(int64_t num_groups, ElementType type = ElementType::float64);
  static GroupSum from_bytes(std::span<const std::byte> bytes);

  // As in group_sum(). The first call fixes the shape of a row.
  void add(const ArrayView& values, const ArrayView& keys, const RunOptions& options = {});
  void merge(const GroupSum& other, const RunOptions& options = {});

  void result(const OutputView& out, const RunOptions& options = {}) const;
  // A group with no rows has the mean `empty`.
  void mean(const OutputView& out, double empty = std::numeric_limits<double>::quiet_NaN(),
            const RunOptions& options = {}) const;
  void counts(const OutputView& out, const RunOptions& options = {}) const;
  // That of the results: the groups, and then a row's axes.
  [[nodiscard]] const std::vector<int64_t>& shape() const;
  [[nodiscard]] int64_t size() const;
  [[nodiscard]] ElementType type() const;
  [[nodiscard]] std::vector<std::byte> to_bytes() const;

  template <Element T = double>
  [[nodiscard]] std::vector<T> result() const {
    std::vector<T> totals(size());
    result(totals);
    return totals;
  }

  template <Element T = double>
  [[nodiscard]] std::vector<T> mean() const {
    std::vector<T> means(size());
    mean(means);
    return means;
  }

  [[nodiscard]] std::vector<int64_t> counts() const {
    std::vector<int64_t> rows(shape()[0]);
    counts(rows);
    return rows;
  }

 private:
  std::shared_ptr<const detail::AccumulatorState> state_;
};

class WARPTALLY_API Histogram {
 public:
  // Edges, which are copied, or a count and a range, which give float64 edges.
  explicit Histogram(const Bins& bins, const RunOptions& options = {});
  static Histogram from_bytes(std::span<const std::byte> bytes);

  // Takes every element. Without weights, each counts as 1.
  void add(const ArrayView& x, const std::optional<ArrayView>& weights = std::nullopt,
           const RunOptions& options = {});
  void merge(const Histogram& other, const RunOptions& options = {});

  // Once there have been weights, `out` must have a float type.
  void result(const OutputView& out, const RunOptions& options = {}) const;
  [[nodiscard]] bool has_weights() const;
  // On the host, in the type that they were given in. It lasts as long as the histogram.
  [[nodiscard]] ArrayView edges() const;
  [[nodiscard]] std::vector<std::byte> to_bytes() const;

  template <Element T = int64_t>
  [[nodiscard]] BinTotals<T> result() const {
    BinTotals<T> found{{}, nearest_edges()};
    found.totals.resize(found.edges.size() - 1);
    result(found.totals);
    return found;
  }

 private:
  Histogram() = default;
  [[nodiscard]] std::vector<double> nearest_edges() const;

  std::shared_ptr<const detail::AccumulatorState> state_;
};

}  // namespace warptally
