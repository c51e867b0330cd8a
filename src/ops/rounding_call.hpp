// What the calls that round totals into one output have in common.
#pragma once

#include "ops/checks.hpp"

namespace warptally::detail {

class RoundingCall {
 public:
  // Works on options.device, or where `first` is.
  RoundingCall(const Checks& checks, const RunOptions& options, const ArrayView& first)
      : checks_(checks), call_(options, first) {}

  // `can_fail` says whether the data can make the call fail once its work has started. Such a call
  // waits, and rounds into a stand-in, so that a failure changes nothing.
  void aim_at(const OutputView& out, bool can_fail, Place place = Place::device);

  [[nodiscard]] Call& call() { return call_; }
  [[nodiscard]] Backend& backend() const { return call_.backend(); }
  [[nodiscard]] kernels::Results& results() { return results_; }

  // What went wrong, if anything could. Waits for the work.
  [[nodiscard]] kernels::Faults read_faults() const;

  // Throws for a result that is at fault, and otherwise delivers the output.
  void finish();

 protected:
  void refuse_results(const kernels::Faults& faults, int64_t first_result) const;

 private:
  const Checks& checks_;
  Call call_;
  kernels::Results results_;
};

}  // namespace warptally::detail
