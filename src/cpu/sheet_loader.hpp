// Loads addends as doubles, a part at a time.
#pragma once

#include "cpu/vector_kernels.hpp"

namespace warptally::cpu {

// Fills `values` with one part of `count` addends, and `weights` with their weights if they have
// any.
inline void load_part(const VectorKernels& vectors, const kernels::Addends& addends, int part,
                      const kernels::Offsets& first, const kernels::Offsets& strides, int count,
                      double* values, double* weights) {
  vectors.load_doubles(addends.values, first.value, strides.value, count, addends.portion(part),
                       values);
  if (!addends.is_weighted) return;
  vectors.load_doubles(addends.weights, first.weight, strides.weight, count,
                       kernels::Portion::whole, weights);
  vectors.multiply(addends, part, weights, count, values);
}

}  // namespace warptally::cpu
