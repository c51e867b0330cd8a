// The assign step over all shards, with the frame and the grid that speed it up.
#pragma once

#include <span>
#include <vector>

#include "kmeans/dataset.hpp"

namespace warptally::detail {

class Labeller {
 public:
  // Requires at least one row.
  Labeller(const Dataset& data, int32_t num_centers, bool has_narrow_centers);

  [[nodiscard]] const Dataset& data() const { return data_; }
  [[nodiscard]] int32_t num_centers() const { return num_centers_; }
  [[nodiscard]] const kernels::Frame& frame() const { return frame_; }
  // The same frame, for code on the host.
  [[nodiscard]] kernels::Frame host_frame() const {
    return {frame_.scale, host_origin_.data(), frame_.is_lossless};
  }

  // Labels every row. Each shard merges the rows that it moved into `totals`, if there are any.
  void assign(const kernels::Centers& centers, const kernels::ClusterTotals& totals = {},
              kernels::Gate gate = {}) const;

  // The same from no labels, so that every row joins the totals.
  void assign_afresh(const kernels::Centers& centers,
                     const kernels::ClusterTotals& totals = {}) const {
    data_.clear_labels();
    assign(centers, totals);
  }

 private:
  const Dataset& data_;
  int32_t num_centers_;
  std::vector<double> host_origin_;
  Buffer<double> origin_;
  kernels::Frame frame_{};
  Buffer<kernels::FineCell> fine_cells_;
  Buffer<kernels::CoarseCell> coarse_cells_;
  kernels::Grid grid_{};
};

// The storage behind a kernels::Centers.
class CenterBuffer {
 public:
  CenterBuffer(const Labeller& labeller, std::span<const double> values);
  CenterBuffer(const CenterBuffer& other);

  [[nodiscard]] kernels::Centers view() const { return laid_over(storage_.data()); }
  void write(std::span<const double> values);
  [[nodiscard]] std::vector<double> read() const;

 private:
  // The three arrays share one block, so that one copy moves them.
  [[nodiscard]] kernels::Centers laid_over(double* block) const;

  const Labeller& labeller_;
  int64_t num_mapped_;
  int64_t num_values_;
  Buffer<double> storage_;
};

}  // namespace warptally::detail
