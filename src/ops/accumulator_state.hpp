// What an accumulator holds, and how checked pieces get into it.
#pragma once

#include "ops/accumulating_call.hpp"
#include "ops/pending_rows.hpp"

namespace warptally::detail {

// The totals lack the pending rows.
struct AccumulatorState : Accumulated {
  std::vector<PendingRows> pending{};  // for each device and set of types; none is empty
};

// Takes a GroupSum's values and keys, or a Histogram's samples and any weights as vectors, where
// the call works. A piece costs time for each total, so one with far fewer rows than that waits.
void add_piece(AccumulatingCall& call, AccumulatorState& state, std::span<const ArrayView> arrays);

// With the pending rows added, where they are.
Accumulated settled(const Checks& checks, const AccumulatorState& state, RunOptions options = {});

}  // namespace warptally::detail
