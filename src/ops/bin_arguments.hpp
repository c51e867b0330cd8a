// The arguments of histograms, for the one-shot calls and for Histogram.
#pragma once

#include <warptally/histograms.hpp>

#include "histograms/edges.hpp"
#include "ops/checks.hpp"

namespace warptally::detail {

// Checks all that can be checked without the data, and returns the bins of all the histograms.
int64_t count_bins(const Checks& checks, std::span<const Bins> bins, int64_t num_histograms = 1);

Edges given_edges(const Checks& checks, Call& call, const ArrayView& edges);

// An empty range is widened by 1/2 each way. Two edges may be equal only if `allows_empty_bins`.
Edges even_edges(const Checks& checks, int64_t num_bins, Range range, ElementType working_type,
                 ElementType edge_type, bool allows_empty_bins);

void check_samples(const Checks& checks, std::string_view argument, const ArrayView& samples,
                   const std::optional<ArrayView>& weights);

}  // namespace warptally::detail
