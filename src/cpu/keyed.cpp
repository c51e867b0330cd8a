#include "cpu/keyed.hpp"

#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <numeric>

#include "backend/tuning.hpp"
#include "cpu/memory.hpp"
#include "cpu/sheet_loader.hpp"

namespace warptally::cpu {
namespace {

using kernels::ceil_div;
using kernels::KeyedStep;

// More cells than this miss the second-level cache, and are fetched this many rows ahead.
constexpr uint32_t kMostCachedCells = 1 << 17;
constexpr int kRowsAhead = 32;

// A block of rows, as groups and pieces.
class Block {
 public:
  explicit Block(const kernels::Keys& keys) : keys_(keys) {}

  int64_t first_row = 0;
  int size = 0;
  alignas(64) uint32_t groups[kSheetSize];  // num_groups for a row that is left out
  CellPieces pieces;

  void load_groups(int64_t begin_row, int64_t end_row) {
    first_row = begin_row;
    size = static_cast<int>(std::min<int64_t>(end_row - first_row, kSheetSize));
    if (keys_.are_bins()) return vectors_.find_bins(keys_, first_row, size, groups);
    if (!vectors_.load_keys(keys_, first_row, size, groups) && keys_.faults != nullptr) {
      keys_.faults->bad_key.report(first_row +
                                   (std::find(groups, groups + size, keys_.num_groups) - groups));
    }
  }

  // Sends the outliers among the rows of groups `begin` to `end - 1` the slow way. Returns the
  // limbs that the other pieces start in.
  uint64_t load_pieces(const KeyedStep& step, int part, uint32_t begin, uint32_t end) {
    load_part(vectors_, step.addends, part, step.strides * first_row, step.strides, size, values_,
              weights_);
    const uint64_t limbs_met = vectors_.cut_for_cells(values_, size, *step.reach, pieces);
    for (int i = 0; limbs_met >> kOutlier != 0 && i < size; ++i) {
      if (pieces.limb[i] != kOutlier) continue;
      pieces.limb[i] = 0;
      if (groups[i] >= begin && groups[i] < end) step.add_slowly(first_row + i, groups[i], part);
    }
    return limbs_met & ~(uint64_t{1} << kOutlier);
  }

  [[nodiscard]] __int128_t piece(int i) const {
    return static_cast<__int128_t>(static_cast<__uint128_t>(pieces.high[i]) << 64 | pieces.low[i]);
  }

 private:
  const kernels::Keys& keys_;
  const VectorKernels& vectors_ = vector_kernels();

  alignas(64) double values_[kSheetSize];
  alignas(64) double weights_[kSheetSize];
};

// cells[place(i)] += amount(i) for each row. Additions to one cell wait for each other, so four in
// a row, as sorted keys give, become one. This loop leaves memory idle, so look_ahead(i) can use
// it.
template <bool kMayRepeat = true, class Cell, class Place, class Amount, class Prefetch>
void scatter(Cell* __restrict cells, int size, Place place, Amount amount, Prefetch look_ahead) {
  int i = 0;
  for (; i + 4 <= size; i += 4) {
    look_ahead(i);
    const uint32_t places[] = {place(i), place(i + 1), place(i + 2), place(i + 3)};
    if (kMayRepeat &&
        ((places[0] ^ places[1]) | (places[2] ^ places[3]) | (places[0] ^ places[2])) == 0) {
      cells[places[0]] += amount(i) + amount(i + 1) + amount(i + 2) + amount(i + 3);
    } else {
      UNROLL
      for (int j = 0; j < 4; ++j) cells[places[j]] += amount(i + j);
    }
  }
  for (; i < size; ++i) cells[place(i)] += amount(i);
}

// Asks for the next block's elements of two arrays, for scatter().
class LookAhead {
 public:
  LookAhead(const KeyedStep& step, const Block& block, int64_t end_row)
      : strides_{step.keys.stride, step.strides.value} {
    const std::byte* second = step.addends.values.data;
    if (step.counts_rows()) {
      const kernels::Binning& bins = step.keys.bins;
      second = bins.num_axes > 1 ? bins.axis(1).samples.data : step.keys.operand.data;
      strides_[1] = bins.num_axes > 1 ? bins.axis(1).stride : step.keys.stride;
    }
    const int64_t next_row = std::min(block.first_row + block.size, end_row - block.size);
    starts_[0] = step.keys.operand.data + next_row * strides_[0];
    starts_[1] = second + next_row * strides_[1];
  }

  void operator()(int i) const {
    __builtin_prefetch(starts_[0] + i * strides_[0]);
    __builtin_prefetch(starts_[1] + i * strides_[1]);
  }

