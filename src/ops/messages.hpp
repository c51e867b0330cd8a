// Failures and exact totals as the messages that ranks exchange.
#pragma once

#include "accumulators/lasting_totals.hpp"
#include "backend/ranks.hpp"
#include "ops/call.hpp"

namespace warptally::detail {

// It keeps the text, and the nearest of the types in errors.hpp.
Message failure_message(const std::exception_ptr& failure);
[[noreturn]] void throw_failure(const Message& message);

// The totals, the limbs of those that are wide, and how many totals there are. It lacks its kind.
Message totals_message(Call& call, const LastingTotals& totals);
// In such a message, or a copy of it on a device.
kernels::StoredTotals totals_in(const int64_t* words, int64_t count);

}  // namespace warptally::detail
