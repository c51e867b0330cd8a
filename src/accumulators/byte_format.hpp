// Accumulators as bytes. docs/accumulators.md describes the format.
#pragma once

#include <span>

#include "accumulators/accumulated.hpp"

namespace warptally::detail {

// `sums` and `counts` are the accumulator's totals, in host memory.
std::vector<std::byte> write_bytes(const Accumulated& state, const kernels::StoredTotals& sums,
                                   const kernels::StoredTotals& counts);

// Takes only what write_bytes() could have given for that kind, and throws std::invalid_argument
// for all else. Time and memory are in proportion to the bytes.
Accumulated read_bytes(std::span<const std::byte> bytes, Accumulated::Kind kind, Backend& host);

// That of zlib, gzip and PNG.
uint32_t crc32(std::span<const std::byte> bytes);

}  // namespace warptally::detail
