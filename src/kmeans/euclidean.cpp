// The Euclidean geometry, which serves cosine too, and its two ways to find the nearest centre.

#include <algorithm>

#include "kmeans/geometry.hpp"
#include "kmeans/outline.hpp"
#include "kmeans/sketched_rows.hpp"

namespace warptally::detail {
namespace {

// A frame needs only the middle of the rows. A grid needs their tails too.
constexpr int64_t kFrameSampleRows = 48;
constexpr int64_t kGridSampleRows = 768;

class Euclidean : public Geometry {
 public:
  using Geometry::Geometry;

  [[nodiscard]] CenterBuffer make_centers(const Buffer<double>& values) const override {
    CenterBuffer centers(data(), frame(), values);
    centers.mark_repeats();
    return centers;
  }

  [[nodiscard]] TotalsBuffer make_totals() const override {
    return {data(), data().record_layout(1), num_centers()};
  }

  void update(const kernels::ClusterTotals& totals, const kernels::Centers& current,
              const kernels::Centers& next, const kernels::StopTest& stop_test) const override {
    Backend& backend = data().backend();
    backend.run(kernels::UpdateCenters{totals, current, next, frame().value_or(kernels::Frame{}),
                                       stop_test});
    if (!data().has_unit_rows()) return;
    backend.run(
        kernels::NormaliseCenters{current, totals, next, data().has_narrow_rows(), stop_test.gate});
  }

  [[nodiscard]] double inertia(const kernels::Centers& centers,
                               const kernels::ClusterTotals& totals,
                               const Squares& squares) const override {
    constexpr exact::Window kWindow = kernels::AddInertia::kWindow;
    const auto limbs = Buffer<int64_t>::filled(data().backend(), kWindow.num_limbs, 0);
    data().backend().run(kernels::AddInertia{
        totals, centers, squares.layout, squares.limbs.data(), {limbs.data(), limbs.size()}});
    exact::Accumulator<3> sum;
    sum.add(exact::Total{limbs.read().data(), kWindow}.trimmed());
    return exact::round_to<double>(sum.value());
  }

 protected:
  // That of the float32 filter, if it is used.
  [[nodiscard]] virtual std::optional<kernels::Frame> frame() const = 0;
};

class Filtered final : public Euclidean {
 public:
  Filtered(const Dataset& data, int32_t num_centers, bool has_narrow_centers)
      : Euclidean(data, num_centers) {
    Backend& backend = data.backend();
    const int grid_bits = grid_bits_for(data.num_rows(), data.num_columns(), num_centers,
                                        data.is_on_gpu() ? tuning().gpu_grid : tuning().cpu_grid);
    const HostRows sample = data.sample(grid_bits > 0 ? kGridSampleRows : kFrameSampleRows);

    Outline outline = outline_of(sample, data.has_narrow_rows());
    const bool is_lossless = data.has_narrow_rows() && has_narrow_centers;
    if (is_lossless) std::ranges::fill(outline.origin, 0.0);
    origin_ = Buffer<double>::copy_of(backend, outline.origin);
    frame_ = {outline.scale, origin_.data(), is_lossless};

    if (grid_bits > 0)
      grid_ = lay_out_grid(sample, {outline.scale, outline.origin.data(), is_lossless}, grid_bits);
    fine_cells_ = Buffer<kernels::FineCell>(backend, grid_.num_fine_cells);
    coarse_cells_ = Buffer<kernels::CoarseCell>(backend, grid_.num_coarse_cells);
    grid_.fine_cells = fine_cells_.data();
    grid_.coarse_cells = coarse_cells_.data();
  }

  void assign(const kernels::Centers& centers, const kernels::Centers& /*previous*/,
              const kernels::ClusterTotals& totals, kernels::Gate gate) const override {
    Backend& backend = data().backend();
    if (grid_.fine_cells != nullptr) {
      const kernels::GridInputs inputs{grid_, centers, frame_, gate};
      backend.run(kernels::FillCoarseCells{inputs});
      backend.run(kernels::FillFineCells{inputs});
    }
    data().for_each_shard([&](const kernels::Shard& shard) {
      backend.assign({shard, centers, frame_, grid_, totals, gate});
    });
  }

 private:
  [[nodiscard]] std::optional<kernels::Frame> frame() const override { return frame_; }

  Buffer<double> origin_;
  kernels::Frame frame_{};
  Buffer<kernels::FineCell> fine_cells_;
  Buffer<kernels::CoarseCell> coarse_cells_;
  kernels::Grid grid_{};
};

class Sketched final : public Euclidean {
 public:
  Sketched(const Dataset& data, int32_t num_centers) : Euclidean(data, num_centers), rows_(data) {}

  void assign(const kernels::Centers& centers, const kernels::Centers& previous,
              const kernels::ClusterTotals& totals, kernels::Gate gate) const override {
    rows_.assign(centers, previous, totals, gate);
  }

 private:
  [[nodiscard]] std::optional<kernels::Frame> frame() const override { return std::nullopt; }

  mutable SketchedRows rows_;  // for its scratch
};

}  // namespace

std::unique_ptr<Geometry> Geometry::euclidean(const Dataset& data, int32_t num_centers,
                                              bool has_narrow_centers) {
  if (SketchedRows::suit(data, num_centers)) return std::make_unique<Sketched>(data, num_centers);
  return std::make_unique<Filtered>(data, num_centers, has_narrow_centers);
}

}  // namespace warptally::detail
