#include "cpu/keyed.hpp"

#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <numeric>

#include "backend/tuning.hpp"
#include "cpu/memory.hpp"
#include "cpu/total_kernels.hpp"

namespace warptally::cpu {
namespace {

using kernels::ceil_div;
using kernels::KeyedStep;

// More cells than this miss the second-level cache, and are fetched this many rows ahead.
constexpr uint32_t kMostCachedCells = 1 << 17;
constexpr int kRowsAhead = 32;

// Rather than in two parts. A cell holds any integer, and a double nearly any that occurs.
bool takes_integers_whole(const KeyedStep& step) {
  return step.form != KeyedStep::Form::window && !step.addends.is_weighted &&
         !kernels::is_float(step.addends.values.type);
}

// A block of rows, as groups and pieces.
class Block {
 public:
  explicit Block(const kernels::Keys& keys) : keys_(keys) {}

  int64_t first_row = 0;
  int size = 0;
  alignas(64) uint32_t groups[kSheetSize];  // num_groups for a row that is left out
  CellPieces cut;

  void load_groups(int64_t begin_row, int64_t end_row) {
    first_row = begin_row;
    size = static_cast<int>(std::min<int64_t>(end_row - first_row, kSheetSize));
    if (keys_.are_bins()) return vectors_.find_bins(keys_, first_row, size, groups);
    if (!vectors_.load_keys(keys_, first_row, size, groups) && keys_.faults != nullptr) {
      keys_.faults->bad_key.report(first_row +
                                   (std::find(groups, groups + size, keys_.num_groups) - groups));
    }
  }

  // One part of each row's addend, as dense doubles.
  const std::byte* load_values(const KeyedStep& step, int part) {
    const kernels::Addends& addends = step.addends;
    const kernels::Offsets first = step.strides * first_row;
    if (addends.values.type == ElementType::float64 && !addends.is_weighted &&
        is_dense(addends.values, step.strides.value)) {
      return addends.values.data + first.value;
    }
    if (takes_integers_whole(step)) {
      vectors_.load_doubles(addends.values, first.value, step.strides.value, size,
                            kernels::Portion::whole, values_);
    } else {
      vectors_.load_part(addends, part, first, step.strides, size, values_, weights_);
    }
    return bytes_of(values_);
  }

  // Sends the outliers among the rows of the owned groups the slow way. Returns the
  // limbs that the other pieces start in. If that is just one, cut.limb is unset.
  uint64_t load_pieces(const KeyedStep& step, int part, OwnedGroups owned) {
    if (step.form == KeyedStep::Form::integers) {
      vectors_.cut_integers(step.addends.values, step.strides.value * first_row, step.strides.value,
                            size, cut.pieces);
      return 1;
    }
    const std::byte* values = load_values(step, part);
    // The error of a product lies two limbs below it.
    const int usual = std::max(step.reach->main_limb - 2 * part, 0);
    if (vectors_.cut_for_one_cell(values, size, step.reach->origin + usual * exact::kDigitBits,
                                  cut.pieces)) {
      return uint64_t{1} << usual;
    }
    if (values != bytes_of(values_)) std::memcpy(values_, values, size * sizeof(double));
    const uint64_t limbs_met = vectors_.cut_for_cells(values_, size, *step.reach, cut);
    for (int i = 0; limbs_met >> kOutlier != 0 && i < size; ++i) {
      if (cut.limb[i] != kOutlier) continue;
      cut.limb[i] = 0;
      if (owned.has(groups[i])) step.add_slowly(first_row + i, groups[i], part);
    }
    return limbs_met & ~(uint64_t{1} << kOutlier);
  }

 private:
  const kernels::Keys& keys_;
  const TotalKernels& vectors_ = total_kernels();

