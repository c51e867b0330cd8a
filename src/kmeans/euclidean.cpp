// The Euclidean geometry, with the frame and the grid that speed up its assignment.

#include <algorithm>

#include "kmeans/geometry.hpp"
#include "kmeans/outline.hpp"

namespace warptally::detail {
namespace {

// A frame needs only the middle of the rows. A grid needs their tails too.
constexpr int64_t kFrameSampleRows = 48;
constexpr int64_t kGridSampleRows = 768;

// One row from each of `count` near-equal runs, at a place that no regular pattern lines up with.
std::vector<int64_t> scattered_rows(int64_t num_rows, int64_t count) {
  count = std::min(count, num_rows);
  std::vector<int64_t> rows(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = start_of_run(i, num_rows, count) +
              static_cast<int64_t>(kernels::scramble(i) % (num_rows / count));
  }
  return rows;
}

class Euclidean final : public Geometry {
 public:
  Euclidean(const Dataset& data, int32_t num_centers, bool has_narrow_centers)
      : Geometry(data, num_centers) {
    Backend& backend = data.backend();
    const int grid_bits =
        grid_bits_for(data.num_rows(), data.num_columns(), num_centers,
                      backend.device().is_cuda() ? tuning().gpu_grid : tuning().cpu_grid);
    const HostRows sample = data.gather(
        scattered_rows(data.num_rows(), grid_bits > 0 ? kGridSampleRows : kFrameSampleRows));

    Outline outline = outline_of(sample, data.has_narrow_rows());
    const bool is_lossless = data.has_narrow_rows() && has_narrow_centers;
    if (is_lossless) std::ranges::fill(outline.origin, 0.0);
    host_origin_ = std::move(outline.origin);
    origin_ = Buffer<double>::copy_of(backend, host_origin_);
    frame_ = {outline.scale, origin_.data(), is_lossless};

    if (grid_bits > 0) grid_ = lay_out_grid(sample, host_frame(), grid_bits);
    fine_cells_ = Buffer<kernels::FineCell>(backend, grid_.num_fine_cells);
    coarse_cells_ = Buffer<kernels::CoarseCell>(backend, grid_.num_coarse_cells);
    grid_.fine_cells = fine_cells_.data();
    grid_.coarse_cells = coarse_cells_.data();
  }

  [[nodiscard]] CenterBuffer make_centers(std::span<const double> values) const override {
    return {data(), host_frame(), values};
  }

  [[nodiscard]] TotalsBuffer make_totals() const override {
    return {data().backend(), data().record_layout(1), num_centers()};
  }

  void assign(const kernels::Centers& centers, const kernels::Centers& /*previous*/,
              const kernels::ClusterTotals& totals, kernels::Gate gate) const override {
    Backend& backend = data().backend();
    if (grid_.fine_cells != nullptr) {
      const kernels::GridInputs inputs{grid_, centers, frame_, gate};
      backend.run(kernels::FillCoarseCells{inputs});
      backend.run(kernels::FillFineCells{inputs});
    }
    for (const kernels::Shard& shard : data().shards()) {
      backend.assign({shard, centers, frame_, grid_, totals, gate});
    }
  }

  void update(const kernels::ClusterTotals& totals, const kernels::Centers& current,
              const kernels::Centers& next, const kernels::StopTest& stop_test) const override {
    data().backend().run(kernels::UpdateCenters{totals, current, next, frame_, stop_test});
  }

  // Over a cluster, the sum of w (x - c)^2 is that of w x^2, less 2 c sum(w x), plus c^2 sum(w). In
  // exact arithmetic nothing cancels, so inertia needs no pass over the rows.
  [[nodiscard]] double inertia(const Outcome& outcome) const override {
    const int64_t num_columns = data().num_columns();
    const auto& [centers, values, totals, records, squares] = outcome;
    const kernels::RecordLayout& layout = totals.layout;
    const std::vector<int64_t> square_limbs = squares.limbs.read();
    exact::Accumulator<3> sum;
    for (int64_t column = 0; column < num_columns; ++column)
      sum.add(squares.layout.column(square_limbs.data(), column));
    for (int64_t cluster = 0; cluster < num_centers(); ++cluster) {
      const int64_t* record = &records[totals.offset(cluster)];
      for (int64_t column = 0; column < num_columns; ++column) {
        const exact::Term<2> center = exact::to_term(values[cluster * num_columns + column]);
        sum.add_product(layout.column(record, column), -twice(center));
        sum.add_product(layout.weight(record), center * center);
      }
    }
    return exact::round_to<double>(sum.value());
  }

 private:
  [[nodiscard]] kernels::Frame host_frame() const {
    return {frame_.scale, host_origin_.data(), frame_.is_lossless};
  }

  std::vector<double> host_origin_;
  Buffer<double> origin_;
  kernels::Frame frame_{};
  Buffer<kernels::FineCell> fine_cells_;
  Buffer<kernels::CoarseCell> coarse_cells_;
  kernels::Grid grid_{};
};

}  // namespace

std::unique_ptr<Geometry> Geometry::euclidean(const Dataset& data, int32_t num_centers,
                                              bool has_narrow_centers) {
  return std::make_unique<Euclidean>(data, num_centers, has_narrow_centers);
}

}  // namespace warptally::detail
