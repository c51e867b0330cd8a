#include "kmeans/lloyd.hpp"

#include <algorithm>

#include "kmeans/empty_clusters.hpp"

namespace warptally::detail {
namespace {

// Steps enqueued between two waits. Longer bursts wait less often, and waste more launches after
// the run has stopped.
constexpr int64_t kFirstBurst = 8;
constexpr int64_t kLongestBurst = 32;

}  // namespace

Lloyd::Lloyd(const Labeller& labeller, const KMeansOptions& options)
    : labeller_(labeller),
      data_(labeller.data()),
      options_(options),
      squares_layout_(data_.record_layout(2)),
      squares_(Buffer<int64_t>::filled(data_.backend(), squares_layout_.num_limbs(), 0)) {
  for (const kernels::Shard& shard : data_.shards()) {
    data_.backend().run(
        kernels::AddSquares{shard, squares_layout_, {squares_.data(), squares_.size()}});
  }
}

Clusters Lloyd::run(std::span<const double> start) const {
  // Each step assigns to one set of centres, and writes the other.
  CenterBuffer even(labeller_, start);
  CenterBuffer odd(even);
  const auto centers = [&](int64_t step) -> CenterBuffer& { return step % 2 == 0 ? even : odd; };
  const TotalsBuffer totals(data_.backend(), data_.record_layout(1), labeller_.num_centers());
  Buffer<kernels::StepReport> reports(data_.backend(), kLongestBurst);
  data_.clear_labels();

  Clusters result;
  for (int64_t burst = kFirstBurst;; burst = std::min(2 * burst, kLongestBurst)) {
    const int64_t first = std::ssize(result.moved);
    const int64_t length =
        options_.callback ? 1 : 1 + std::min(burst - 1, options_.max_iter - first);
    reports.fill(0);
    for (int64_t i = 0; i < length; ++i) {
      const CenterBuffer& current = centers(first + i);
      const kernels::Gate gate{i > 0 ? reports.data() + i - 1 : nullptr};
      labeller_.assign(current.view(), totals.view(), gate);
      update(totals, current, centers(first + i + 1), gate, reports.data() + i);
    }

    for (const kernels::StepReport& report : reports.read(length)) {
      if (!report.has_run) break;
      const int64_t step = std::ssize(result.moved);
      const CenterBuffer& current = centers(step);
      const bool has_empty = report.num_empty_clusters != 0;
      result.moved.push_back(report.moved);
      result.converged =
          step > 0 && (report.moved_no_weight || (report.within_tolerance && !has_empty));
      const bool is_told_to_stop = options_.callback && options_.callback(step, report.moved);
      if (result.converged || is_told_to_stop || step == options_.max_iter) {
        summarise(totals, current, result);
        return result;
      }
      if (has_empty) {
        CenterBuffer& next = centers(step + 1);
        update(serve_empty_clusters(data_, current, totals), current, next, {}, reports.data());
        next.write(next.read());  // marks any centres that now repeat
        burst = 1;
      }
    }
  }
}

void Lloyd::update(const TotalsBuffer& totals, const CenterBuffer& current,
                   const CenterBuffer& next, kernels::Gate gate,
                   kernels::StepReport* report) const {
  data_.backend().run(
      kernels::UpdateCenters{totals.view(), current.view(), next.view(), labeller_.frame(),
                             squares_layout_.weight(squares_.data()), options_.tol, gate, report});
}

// Over a cluster, the sum of w (x - c)^2 is that of w x^2, less 2 c sum(w x), plus c^2 sum(w). In
// exact arithmetic nothing cancels, so inertia needs no pass over the rows.
void Lloyd::summarise(const TotalsBuffer& totals, const CenterBuffer& centers,
                      Clusters& result) const {
  const int32_t num_clusters = labeller_.num_centers();
  const int64_t num_columns = data_.num_columns();
  const kernels::RecordLayout& layout = totals.view().layout;
  const std::vector<int64_t> limbs = totals.read();
  const std::vector<int64_t> squares = squares_.read();
  result.centers = centers.read();

  exact::Accumulator<3> inertia;
  for (int64_t column = 0; column < num_columns; ++column) {
    inertia.add(squares_layout_.column(squares.data(), column));
  }
  for (int64_t cluster = 0; cluster < num_clusters; ++cluster) {
    const int64_t* record = &limbs[totals.view().offset(cluster)];
    result.counts.push_back(record[0]);
    for (int64_t column = 0; column < num_columns; ++column) {
      const exact::Term<2> center = exact::to_term(result.centers[cluster * num_columns + column]);
      inertia.add_product(layout.column(record, column), -twice(center));
      inertia.add_product(layout.weight(record), center * center);
    }
  }
  result.inertia = exact::round_to<double>(inertia.value());

  if (!find_empty_clusters(totals.view(), limbs, num_clusters).empty()) {
    result.num_distinct_rows = count_distinct_rows_below(data_, num_clusters);
  }
}

}  // namespace warptally::detail
