#pragma once

#include "cpu/workers.hpp"
#include "kernels/reduction.hpp"

namespace warptally::cpu {

void reduce(const kernels::Reduction& reduction, Workers& workers);

}  // namespace warptally::cpu
