// The CPU's steps on bits and codes. See kernels::SymbolStep.
#pragma once

#include "cpu/workers.hpp"
#include "kernels/symbol_step.hpp"

namespace warptally::cpu {

void find_nearest_symbols(const kernels::SymbolStep& step, Workers& workers);
void move_symbols(const kernels::SymbolStep& step, Workers& workers);

}  // namespace warptally::cpu
