// Starts kernels on the current GPU, without waiting for them.
#pragma once

#include "cuda/runtime.hpp"
#include "kernels/assign_step.hpp"
#include "kernels/task.hpp"

namespace warptally::cuda {

void launch_task(const kernels::Task& task, Queue queue);
void launch_assign(const kernels::AssignStep& step, Queue queue);

}  // namespace warptally::cuda
