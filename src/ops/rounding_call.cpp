#include "ops/rounding_call.hpp"

namespace warptally::detail {

void RoundingCall::aim_at(const OutputView& out, bool can_fail, Place place) {
  results_.data = call_.place(out, can_fail && !out.is_disposable, place);
  results_.type = out.type;
  if (can_fail) results_.faults = backend().watch_faults();
}

kernels::Faults RoundingCall::read_faults() const {
  return results_.faults != nullptr ? backend().read_faults() : kernels::Faults{};
}

void RoundingCall::finish() {
  refuse_results(read_faults(), 0);
  call_.finish_or_detach();
}

void RoundingCall::refuse_results(const kernels::Faults& faults, int64_t first_result) const {
  const auto result = [&](kernels::FirstPosition first) {
    return "result " + std::to_string(first_result + first.position());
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
}

}  // namespace warptally::detail
