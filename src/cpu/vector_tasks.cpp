// Compiles each VectorTask for every instruction set, apart from the other kernels because it needs
// a compiler flag that slows them.

#include "cpu/highway_targets.hpp"
#include "cpu/vector_kernels.hpp"

#define HWY_TARGET_INCLUDE "cpu/vector_tasks.inc"
#include <hwy/foreach_target.h>

#include "cpu/vector_tasks.inc"
