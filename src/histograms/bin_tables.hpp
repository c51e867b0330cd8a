// Turns edges into the key function of kernels/bins.hpp.
#pragma once

#include "backend/buffer.hpp"
#include "histograms/edges.hpp"

namespace warptally::detail {

struct Coordinate {
  kernels::Operand samples;
  int64_t stride;
  const Edges* edges;  // of at least one bin
  // Whether the outer bins take every sample beyond them, as they do when the range is the data's.
  bool covers_all = false;
};

struct Samples {
  std::vector<Coordinate> coordinates;
  std::vector<kernels::SliceAxis> slice_axes;  // with key strides in whole histograms
  int64_t num_rows = 0;
};

class BinTables {
 public:
  // Requires fewer than 2^31 bins in all the histograms together.
  BinTables(Backend& backend, const Samples& samples, const kernels::Addends& addends);

  // They last as long as this does.
  [[nodiscard]] const kernels::Keys& keys() const { return keys_; }

 private:
  std::vector<kernels::BinAxis> axes_;
  Buffer<std::byte> tables_;
  kernels::Keys keys_;
};

}  // namespace warptally::detail
