// The GPU's keyed engine: choosing a strategy, and the two that take one pass.

#include "cuda/keyed_batch.cuh"

namespace warptally::cuda {
namespace {

constexpr int kThreads = 1024;

// For groups that do not all fit in shared memory. The first group to want a slot keeps it, so hot
// keys nearly always get one, and cannot queue up on one word of global memory.
class CachedTotals : public StagedLimbs {
 public:
  static constexpr int kSlotBits = 10;
  static constexpr int kNumSlots = 1 << kSlotBits;

  __device__ CachedTotals(const Staging& staging, int num_limbs)
      : StagedLimbs(staging),
        num_limbs_(num_limbs),
        owners_(dynamic_shared<uint32_t>(staging.shared_bytes())) {}

  __device__ void clear() const {
    for (int slot = threadIdx.x; slot < kNumSlots; slot += kThreads) owners_[slot] = kNoGroup;
    StagedLimbs::clear();
  }

  __device__ void count(uint32_t group) const {
    if (!is_a_group(group)) return;
    if (claim(group)) return StagedLimbs::count(slot_of(group), 1);
    add_to_limb(staging_.limbs + group, 1);
  }

  template <int kCount>
  __device__ void add(uint32_t group, int first_limb, const int32_t (&pieces)[kCount]) const {
    int64_t* const limbs = staging_.limbs + int64_t{group} * num_limbs_;
    if (claim(group)) {
      const int total = slot_of(group) * num_limbs_;
      return StagedLimbs::add(total + first_limb, pieces,
                              [&](int limb) { return limbs + (limb - total); });
    }
    UNROLL
    for (int i = 0; i < kCount; ++i) add_to_limb(limbs + first_limb + i, pieces[i]);
  }

  __device__ void flush() const {
    StagedLimbs::flush([&](int limb) {
      return staging_.limbs + int64_t{owners_[limb / num_limbs_]} * num_limbs_ + limb % num_limbs_;
    });
  }

 private:
  __device__ static int slot_of(uint32_t group) {
    return (group * 0x9e3779b1U) >> (32 - kSlotBits);
  }

  __device__ bool claim(uint32_t group) const {
    const uint32_t owner = atomicCAS(owners_ + slot_of(group), kNoGroup, group);
    return owner == kNoGroup || owner == group;
  }

