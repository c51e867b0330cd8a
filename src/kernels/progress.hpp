// How the Lloyd loop runs ahead of the host.
#pragma once

#include "kernels/portable.hpp"

namespace warptally::kernels {

// What one assignment led to. It starts as zeros.
struct StepReport {
  int64_t moved;
  uint32_t num_empty_clusters;
  bool has_run;
  bool moved_no_weight;
  bool within_tolerance;

  // Whether the host has a decision to make before the next step.
  [[nodiscard]] HOST_DEVICE bool halts() const {
    return !has_run || moved_no_weight || within_tolerance || num_empty_clusters != 0;
  }
};

// The host enqueues several steps without waiting. Each does nothing if the one before halted.
struct Gate {
  const StepReport* previous = nullptr;

  [[nodiscard]] HOST_DEVICE bool is_closed() const {
    return previous != nullptr && previous->halts();
  }
};

}  // namespace warptally::kernels
