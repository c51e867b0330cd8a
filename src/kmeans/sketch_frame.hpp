// Chooses from a sample how to sketch rows, so that few are left in doubt.
#pragma once

#include <vector>

#include "kernels/sketch.hpp"
#include "kmeans/dataset.hpp"

namespace warptally::detail {

struct SketchOutline {
  kernels::SketchFrame frame;  // with no origin
  std::vector<double> origin;  // padded like a sketch
};

// Requires at least one row.
SketchOutline sketch_outline_of(const HostRows& sample, bool may_be_whole);

}  // namespace warptally::detail
