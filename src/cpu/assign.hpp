#pragma once

#include "cpu/workers.hpp"
#include "kernels/assign_step.hpp"

namespace warptally::cpu {

void assign(const kernels::AssignStep& step, Workers& workers);

}  // namespace warptally::cpu
