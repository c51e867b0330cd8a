// The nearest centres of sketched rows, on a CPU.
#pragma once

#include <span>

#include "cpu/workers.hpp"
#include "kernels/sketch.hpp"

namespace warptally::cpu {

// What the threads of one search share.
struct SketchSearch {
  kernels::SketchStep step;
  // The centres' sketches as 32-bit words: two int16 coordinates to each, or one as a float32.
  const uint32_t* center_words;
  int64_t words_per_point;
  // The rows, with those of one label together in long runs, or null if every row is to meet every
  // centre.
  const uint32_t* order;
  const uint8_t* has_moved;  // for each centre, if there is an order
  int64_t rows_per_item;
};

void search_sketches(const kernels::SketchStep& step, Workers& workers);

}  // namespace warptally::cpu