  int num_limbs_;
  uint32_t* owners_;
};

// 32 to 64 bytes in flight for each thread.
template <class Mode, class KeySource>
using Batch = KeyedBatch<Mode, KeySource,
                         Mode::kCounts           ? 4
                         : Mode::kMayHaveWeights ? 1
                                                 : 2,
                         kThreads>;

template <class Mode, class KeySource, class Totals>
__global__ void __launch_bounds__(kThreads, 1)
    add_rows(const GRID_CONSTANT KeyedRows rows, Staging staging, uint32_t rows_per_block,
             const GRID_CONSTANT typename KeySource::Parameters parameters) {
  const KeySource source(rows.step.keys, parameters);
  const Totals totals(staging, rows.step.num_limbs);
  totals.clear();
  const kernels::Reach reach = Mode::kCounts ? kernels::Reach{} : *rows.step.reach;
  const MainLimb main(reach);
  bool reports_keys = rows.step.keys.faults != nullptr;
  const uint32_t end = min((blockIdx.x + 1) * rows_per_block, rows.num_rows);
  for (uint32_t first = blockIdx.x * rows_per_block; first < end;
       first += Batch<Mode, KeySource>::kRows) {
    Batch<Mode, KeySource> batch(rows, source, first, end);
    for (int part = 0; part < (Mode::kMostParts == 1 ? 1 : rows.step.addends.num_parts); ++part) {
      batch.take_part(part, reach, reports_keys);
      UNROLL
      for (int q = 0; q < static_cast<int>(std::size(batch.groups)); ++q) {
        add_quad<Mode>(totals, batch.groups[q], batch.values[q], reach.origin, main);
      }
    }
  }
  totals.flush();
}

// Each block clears and flushes `num_limbs` limbs, so few rows get few blocks and few copies.
template <class Mode, class KeySource, class Totals>
void launch(const KeyedRows& rows, int64_t num_limbs, int64_t extra_bytes, Queue queue) {
  constexpr int64_t kLeastRows = Batch<Mode, KeySource>::kSpacing;
  const int64_t rows_per_block =
      kLeastRows *
      kernels::ceil_div(
          std::max(kernels::ceil_div(rows.num_rows, queue.num_multiprocessors), num_limbs / 2),
          kLeastRows);
  int64_t spare_bytes = queue.shared_bytes_per_block - extra_bytes;
  // Tables gain more from shared memory than limbs do from having copies.
  const int64_t table_bytes = rows.step.keys.bins.table_bytes;
  const bool stages_tables = KeySource::kAreBins && table_bytes <= rows_per_block &&
                             table_bytes + 4 * num_limbs <= spare_bytes;
  if (stages_tables) spare_bytes -= table_bytes;
  const Staging staging =
      Staging::plan({rows.step.limbs, num_limbs},
                    std::min(spare_bytes / 4, std::max(num_limbs, rows_per_block / 2)));
  const size_t tables_offset = stages_tables ? staging.shared_bytes() + extra_bytes : 0;
  const size_t shared_bytes =
      staging.shared_bytes() + extra_bytes + (stages_tables ? table_bytes : 0);
  const auto kernel = add_rows<Mode, KeySource, Totals>;
  if (shared_bytes > 48 << 10) allow_shared_bytes(kernel, queue.shared_bytes_per_block);
  kernel<<<kernels::ceil_div(rows.num_rows, rows_per_block), kThreads, shared_bytes,
           queue.stream>>>(rows, staging, rows_per_block,
                           typename KeySource::Parameters(rows.step.keys, tables_offset));
  check(cudaGetLastError(), "starting a kernel");
}

}  // namespace

void choose_window(kernels::KeyedStep& step, int most_limbs, Queue queue) {
  step.has_float_terms = step.addends.kind == kernels::Addends::Kind::floats;
  // Few groups get as wide a window as leaves each lane a copy. An odd width spreads the groups
  // over all the banks of shared memory.
  const int usual = step.has_float_terms ? 3 : step.addends.num_parts == 2 ? 7 : 5;
  const int64_t cheap = (queue.shared_bytes_per_block - StagedTotals::kSpareBytes) / 4 / 32 /
                        int64_t{step.keys.num_groups};
  // Less than all of a float's range, so that the window can be aligned to the values.
  const int widest = step.has_float_terms
                         ? 7
                         : (queue.shared_bytes_per_block / (4 * CachedTotals::kNumSlots) - 2) | 1;
  const int wanted = std::min<int>(std::clamp<int64_t>((cheap - 1) | 1, usual, widest),
                                   step.term_range().window().num_limbs | 1);
  step.num_limbs = most_limbs >= wanted                  ? wanted
                   : most_limbs >= step.num_digits() + 2 ? most_limbs
                                                         : 0;
}

void launch_keyed(const KeyedRows& rows, int64_t spare_bytes, detail::Backend& memory,
                  Queue queue) {
  const std::string& forced = detail::tuning().totals_strategy;
  const int64_t num_limbs = int64_t{rows.step.keys.num_groups} * rows.step.num_limbs;
  const bool fits = 4 * num_limbs + StagedTotals::kSpareBytes <= queue.shared_bytes_per_block;
  const bool pays = num_limbs <= 4096 || rows.num_rows >= 8 * num_limbs;
  const bool stages =
      fits && (forced == "staged" || (pays && forced != "partitioned" && forced != "scattered"));
  if (!stages && forced != "scattered" && launch_partitioned(rows, spare_bytes, memory, queue))
    return;
  with_keyed_mode(rows.step, [&]<class Mode, class KeySource>(Mode, std::type_identity<KeySource>) {
    if (stages)
      return launch<Mode, KeySource, StagedTotals>(rows, num_limbs, StagedTotals::kSpareBytes,
                                                   queue);
    launch<Mode, KeySource, CachedTotals>(rows, CachedTotals::kNumSlots * rows.step.num_limbs,
                                          CachedTotals::kNumSlots * sizeof(uint32_t), queue);
  });
}

}  // namespace warptally::cuda
