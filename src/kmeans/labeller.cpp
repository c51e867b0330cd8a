#include "kmeans/labeller.hpp"

#include <algorithm>
#include <numeric>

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

std::vector<bool> find_repeats(std::span<const double> values, int64_t num_columns) {
  const auto center = [&](int32_t i) { return values.subspan(i * num_columns, num_columns); };
  std::vector<int32_t> order(values.size() / num_columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, center);
  std::vector<bool> repeats(order.size());
  for (size_t i = 1; i < order.size(); ++i) {
    repeats[order[i]] = std::ranges::equal(center(order[i]), center(order[i - 1]));
  }
  return repeats;
}

}  // namespace

Labeller::Labeller(const Dataset& data, int32_t num_centers, bool has_narrow_centers)
    : data_(data), num_centers_(num_centers) {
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

void Labeller::assign(const kernels::Centers& centers, const kernels::ClusterTotals& totals,
                      kernels::Gate gate) const {
  Backend& backend = data_.backend();
  if (grid_.fine_cells != nullptr) {
    const kernels::GridInputs inputs{grid_, centers, frame_, gate};
    backend.run(kernels::FillCoarseCells{inputs});
    backend.run(kernels::FillFineCells{inputs});
  }
  for (const kernels::Shard& shard : data_.shards()) {
    backend.assign({shard, centers, frame_, grid_, totals, gate});
  }
}

CenterBuffer::CenterBuffer(const Labeller& labeller, std::span<const double> values)
    : labeller_(labeller),
      num_mapped_(kernels::padded_count(labeller.num_centers()) *
                  kernels::mapped_stride(labeller.data().num_columns())),
      num_values_(std::ssize(values)),
      storage_(labeller.data().backend(),
               num_mapped_ / 2 + num_values_ + kernels::ceil_div(labeller.num_centers(), 8)) {
  write(values);
}

CenterBuffer::CenterBuffer(const CenterBuffer& other)
    : labeller_(other.labeller_),
      num_mapped_(other.num_mapped_),
      num_values_(other.num_values_),
      storage_(labeller_.data().backend(), other.storage_.size()) {
  labeller_.data().backend().copy(storage_.data(), other.storage_.data(), storage_.bytes());
}

kernels::Centers CenterBuffer::laid_over(double* block) const {
  double* values = block + num_mapped_ / 2;
  return {values, reinterpret_cast<float*>(block), reinterpret_cast<uint8_t*>(values + num_values_),
          labeller_.num_centers(), labeller_.data().num_columns()};
}

void CenterBuffer::write(std::span<const double> values) {
  std::vector<double> block(storage_.size());
  const kernels::Centers staged = laid_over(block.data());
  const kernels::Frame frame = labeller_.host_frame();
  const std::vector<bool> repeats = find_repeats(values, staged.num_columns);
  for (int64_t center = 0; center < staged.count; ++center) {
    for (int64_t column = 0; column < staged.num_columns; ++column) {
      staged.set(center, column, values[center * staged.num_columns + column], repeats[center],
                 frame);
    }
  }
  std::fill(staged.mapped + staged.count * kernels::mapped_stride(staged.num_columns),
            staged.mapped + num_mapped_, std::numeric_limits<float>::infinity());
  storage_.write(block);
}

std::vector<double> CenterBuffer::read() const {
  std::vector<double> values(num_values_);
  labeller_.data().backend().download(values.data(), view().values, values.size() * sizeof(double));
  return values;
}

}  // namespace warptally::detail
