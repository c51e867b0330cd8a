// Runs a VectorTask with one instruction set. Highway includes it once for each.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warptally::cpu::HWY_NAMESPACE {

template <class Task>
HWY_FLATTEN HWY_NOINLINE static void run_items(const Task task, Share& items) {
  items.for_each([&](int64_t item) HWY_ATTR { task(item, kernels::SoloTeam{}); });
}

void run_task(VectorTask task, Share& items) {
  std::visit([&](const auto* chosen) HWY_ATTR { run_items(*chosen, items); }, task);
}

}  // namespace warptally::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
