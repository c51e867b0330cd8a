#include "ops/rounding_call.hpp"

namespace warptally::detail {

RoundingCall::RoundingCall(const Checks& checks, const RunOptions& options, const ArrayView& first,
                           const OutputView& out, bool can_fail)
    : checks_(checks),
      call_(options, first),
      faults_(Buffer<kernels::Faults>::filled(call_.backend(), can_fail ? 1 : 0, 0)) {
  results_.data = call_.place(out, can_fail);
  results_.type = out.type;
  results_.faults = faults_.data();
}

kernels::Faults RoundingCall::read_faults() const {
  return faults_.size() > 0 ? faults_.read()[0] : kernels::Faults{};
}

void RoundingCall::finish(const kernels::Faults& faults) {
  const auto result = [](kernels::FirstPosition first) {
    return "result " + std::to_string(first.position());
  };
  if (faults.no_weight.found()) {
    throw std::domain_error(
        checks_.message("weights", "not sum to zero", "zero for " + result(faults.no_weight)));
  }
  if (faults.overflow.found()) {
    throw std::overflow_error(checks_.message("each result", "fit " + name_of(results_.type),
                                              "an overflow in " + result(faults.overflow)));
  }
  if (faults.not_a_whole.found()) {
    checks_.refuse("dtype", "be a float type for a mean of nothing",
                   name_of(results_.type) + " for " + result(faults.not_a_whole));
  }
  call_.finish_or_detach();
}

}  // namespace warptally::detail