 private:
  const std::byte* starts_[2]{};
  int64_t strides_[2];
};

// A cell holds at most 2^31 pieces of 80 bits, so what is left for its third limb fits.
void spread_cell(__int128_t cell, int64_t* limbs) {
  limbs[0] += static_cast<int64_t>(cell & exact::kDigitMask);
  limbs[1] += static_cast<int64_t>(cell >> exact::kDigitBits & exact::kDigitMask);
  limbs[2] += static_cast<int64_t>(cell >> (2 * exact::kDigitBits));
}

// The system zeroes a page when it is first touched, so limbs that no value reaches cost nothing.
template <class Cell>
auto zeroed_cells(int64_t count) {
  void* memory = checked_and_advised(std::calloc(count, sizeof(Cell)), count * sizeof(Cell));
  return std::unique_ptr<Cell[], decltype(&std::free)>(static_cast<Cell*>(memory), std::free);
}

int64_t num_cells(const KeyedStep& step) {
  return (int64_t{step.keys.num_groups} + 1) * (step.counts_rows() ? 1 : step.num_limbs - 2);
}

// Threads add their cells to the totals a stripe of groups at a time, each starting at another. A
// lock for the stripe costs far less than an atomic addition for each limb.
class Stripes {
 public:
  explicit Stripes(int64_t num_groups) : num_groups_(num_groups) {}

  // Calls visit(group) for every group, while no other thread is at it.
  template <class Visit>
  void for_each_group(Visit visit) {
    const int64_t count = std::min<int64_t>(ceil_div(num_groups_, kLeastGroups), kMost);
    const int64_t first = num_visitors_++ * kSpread;
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t stripe = (first + turn) % count;
      const int64_t end = (stripe + 1) * num_groups_ / count;
      const std::scoped_lock lock(locks_[stripe]);
      for (int64_t group = stripe * num_groups_ / count; group < end; ++group) visit(group);
    }
  }

 private:
  static constexpr int64_t kMost = 64;
  static constexpr int64_t kLeastGroups = 512;
  static constexpr int64_t kSpread = 39;  // kMost over the golden ratio

  int64_t num_groups_;
  std::atomic<int64_t> num_visitors_ = 0;
  std::mutex locks_[kMost];
};

// Each thread totals its own rows in cells of its own, with one more for the rows left out. Few
// groups have several cells each, so that a hot key's additions need not wait for each other.
template <int kCopies>
void count_staged(const KeyedStep& step, int64_t first_row, int64_t end_row, Share& blocks,
                  Stripes& stripes) {
  const auto cells = zeroed_cells<uint32_t>(kCopies * num_cells(step));
  Block block(step.keys);
  blocks.for_each([&](int64_t index) {
    block.load_groups(first_row + index * kSheetSize, end_row);
    scatter<kCopies == 1>(
        cells.get(), block.size, [&](int i) { return kCopies * block.groups[i] + i % kCopies; },
        [](int) { return 1U; }, LookAhead(step, block, end_row));
  });
  stripes.for_each_group([&](int64_t group) {
    step.limbs[group] += std::reduce(&cells[kCopies * group], &cells[kCopies * group] + kCopies);
  });
}

void add_block(const KeyedStep& step, Block& block, uint64_t limbs_met, __int128_t* cells,
               int64_t end_row) {
  const uint32_t cells_per_limb = step.keys.num_groups + 1;
  const int size = block.size;
  const uint32_t* places = block.groups;
  if (std::has_single_bit(limbs_met)) {  // as a rule
    cells += int64_t{cells_per_limb} * std::countr_zero(limbs_met);
  } else {
    for (int i = 0; i < size; ++i)
      block.pieces.limb[i] = block.pieces.limb[i] * cells_per_limb + block.groups[i];
    places = block.pieces.limb;
  }
  const auto add_all = [&](auto look_ahead) {
    scatter(
        cells, size, [=](int i) { return places[i]; }, [&](int i) { return block.piece(i); },
        look_ahead);
  };
  if (cells_per_limb > kMostCachedCells) {
    return add_all([=](int i) {
      for (int j = 0; j < 4; ++j)
        __builtin_prefetch(cells + places[std::min(i + kRowsAhead + j, size - 1)], 1);
    });
  }
  add_all(LookAhead(step, block, end_row));
}

void add_staged(const KeyedStep& step, int64_t first_row, int64_t end_row, Share& blocks,
                Stripes& stripes) {
  const uint32_t num_groups = step.keys.num_groups;
  const auto cells = zeroed_cells<__int128_t>(num_cells(step));
  Block block(step.keys);
  uint64_t limbs_met = 0;
  blocks.for_each([&](int64_t index) {
    block.load_groups(first_row + index * kSheetSize, end_row);
    for (int part = 0; part < step.addends.num_parts; ++part) {
      const uint64_t met = block.load_pieces(step, part, 0, num_groups);
      limbs_met |= met;
      if (met != 0) add_block(step, block, met, cells.get(), end_row);
    }
  });
  kernels::for_each_bit(limbs_met, [&](int limb) {
    const __int128_t* limb_cells = &cells[limb * (int64_t{num_groups} + 1)];
    stripes.for_each_group([&](int64_t group) {
      if (limb_cells[group] != 0)
        spread_cell(limb_cells[group], step.limbs + group * step.num_limbs + limb);
    });
  });
}

// With too many groups for that, each thread reads all the rows, and adds those of its own groups.
void add_owned(const KeyedStep& step, int64_t first_row, int64_t end_row, uint32_t begin,
               uint32_t end) {
  Block block(step.keys);
  int mine[kSheetSize + kRowsAhead];
  for (int64_t row = first_row; row < end_row; row += kSheetSize) {
    block.load_groups(row, end_row);
    int count = 0;
    for (int i = 0; i < block.size; ++i) {
      mine[count] = i;
      count += block.groups[i] - begin < end - begin ? 1 : 0;
    }
    if (count == 0) continue;
    std::fill_n(mine + count, kRowsAhead, mine[0]);
    const auto total_of = [&](int j) {
      return step.limbs + int64_t{block.groups[mine[j]]} * step.num_limbs;
    };
    for (int part = 0; part < step.addends.num_parts; ++part) {
      if (!step.counts_rows()) block.load_pieces(step, part, begin, end);
      for (int j = 0; j < count; ++j) {
        __builtin_prefetch(total_of(j + kRowsAhead) + step.num_limbs / 2, 1);
        if (step.counts_rows()) {
          ++*total_of(j);
        } else {
          spread_cell(block.piece(mine[j]), total_of(j) + block.pieces.limb[mine[j]]);
        }
      }
    }
  }
}

}  // namespace

