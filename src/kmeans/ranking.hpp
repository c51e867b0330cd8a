// Picking the best few rows, in an order that no standard library can change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace warptally::detail {

struct RankedRow {
  double merit;
  int64_t row;
};

// Up to `count` of the rows, the greatest merit first, and the lowest row on a tie.
inline std::vector<int64_t> best_rows(std::vector<RankedRow> entrants, int64_t count) {
  const auto order = [](const RankedRow& entrant) {
    return std::pair(-entrant.merit, entrant.row);
  };
  std::vector<int64_t> rows(std::min<int64_t>(count, std::ssize(entrants)));
  const auto end = entrants.begin() + std::ssize(rows);
  std::ranges::nth_element(entrants, end, {}, order);
  std::ranges::sort(entrants.begin(), end, {}, order);
  std::ranges::transform(entrants.begin(), end, rows.begin(), &RankedRow::row);
  return rows;
}

}  // namespace warptally::detail
