// What the three accumulators have in common: adding to totals, merging them and reading them.
#pragma once

#include "accumulators/accumulated.hpp"
#include "ops/collective.hpp"

namespace warptally::detail {

class AccumulatingCall {
 public:
  // Works on options.device, or where `first` is.
  AccumulatingCall(const Checks& checks, const RunOptions& options, const ArrayView& first)
      : checks_(checks),
        call_(checks.run_options(options), first),
        faults_(backend().watch_faults()) {
    refuse_communicator(checks, options.comm);
  }

  [[nodiscard]] const Checks& checks() const { return checks_; }
  [[nodiscard]] Call& call() { return call_; }
  [[nodiscard]] Backend& backend() const { return call_.backend(); }
  [[nodiscard]] kernels::Faults* faults() const { return faults_; }

  // The array where the work runs.
  ArrayView bring(const ArrayView& array) { return call_.bring(array, backend()); }
  // Calls add(arrays where the work runs), for all their rows or for each piece.
  void for_each_piece(std::vector<ArrayView> arrays,
                      const std::function<void(std::span<const ArrayView>)>& add);
  // Of the piece in hand.
  [[nodiscard]] int64_t first_row() const { return first_row_; }
  // Refuses any value of that piece that `type` cannot hold.
  void check_values(std::string_view argument, const ArrayView& values, ElementType type);

  LastingTotals plus(const LastingTotals& totals, const LastingTotals::Fill& fill);
  LastingTotals plus(const LastingTotals& totals, const LastingTotals& others);

 private:
  const Checks& checks_;
  Call call_;
  kernels::Faults* faults_;
  int64_t first_row_ = 0;
};

// Rounds sums of values of `type`, or with `counts`, their means.
void round_totals(const Checks& checks, const LastingTotals& sums, ElementType type,
                  const LastingTotals* counts, double empty, const OutputView& out,
                  const RunOptions& options);

// One total, on the host.
LastingTotals total_of(int64_t count);

std::vector<std::byte> state_to_bytes(const Accumulated& state);
Accumulated state_from_bytes(std::span<const std::byte> bytes, Accumulated::Kind kind);

}  // namespace warptally::detail
