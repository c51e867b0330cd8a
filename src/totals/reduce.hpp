// Plans and runs totals whose addends are known by position.
#pragma once

#include <vector>

#include "backend/backend.hpp"

namespace warptally::detail {

// Axes may come in any order. Throws std::invalid_argument if over 16 of either kind remain once
// neighbours in memory are merged.
void reduce_axes(Backend& backend, const kernels::Addends& addends, std::vector<kernels::Axis> kept,
                 std::vector<kernels::Axis> summed, const kernels::Results& results);

// Sorts the rows by key, and sums each group's. `kept` is the axes within a row. Requires fewer
// than 2^31 rows.
void reduce_groups(Backend& backend, const kernels::Addends& addends, const kernels::Keys& keys,
                   const kernels::Offsets& row_strides, std::vector<kernels::Axis> kept,
                   const kernels::Results& results);

}  // namespace warptally::detail