  alignas(64) double values_[kSheetSize];
  alignas(64) double weights_[kSheetSize];
};

// cells[place(i)] += amount(i) for each row. Additions to one cell wait for each other, so four in
// a row, as sorted keys give, become one. This loop leaves memory idle, so look_ahead(i) can use
// it.
template <bool kMayRepeat = true, class Sum, class Place, class Amount, class Prefetch>
void scatter(Sum* __restrict cells, int size, Place place, Amount amount, Prefetch look_ahead) {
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

// A piece has at most 82 bits, so what is left for the third limb is less than a digit for each.
void spread_cell(const Cell& halves, int64_t* limbs) {
  const __int128_t cell = halves.value();
  limbs[0] += static_cast<int64_t>(cell & exact::kDigitMask);
  limbs[1] += static_cast<int64_t>(cell >> exact::kDigitBits & exact::kDigitMask);
  limbs[2] += static_cast<int64_t>(cell >> (2 * exact::kDigitBits));
}

// The system zeroes a page when it is first touched, so limbs that no value reaches cost nothing.
template <class Sum>
auto zeroed_cells(int64_t count) {
  void* memory = checked_and_advised(std::calloc(count, sizeof(Sum)), count * sizeof(Sum));
  return std::unique_ptr<Sum[], decltype(&std::free)>(static_cast<Sum*>(memory), std::free);
}

int num_passes(const KeyedStep& step) {
  return takes_integers_whole(step) ? 1 : step.addends.num_parts;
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

void add_block(const KeyedStep& step, Block& block, uint64_t limbs_met, Cell* cells,
               int64_t end_row) {
  const uint32_t cells_per_limb = step.keys.num_groups + 1;
  const int size = block.size;
  const uint32_t* places = block.groups;
  if (std::has_single_bit(limbs_met)) {  // as a rule
    cells += int64_t{cells_per_limb} * std::countr_zero(limbs_met);
  } else {
    for (int i = 0; i < size; ++i)
      block.cut.limb[i] = block.cut.limb[i] * cells_per_limb + block.groups[i];
    places = block.cut.limb;
  }
  const auto add_all = [&](auto look_ahead) {
    scatter(
        cells, size, [=](int i) { return places[i]; }, [&](int i) { return block.cut.pieces[i]; },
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
  const auto cells = zeroed_cells<Cell>(num_cells(step));
  uint64_t limbs_met = 0;
  const auto flush = [&] {
    kernels::for_each_bit(std::exchange(limbs_met, 0), [&](int limb) {
      Cell* limb_cells = &cells[limb * (int64_t{num_groups} + 1)];
      limb_cells[num_groups] = Cell{};
      stripes.for_each_group([&](int64_t group) {
        if ((limb_cells[group].halves[0] | limb_cells[group].halves[1]) == 0) return;
        spread_cell(std::exchange(limb_cells[group], Cell{}),
                    step.limbs + group * step.num_limbs + limb);
      });
    });
  };
  Block block(step.keys);
  int64_t num_added = 0;
  blocks.for_each([&](int64_t index) {
    block.load_groups(first_row + index * kSheetSize, end_row);
    for (int part = 0; part < num_passes(step); ++part) {
      const uint64_t met = block.load_pieces(step, part, {num_groups});
      limbs_met |= met;
      if (met != 0) add_block(step, block, met, cells.get(), end_row);
      if (++num_added % (Cell::kMostPieces / kSheetSize) == 0) flush();
    }
  });
  flush();
}

// With too many groups for that, each thread reads all the rows, and adds those of its own groups.
class Owner {
 public:
  Owner(const KeyedStep& step, uint64_t index, uint64_t count)
      : step_(step),
        block_(step.keys),
        owned_{step.keys.num_groups, static_cast<uint32_t>((index << 32) / count),
               static_cast<uint32_t>(((index + 1) << 32) / count - 1)} {}

  void add(int64_t first_row, int64_t end_row) {
    for (int64_t row = first_row; row < end_row; row += kSheetSize) {
      block_.load_groups(row, end_row);
      num_mine_ = vectors_.list_owned(block_.groups, block_.size, owned_, mine_);
      if (num_mine_ == 0) continue;
      std::fill_n(mine_ + num_mine_, kRowsAhead, mine_[0]);
      for (int part = 0; part < num_passes(step_); ++part) add_part(part);
    }
  }

 private:
  // Calls visit(row of the block, its group's limbs).
  template <class Visit>
  void for_each_row(Visit visit) const {
    int64_t* const limbs = step_.limbs;
    const int64_t num_limbs = step_.num_limbs;
    if (num_mine_ == block_.size && step_.keys.num_groups <= kMostCachedCells / 2) {
      for (int i = 0, size = block_.size; i < size; ++i)
        visit(i, limbs + block_.groups[i] * num_limbs);
      return;
    }
    const auto total_of = [&](int j) { return limbs + block_.groups[mine_[j]] * num_limbs; };
    for (int j = 0, count = num_mine_; j < count; ++j) {
      __builtin_prefetch(total_of(j + kRowsAhead) + num_limbs / 2, 1);
      visit(mine_[j], total_of(j));
    }
  }

  void add_part(int part) {
    if (step_.counts_rows()) return for_each_row([](int /*i*/, int64_t* count) { ++*count; });
    if (step_.form == KeyedStep::Form::expansions) return add_to_expansions(part);
    const uint64_t met = block_.load_pieces(step_, part, owned_);
    for_each_row([&](int i, int64_t* limbs) {
      const int64_t limb = std::has_single_bit(met) ? std::countr_zero(met) : block_.cut.limb[i];
      spread_cell(block_.cut.pieces[i], limbs + limb);
    });
  }

  // A part that its expansion cannot take is an outlier.
  OUT_OF_LINE void add_awkward(kernels::Expansion& total, int64_t i, int part) const {
    const int64_t row = block_.first_row + i;
    if (!takes_integers_whole(step_)) return step_.add_slowly(row, block_.groups[i], part);
    for (int half = 0; half < step_.addends.num_parts; ++half) {
      if (!total.add_if_exact(step_.addends.part_at(step_.strides * row, half)))
        step_.add_slowly(row, block_.groups[i], half);
    }
  }

  void add_to_expansions(int part) {
    const std::byte* values = block_.load_values(step_, part);
    const int which = step_.num_limbs > 2 ? part : 0;
    const auto add_all = [&](auto are_short) {
      for_each_row([=, this](int64_t i, int64_t* limbs) {
        kernels::Expansion& total = reinterpret_cast<kernels::Expansion*>(limbs)[which];
        const auto value = kernels::load_element<double>(values + i * sizeof(double), false);
        if (const auto sum = kernels::two_sum(total.high, value); are_short && sum.low == 0) {
          total.high = sum.high;
        } else if (!total.add_if_exact(value)) [[unlikely]] {
          add_awkward(total, i, part);
        }
      });
    };
    step_.addends.seldom_round() ? add_all(std::true_type{}) : add_all(std::false_type{});
  }

  const KeyedStep& step_;
  const TotalKernels& vectors_ = total_kernels();
  Block block_;
  OwnedGroups owned_;
  int num_mine_ = 0;
  uint32_t mine_[kSheetSize + kRowsAhead];
};

// Staging gives none of them fewer rows than this.
int most_threads_for(int64_t num_rows, Workers& workers) {
  return workers.threads_for(num_rows / (8 * kSheetSize));
}

bool staging_pays(const KeyedStep& step, int64_t num_rows, Workers& workers) {
  // Flushing a cell costs about as much as adding this many rows.
  const int64_t rows_per_flushed_cell = step.counts_rows() ? 1 : 3;
  return num_rows >= rows_per_flushed_cell * step.keys.num_groups *
                         std::min(most_threads_for(num_rows, workers), 8);
}

}  // namespace

void choose_window(KeyedStep& step, int most_limbs, Workers& workers) {
  // A cell spans three limbs. Few groups can afford a window that leaves out nearly nothing.
  constexpr int kFewestLimbs = 4;
  constexpr int kWidestLimbs = 48;
  constexpr int64_t kCheapLimbs = 1 << 14;
  // A group's window takes as long to clear and round as this many rows do to add.
  const int64_t rows_per_window = step.keys.num_groups > kMostCachedCells ? 24 : 12;
  constexpr int64_t kRowsPerCall = 4096;
  const kernels::Addends& addends = step.addends;
  const std::string& forced = detail::tuning().totals_strategy;
  const bool is_sparse =
      step.keys.num_rows < kRowsPerCall + rows_per_window * step.keys.num_groups ||
      !staging_pays(step, step.keys.num_rows, workers);
  const int num_doubles = addends.is_weighted ? 2 * addends.num_parts : 2;
  if (most_limbs >= num_doubles && (forced.empty() ? is_sparse : forced == "expansions")) {
    step.form = KeyedStep::Form::expansions;
    step.num_limbs = num_doubles;
    return;
  }
  if (most_limbs >= 3 && !addends.is_weighted && !kernels::is_float(addends.values.type)) {
    step.form = KeyedStep::Form::integers;
    step.num_limbs = 3;
    return;
  }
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
  const int64_t cell_bytes = num_cells(step) * (step.counts_rows() ? 4 : 16);
  const std::string& forced = detail::tuning().totals_strategy;
  const bool pays = staging_pays(step, num_rows, workers);
  if (step.form != KeyedStep::Form::expansions &&
      (forced == "staged" || (pays && forced != "scattered" && forced != "partitioned")) &&
      num_cells(step) <= INT32_MAX &&
      cell_bytes * most_threads_for(num_rows, workers) <= spare_bytes) {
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
  const int64_t num_owners = workers.threads_for(std::min(num_rows / 16384, kMostOwners));
  for (int64_t row = first_row; row < end_row; row += kRowsPerPoll) {
    workers.for_each(num_owners, INT32_MAX, [&](int64_t owner) {
      Owner(step, owner, num_owners).add(row, std::min(row + kRowsPerPoll, end_row));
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
