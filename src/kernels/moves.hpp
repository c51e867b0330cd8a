// Moves long rows between the clusters' totals, and gives them their new labels.
//
// The moves are counted, sorted by cluster, and added run by run: CountMoves, ClaimPlaces,
// ListMoves and AddMoves. For a small shard, MoveEachRow does it all in one launch.
#pragma once

#include "kernels/progress.hpp"
#include "kernels/running_total.hpp"

namespace warptally::kernels {

struct Relabelling {
  Shard shard;
  const int32_t* nearest;
  ClusterTotals totals;
  Gate gate;
};

struct MoveEachRow : Relabelling {
  static constexpr int kRowsPerItem = 4;

  Limbs limbs;  // those of the totals

  [[nodiscard]] int64_t size() const { return ceil_div(shard.x.num_rows, kRowsPerItem); }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 4 * shard.x.num_columns; }

  template <class Sink, class Team = SoloTeam>
  HOST_DEVICE void operator()(int64_t item, Sink& sink, Team team = {}) const {
    if (gate.is_closed()) return;
    const int64_t end = lesser((item + 1) * kRowsPerItem, shard.x.num_rows);
    for (int64_t first = item * kRowsPerItem; first < end; first += Team::kSize) {
      const int64_t mine = first + team.rank();
      const int32_t from = mine < end ? shard.labels[mine] : 0;
      const int32_t to = mine < end ? nearest[mine] : 0;
      if (from != to) shard.labels[mine] = to;
      for_each_bit(team.ballot(from != to), [&](int rank) {
        totals.move_row(sink, shard, first + rank, team.from(rank, from), team.from(rank, to),
                        team);
      });
    }
  }
};

// Each cluster has a counter for the rows that join it and one for those that leave. There are
// several stripes of these, so that few threads meet at one.
struct MoveCounters {
  uint32_t* counts;  // zero between steps
  uint32_t* places;
  uint32_t* num_moves;
  int32_t num_clusters;
  int num_stripes;  // a power of two

  [[nodiscard]] HOST_DEVICE int64_t index(int stripe, int32_t cluster, bool leaves) const {
    return (int64_t{2} * stripe + (leaves ? 1 : 0)) * num_clusters + cluster;
  }
  [[nodiscard]] HOST_DEVICE int64_t index(const Move& move) const {
    return index(static_cast<int>(move.row >> 10) & (num_stripes - 1), move.target(),
                 move.leaves());
  }
};

struct SortedMoves : Relabelling {
  MoveCounters counters;
  Move* moves;  // room for two a row

  [[nodiscard]] int64_t size() const { return num_items(); }
  [[nodiscard]] static int64_t nanoseconds_per_item() { return 2 * kRowsPerItem; }

  // Calls visit(row, from, to) for each of the item's rows that moved. They lie a warp apart.
  template <class Visit>
  HOST_DEVICE void for_each_moved_row(int64_t item, Visit visit) const {
    if (gate.is_closed()) return;
    const auto first = static_cast<uint32_t>(item / 32 * 32 * kRowsPerItem + item % 32);
    int32_t from[kRowsPerItem];
    int32_t to[kRowsPerItem];
    UNROLL
    for (uint32_t i = 0; i < kRowsPerItem; ++i) {
      const uint32_t row = first + 32 * i;
      from[i] = row < shard.x.num_rows ? shard.labels[row] : 0;
      to[i] = row < shard.x.num_rows ? nearest[row] : 0;
    }
    UNROLL
    for (uint32_t i = 0; i < kRowsPerItem; ++i) {
      if (from[i] != to[i]) visit(first + 32 * i, from[i], to[i]);
    }
  }

 private:
  static constexpr int kRowsPerItem = 4;

  [[nodiscard]] int64_t num_items() const {
    return 32 * ceil_div(shard.x.num_rows, 32 * kRowsPerItem);
  }
};

struct CountMoves : SortedMoves {
  Limbs limbs;  // just the record of the rows that moved

