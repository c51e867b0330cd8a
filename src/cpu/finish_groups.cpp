#include "cpu/keyed.hpp"
#include "cpu/total_kernels.hpp"

namespace warptally::cpu {
namespace {

using kernels::KeyedStep;

// Whether each total is one or two doubles.
bool fits_lanes(const KeyedStep& step) {
  return step.counts_rows() || (step.form == KeyedStep::Form::expansions && step.num_limbs == 2);
}

constexpr int64_t kGroupsAtOnce = 256;

// Rounds into a dense row, since the results may lie apart.
template <class Word>
void finish_in_lanes(const kernels::FinishGroups& task, int64_t first, int count) {
  const TotalKernels& vectors = total_kernels();
  LaneTotals totals;
  vectors.load_totals(task.sums, first, count, totals.sums);
  if (task.results.are_means) vectors.load_totals(task.weights, first, count, totals.weights);

  const auto place_of = [&](int i) {
    return static_cast<std::byte*>(task.results.data) +
           (task.first_result + (first + i) * task.result_stride) * sizeof(Word);
  };
  alignas(64) std::byte row[kGroupsAtOnce][sizeof(Word)];
  kernels::Results dense = task.results;
  dense.data = task.result_stride == 1 ? place_of(0) : row[0];
  const bool are_decided = vectors.store_lanes(dense, 0, totals, 0, count);
  for (int i = 0; task.result_stride != 1 && i < count; ++i)
    std::memcpy(place_of(i), row[i], sizeof(Word));
  if (are_decided) return;

  // Groups with no weight all have one mean, and the first reports any fault in it.
  const std::byte* empty_mean = nullptr;
  const LaneSums& weights = totals.weights;
  for (int i = 0; i < count; ++i) {
    if (!totals.is_undecided[i]) continue;
    const bool is_empty = task.results.are_means && weights.high[i] == 0 && weights.low[i] == 0 &&
                          weights.lost[i] == 0;
    if (is_empty && empty_mean != nullptr) {
      std::memcpy(place_of(i), empty_mean, sizeof(Word));
      continue;
    }
    task(first + i);
    if (is_empty) empty_mean = place_of(i);
  }
}

}  // namespace

bool try_finish_in_lanes(const kernels::FinishGroups& task, Workers& workers) {
  const kernels::Results& results = task.results;
  if (!results.are_rounded() || !fits_lanes(task.sums) ||
      (results.are_means && !fits_lanes(task.weights))) {
    return false;
  }
  const auto finish = kernels::with_element_type(
      results.type, []<class T>(T) { return &finish_in_lanes<kernels::Word<sizeof(T)>>; });
  workers.for_each(
      kernels::ceil_div(task.size(), kGroupsAtOnce), 2 * kGroupsAtOnce, [&](int64_t item) {
        const int64_t first = item * kGroupsAtOnce;
        finish(task, first, static_cast<int>(std::min(task.size() - first, kGroupsAtOnce)));
      });
  return true;
}

}  // namespace warptally::cpu
