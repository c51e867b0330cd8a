// The geometry of bits and codes: distances count the symbols that differ, and centres are modes.

#include "kmeans/geometry.hpp"

namespace warptally::detail {
namespace {

class Symbolic final : public Geometry {
 public:
  using Geometry::Geometry;

  [[nodiscard]] CenterBuffer make_centers(const Buffer<double>& values) const override {
    return {data(), std::nullopt, values};
  }

  [[nodiscard]] TotalsBuffer make_totals() const override {
    const kernels::ClusterTotals records{data().record_layout(0), {}};
    const kernels::SymbolTotals symbols(records,
                                        {.count = num_centers(), .coding = data().coding()});
    const int64_t num_limbs = symbols.cell(data().codec().num_groups(), 0);
    return {data(), records.layout, num_centers(), num_limbs - records.offset(num_centers())};
  }

  void assign(const kernels::Centers& centers, const kernels::Centers& previous,
              const kernels::ClusterTotals& totals, kernels::Gate gate) const override {
    Backend& backend = data().backend();
    const kernels::Limbs records{totals.limbs.data, totals.offset(num_centers())};
    const bool has_totals = totals.limbs.size != 0;
    if (has_totals && nearest_.size() == 0)
      nearest_ = Buffer<int32_t>(backend, data().longest_shard());
    data().for_each_shard([&](const kernels::Shard& shard) {
      const kernels::SymbolStep step{
          shard, centers, previous, has_totals ? nearest_.data() : shard.labels, totals, gate};
      backend.find_nearest_symbols(step);
      if (totals.limbs.size > records.size) backend.move_symbols(step);
      if (has_totals) backend.run(kernels::CommitLabels{step, records});
    });
  }

  void update(const kernels::ClusterTotals& totals, const kernels::Centers& current,
              const kernels::Centers& next, const kernels::StopTest& stop_test) const override {
    data().backend().run(kernels::UpdateModes{totals, current, next, stop_test});
  }

  [[nodiscard]] double inertia(const kernels::Centers& centers,
                               const kernels::ClusterTotals& /*totals*/,
                               const Squares& /*squares*/) const override {
    const exact::Window window = (data().weight_range() * exact::TermRange{0, 0, 2}).window();
    const auto limbs = Buffer<int64_t>::filled(data().backend(), window.num_limbs, 0);
    data().for_each_shard([&](const kernels::Shard& shard) {
      data().backend().run(
          kernels::AddDistances{{shard, centers}, window.origin, {limbs.data(), limbs.size()}});
    });
    exact::Accumulator<2> sum;
    sum.add(exact::Total{data().read_sum(limbs).data(), window});
    return exact::round_to<double>(sum.value());
  }

 private:
  // The new labels of a shard, while the old ones are still needed.
  mutable Buffer<int32_t> nearest_;
};

}  // namespace

std::unique_ptr<Geometry> Geometry::symbolic(const Dataset& data, int32_t num_centers) {
  return std::make_unique<Symbolic>(data, num_centers);
}

}  // namespace warptally::detail
