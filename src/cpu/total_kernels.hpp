// The CPU's inner loops for totals, compiled once for each instruction set.
#pragma once

#include <span>

#include "kernels/extremes.hpp"
#include "kernels/keyed_step.hpp"

namespace warptally::cpu {

// Addends are taken a sheet at a time, or going across, in rows with a column in each lane.
constexpr int kSheetBits = 10;
constexpr int kSheetSize = 1 << kSheetBits;
constexpr int kMostLanes = 1024;

struct alignas(64) LaneSums {
  double high[kMostLanes];
  double low[kMostLanes];
  double lost[kMostLanes];  // not zero, if a lane has lost anything
};

// The totals of neighbouring results.
struct LaneTotals {
  LaneSums sums;
  LaneSums weights;  // for means
  bool is_undecided[kMostLanes];

  void set(int lane, const kernels::Estimate& sum, const kernels::Estimate& weight) {
    sums.high[lane] = sum.high;
    sums.low[lane] = sum.low;
    sums.lost[lane] = sum.lost;
    weights.high[lane] = weight.high;
    weights.low[lane] = weight.low;
    weights.lost[lane] = weight.lost;
  }
};

// The groups that one thread adds to. Stripes of them are dealt out by a hash, so that sorted keys
// keep every thread busy.
struct OwnedGroups {
  static constexpr int kStripeBits = 9;
  static constexpr uint32_t kMultiplier = kernels::kGoldenRatio >> 32;

  uint32_t num_groups;
  uint32_t first_hash = 0;
  uint32_t last_hash = UINT32_MAX;

  [[nodiscard]] bool has(uint32_t group) const {
    const uint32_t hash = (group >> kStripeBits) * kMultiplier;
    return group < num_groups && hash >= first_hash && hash <= last_hash;
  }
};

// Dense runs of one type and length, each up to a sheet.
struct Runs {
  ElementType type;
  const std::byte* values;
  int length;
  const std::byte* weights = nullptr;
  int count = 1;
  kernels::Offsets strides{};  // from one run to the next
};

// Dense rows of one type, with a column in each lane.
struct Rows {
  ElementType type;
  std::span<const std::byte* const> starts;
  int num_lanes;
  int64_t bytes_ahead;              // from each row to one that is worth fetching meanwhile
  const double* weights = nullptr;  // one for each row
};

// Of some values that are not zero. That of an infinity or a NaN is 1024.
struct Exponents {
  int highest;
  int lowest;
};

// low + high * 2^kLowBits. A piece's halves are at most 2^kLowBits, and a cell sums kMostPieces.
struct alignas(16) Cell {
  static constexpr int kLowBits = 41;
  static constexpr int64_t kMostPieces = (int64_t{1} << (63 - kLowBits)) - 1;

  int64_t halves __attribute__((vector_size(16)));

  void operator+=(const Cell& other) { halves += other.halves; }
  Cell operator+(const Cell& other) const { return Cell{halves + other.halves}; }

  [[nodiscard]] __int128_t value() const {
    return halves[0] + __int128_t{halves[1]} * (int64_t{1} << kLowBits);
  }
};

// Addends cut for cells, of which there is one for each group at each limb of the window.
struct alignas(64) CellPieces {
  Cell pieces[kSheetSize];
  uint32_t limb[kSheetSize];  // for an outlier, kOutlier; its piece is then zero
};
constexpr uint32_t kOutlier = 63;

struct TotalKernels {
  // `count` elements from `offset` on, `stride` bytes apart.
  void (*load_doubles)(const kernels::Operand& operand, int64_t offset, int64_t stride, int count,
                       kernels::Portion portion, double* doubles);
  // Turns values into one part of their products with the weights.
  void (*multiply)(const kernels::Addends& addends, int part, const double* weights, int count,
                   double* values);
  // Turns NaNs into zeros, and returns how many there were.
  int (*clear_nans)(double* values, int count);

