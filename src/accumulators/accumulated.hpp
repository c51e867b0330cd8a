// An accumulator's contents, as its bytes hold them.
#pragma once

#include "accumulators/lasting_totals.hpp"
#include "histograms/edges.hpp"

namespace warptally::detail {

struct GivenEdges {
  Edges exact;
  std::vector<std::byte> elements;  // the same, in their own type
};

struct Accumulated {
  // The numbers are part of the byte format.
  enum class Kind : uint8_t { sum = 1, group_sum = 2, histogram = 3 };

  Kind kind = Kind::sum;
  // Of the values. A histogram's is int64 until there are weights, and then float64.
  ElementType type = ElementType::float64;
  LastingTotals sums{};

  int64_t count = 0;  // of a Sum

  // Of a GroupSum.
  LastingTotals counts{};
  std::vector<int64_t> shape{};
  bool has_row_shape = false;

  std::shared_ptr<const GivenEdges> edges{};  // of a Histogram
};

inline std::string name_of(Accumulated::Kind kind) {
  if (kind == Accumulated::Kind::sum) return "Sum";
  return kind == Accumulated::Kind::group_sum ? "GroupSum" : "Histogram";
}

}  // namespace warptally::detail
