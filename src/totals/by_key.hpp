// Plans and runs totals whose addends are known by key.
#pragma once

#include <vector>

#include "backend/backend.hpp"

namespace warptally::detail {

// A row of addends for each key. The axes within a row carry the strides of the results too.
struct KeyedRows {
  kernels::Keys keys;
  kernels::Addends addends;
  kernels::Offsets row_strides;
  std::vector<kernels::Axis> row_axes;
};

// Two parts for each of this many rows fill a limb.
constexpr int64_t kMaxKeyedRows = exact::kMaxTermsPerTotal / 2;

// Scratch depends only on shapes and types. It stays within twice the input, plus eight times the
// results, plus 256 MiB.
void total_by_key(Backend& backend, const KeyedRows& rows, const kernels::Results& results);

}  // namespace warptally::detail