  template <class Sink>
  HOST_DEVICE void operator()(int64_t item, Sink& sink) const {
    if (item == 0) *counters.num_moves = 0;
    for_each_moved_row(item, [&](uint32_t row, int32_t from, int32_t to) {
      atomic_add(counters.counts[counters.index({row, to})], 1U);
      if (from != kNoLabel) atomic_add(counters.counts[counters.index({row, ~from})], 1U);
      totals.layout.with_weight(shard, row,
                                [&](auto weight) { totals.layout.count_row(sink, 0, weight, 1); });
    });
  }
};

// Gives each cluster a stretch of the list, in whatever order they ask, and updates its count.
struct ClaimPlaces : SortedMoves {
  [[nodiscard]] int64_t size() const { return counters.num_clusters; }
  [[nodiscard]] int64_t nanoseconds_per_item() const { return 4 * counters.num_stripes; }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const auto cluster = static_cast<int32_t>(item);
    uint32_t joined = 0;
    uint32_t left = 0;
    for (int stripe = team.rank(); stripe < counters.num_stripes; stripe += Team::kSize) {
      joined += counters.counts[counters.index(stripe, cluster, false)];
      left += counters.counts[counters.index(stripe, cluster, true)];
    }
    const uint32_t all_joined = team.sum(joined);
    const uint32_t all_left = team.sum(left);
    if (all_joined + all_left == 0) return;
    uint32_t start = 0;
    if (team.rank() == 0) {
      start = atomic_add(*counters.num_moves, all_joined + all_left);
      totals.limbs.data[totals.offset(cluster)] += int64_t{all_joined} - all_left;
    }
    uint32_t place = team.from(0, start) + team.sum_before(joined + left);
    for (int stripe = team.rank(); stripe < counters.num_stripes; stripe += Team::kSize) {
      for (int leaves = 0; leaves < 2; ++leaves) {
        const int64_t index = counters.index(stripe, cluster, leaves != 0);
        counters.places[index] = place;
        place += counters.counts[index];
        counters.counts[index] = 0;
      }
    }
  }
};

struct ListMoves : SortedMoves {
  HOST_DEVICE void operator()(int64_t item) const {
    for_each_moved_row(item, [&](uint32_t row, int32_t from, int32_t to) {
      const auto claim = [&](Move move) {
        return atomic_add(counters.places[counters.index(move)], 1U);
      };
      const uint32_t place = claim({row, to});
      if (from != kNoLabel) moves[claim({row, ~from})] = {row, ~from};
      moves[place] = {row, to};
      shard.labels[row] = to;
    });
  }
};

// The weights, if there are any, are one more band.
struct AddMoves : BandedWork {
  const Move* moves;
  const uint32_t* num_moves;

  [[nodiscard]] int64_t size() const { return num_runs * items_per_run(); }
  [[nodiscard]] int64_t nanoseconds_per_item() const {
    return kBandColumns * shard.x.num_rows / num_runs;
  }

  template <class Team>
  HOST_DEVICE void operator()(int64_t item, Team team) const {
    const Run mine = run(item / items_per_run(), *num_moves);
    const int64_t band = item % items_per_run();
    if (band < num_bands())
      return add_band<1>(team, band, mine, [&](uint32_t i) { return moves[i]; });
    if (team.rank() == 0) add_weights(mine);
  }

 private:
  [[nodiscard]] HOST_DEVICE int64_t items_per_run() const {
    return num_bands() + (layout.is_weighted ? 1 : 0);
  }

  HOST_DEVICE void add_weights(Run mine) const {
    RunningTotals<exact::Pieces<3>, 1> total(nullptr, 0);
    for (uint32_t i = mine.begin; i < mine.end; ++i) {
      const Move move = moves[i];
      if (i == mine.begin || moves[i - 1].target() != move.target())
        total.flush_and_serve(records + move.target() * layout.num_limbs() +
                              layout.weight_offset());
      const auto weight = exact::to_term(shard.weight(move.row));
      total.add(
          [&](int) { return cut(move.leaves() ? -weight : weight, layout.weight_window.origin); });
    }
    total.flush_and_serve(nullptr);
  }
};

}  // namespace warptally::kernels