void choose_window(KeyedStep& step, int most_limbs) {
  // A cell spans three limbs. Few groups can afford a window that leaves out nearly nothing.
  constexpr int kFewestLimbs = 4;
  constexpr int kWidestLimbs = 48;
  constexpr int64_t kCheapLimbs = 1 << 14;
  step.has_float_terms = false;
  const int usual = step.addends.num_parts == 2 ? kFewestLimbs + 2 : kFewestLimbs;
  const auto wanted = static_cast<int>(
      std::clamp<int64_t>(kCheapLimbs / step.keys.num_groups, usual, kWidestLimbs));
  step.num_limbs = most_limbs < kFewestLimbs
                       ? 0
                       : std::min({wanted, most_limbs, step.term_range().window().num_limbs});
}

void add_by_key(const KeyedStep& step, int64_t first_row, int64_t num_rows, int64_t spare_bytes,
                Workers& workers) {
  const int64_t end_row = first_row + num_rows;
  const int64_t num_groups = step.keys.num_groups;
  const int64_t nanoseconds_per_row = step.counts_rows() ? 1 : 2;
  // Flushing a cell costs about as much as adding this many rows.
  const int64_t rows_per_flushed_cell = step.counts_rows() ? 1 : 3;
  const int64_t cell_bytes = num_cells(step) * (step.counts_rows() ? 4 : 16);
  const std::string& forced = detail::tuning().totals_strategy;
  const bool pays =
      num_rows >= rows_per_flushed_cell * num_groups * std::min(workers.max_threads(), 8);
  if ((forced == "staged" || (pays && forced != "scattered" && forced != "partitioned")) &&
      num_cells(step) <= INT32_MAX && cell_bytes * workers.max_threads() <= spare_bytes) {
    Stripes stripes(num_groups);
    return workers.share(ceil_div(num_rows, kSheetSize), kSheetSize * nanoseconds_per_row / 2,
                         [&](Share& blocks) {
                           constexpr int64_t kMostCopiedGroups = 2048;
                           (!step.counts_rows() ? add_staged
                            : num_groups <= kMostCopiedGroups
                                ? count_staged<4>
                                : count_staged<1>)(step, first_row, end_row, blocks, stripes);
                         });
  }

  constexpr int64_t kMostOwners = 16;
  constexpr int64_t kRowsPerPoll = 1 << 22;
  const int64_t num_owners = std::clamp<int64_t>(
      num_rows / 16384, 1, std::min<int64_t>(workers.max_threads(), kMostOwners));
  for (int64_t row = first_row; row < end_row; row += kRowsPerPoll) {
    workers.for_each(num_owners, INT32_MAX, [&](int64_t owner) {
      add_owned(step, row, std::min(row + kRowsPerPoll, end_row), owner * num_groups / num_owners,
                (owner + 1) * num_groups / num_owners);
    });
  }
}

// A counting sort. Each row is long, so this is a small part of the whole, and takes one thread.
void sort_rows(const kernels::Keys& keys, uint32_t* order, uint32_t* starts, Workers& workers) {
  const auto for_each_row = [&](auto visit) {
    Block block(keys);
    for (int64_t first = 0; first < keys.num_rows; first += kSheetSize) {
      workers.poll();
      block.load_groups(first, keys.num_rows);
      for (int i = 0; i < block.size; ++i) visit(static_cast<uint32_t>(first + i), block.groups[i]);
    }
  };
  // Slot g + 1 counts group g, then runs from its start to its end, which is the next one's start.
  std::fill_n(starts, int64_t{keys.num_groups} + 1, 0);
  for_each_row([&](uint32_t /*row*/, uint32_t group) {
    if (group < keys.num_groups) ++starts[group + 1];
  });
  for (uint32_t group = 0, start = 0; group < keys.num_groups; ++group)
    start += std::exchange(starts[group + 1], start);
  for_each_row([&](uint32_t row, uint32_t group) {
    if (group < keys.num_groups) order[starts[group + 1]++] = row;
  });
}

}  // namespace warptally::cpu
