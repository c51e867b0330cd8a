#include "ops/accumulator_state.hpp"

#include "histograms/bin_totals.hpp"
#include "ops/keyed_rows.hpp"

namespace warptally::detail {
namespace {

constexpr size_t kMostPendingKinds = 8;

// Finishing a group takes as long as adding some twenty rows, so small pieces wait for more. Few
// groups can afford to wait for that many.
int64_t most_pending_rows(int64_t num_groups) {
  return std::max(2 * num_groups, std::min<int64_t>(16 * num_groups, 1 << 17));
}

void total_groups(AccumulatingCall& call, Accumulated& state, const ArrayView& values,
                  const ArrayView& keys) {
  Backend& backend = call.backend();
  const kernels::Keys groups = keys_of(keys, state.shape[0], call.faults());
  state.counts = call.plus(state.counts, [&](const kernels::Results& results) {
    total_by_key(backend, {groups, {}, {}, {}}, results);
  });
  refuse_bad_key(call.checks(), "keys", backend, groups, call.first_row());
  if (state.sums.size() == 0) return;
  state.sums = call.plus(state.sums, [&](const kernels::Results& results) {
    total_by_key(backend, keyed_rows(groups, values, nullptr), results);
  });
}

void total_bins(AccumulatingCall& call, Accumulated& state, std::span<const ArrayView> vectors) {
  WeightedSamples samples;
  samples.num_rows = vectors[0].shape[0];
  samples.coordinates = {{operand_of(vectors[0]), vectors[0].byte_strides[0], &state.edges->exact}};
  if (vectors.size() > 1) samples.set_weights(operand_of(vectors[1]), vectors[1].byte_strides[0]);
  state.sums = call.plus(state.sums, [&](const kernels::Results& results) {
    total_by_bin(call.backend(), samples, results);
  });
}

void total(AccumulatingCall& call, Accumulated& state, std::span<const ArrayView> arrays) {
  if (state.kind == Accumulated::Kind::histogram) return total_bins(call, state, arrays);
  total_groups(call, state, arrays[0], arrays[1]);
}

void total_pending(AccumulatingCall& call, Accumulated& state, const PendingRows& pending) {
  std::vector<ArrayView> arrays = pending.arrays();
  for (ArrayView& array : arrays) array = call.bring(array);
  total(call, state, arrays);
}

}  // namespace

void add_piece(AccumulatingCall& call, AccumulatorState& state, std::span<const ArrayView> arrays) {
  const bool has_keys = state.kind == Accumulated::Kind::group_sum;
  const int64_t num_groups = has_keys ? state.shape[0] : state.sums.size();
  const int64_t num_rows = arrays[0].shape[0];
  if (num_rows == 0) return;
  const int64_t capacity = most_pending_rows(num_groups);
  if (4 * num_rows > capacity || arrays[0].size() == 0) return total(call, state, arrays);
  if (has_keys)
    count_groups(call.checks(), "keys", call.backend(), arrays[1], num_groups, true,
                 call.first_row());
  std::vector<PendingRows>& all = state.pending;
  auto pending = std::ranges::find_if(
      all, [&](const PendingRows& rows) { return rows.is_like(arrays, call.backend().device()); });
  if (pending == all.end())
    pending = all.size() < kMostPendingKinds ? all.emplace(all.end()) : all.begin();
  while (!pending->try_append(call.call(), arrays, capacity))
    total_pending(call, state, std::exchange(*pending, {}));
}

Accumulated settled(const Checks& checks, const AccumulatorState& state, RunOptions options) {
  Accumulated whole = static_cast<const Accumulated&>(state);
  if (state.pending.empty()) return whole;
  options.device = {};
  AccumulatingCall call(checks, options, state.pending[0].arrays()[0]);
  for (const PendingRows& pending : state.pending) total_pending(call, whole, pending);
  return whole;
}

}  // namespace warptally::detail