  // These give a sum for each run. This one returns false for products of 64-bit integers.
  bool (*sum_integers)(const Runs& runs, kernels::Expansion* sums);
  // For floats of up to 32 bits. Returns false if a sum might not be exact.
  bool (*sum_floats)(const Runs& runs, kernels::Expansion* sums);
  // A split sum is that of the values rounded to the last bit of `bias`, and that of the rests.
  // Their exponents show whether it is exact; split.hpp says how.
  Exponents (*split_doubles)(const Runs& runs, double bias, kernels::Expansion* sums);
  // Leaves the rests in place of the values, and gives their exponents instead.
  Exponents (*peel_doubles)(double* values, int count, double bias, kernels::Expansion& sum);
  // Only float64 sets `errors`, to the sums of the products' rounding errors. A product of factors
  // that are not zero has an exponent even if it underflows.
  Exponents (*split_products)(const Runs& runs, double bias, kernels::Expansion* sums,
                              kernels::Expansion* errors);

  // These give sums of columns, and may fill up a vector. This one is for elements of up to 32
  // bits, and returns false if a sum might not be exact.
  bool (*sum_short_rows)(const Rows& rows, double* sums);
  // For floats. Fills two rows of `sums`, `pitch` apart, or four if the products have errors.
  Exponents (*split_rows)(const Rows& rows, bool has_errors, double bias, double* sums,
                          int64_t pitch);

  // Adds rows of doubles to the first `num_lanes` lanes. It is quicker if they `are_short`.
  void (*add_rows)(std::span<const std::byte* const> rows, int num_lanes, bool are_short,
                   LaneSums& sums);
  // For counts, or totals that are two doubles. A group with outliers has lost something.
  void (*load_totals)(const kernels::KeyedStep& step, int64_t first_group, int count,
                      LaneSums& lanes);
  // Rounds sums or means into neighbouring results. `num_values` is added to each weight, as in
  // Reduction::deliver(). Returns false if it leaves any undecided, which then need the long way.
  bool (*store_lanes)(const kernels::Results& results, int64_t first, LaneTotals& totals,
                      double num_values, int count);
  // The same for sums that are each one finite double, and results that are floats.
  void (*store_sums)(const kernels::Results& results, int64_t first, const double* sums, int count);
  // And for their means. Returns false if it leaves any undecided.
  bool (*store_means)(const kernels::Results& results, int64_t first, const double* sums,
                      double num_values, int count);

  // Any key out of range becomes num_groups. Returns whether there was none.
  bool (*load_keys)(const kernels::Keys& keys, int64_t first_row, int count, uint32_t* groups);
  // The same for keys that are bins.
  void (*find_bins)(const kernels::Keys& keys, int64_t first_row, int count, uint32_t* groups);
  // Lists the places of the groups that are owned, and returns how many there are. It may fill up
  // a vector.
  int (*list_owned)(const uint32_t* groups, int count, OwnedGroups owned, uint32_t* places);
  void (*find_extremes)(const kernels::FindExtremes& task, int64_t item);

  // Returns a bit for each limb that a nonzero value starts in, and bit kOutlier if any is one.
  uint64_t (*cut_for_cells)(const double* values, int count, kernels::Reach reach,
                            CellPieces& pieces);
  // Far quicker, but returns false unless all the values fit the one cell worth 2^origin.
  bool (*cut_for_one_cell)(const std::byte* values, int count, int origin, Cell* pieces);
  // For the cell that is worth one.
  void (*cut_integers)(const kernels::Operand& operand, int64_t offset, int64_t stride, int count,
                       Cell* pieces);

  // Fills `values` with one part of `count` addends, and `weights` with their weights if they have
  // any.
  void load_part(const kernels::Addends& addends, int part, const kernels::Offsets& first,
                 const kernels::Offsets& strides, int count, double* values,
                 double* weights) const {
    load_doubles(addends.values, first.value, strides.value, count, addends.portion(part), values);
    if (!addends.is_weighted) return;
    load_doubles(addends.weights, first.weight, strides.weight, count, kernels::Portion::whole,
                 weights);
    multiply(addends, part, weights, count, values);
  }
};

// For the same target as vector_kernels().
const TotalKernels& total_kernels();

// Whether a kernel can read these elements where they lie.
inline bool is_dense(const kernels::Operand& operand, int64_t stride) {
  return !operand.byte_swapped && stride == kernels::element_bytes(operand.type);
}

inline const std::byte* bytes_of(const double* values) {
  return reinterpret_cast<const std::byte*>(values);
}

}  // namespace warptally::cpu
