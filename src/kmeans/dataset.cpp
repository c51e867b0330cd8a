#include "kmeans/dataset.hpp"

#include <algorithm>

#include "backend/tuning.hpp"

namespace warptally::detail {

Dataset::Dataset(Backend& backend, const kernels::Shard& all_rows,
                 const kernels::ScanResult& row_scan, const kernels::ScanResult& weight_scan,
                 std::optional<PackedSymbols> symbols)
    : backend_(backend),
      all_rows_(all_rows),
      row_scan_(row_scan),
      weight_scan_(weight_scan),
      has_symbols_(symbols.has_value()),
      symbols_(std::move(symbols).value_or(PackedSymbols{})) {
  const int64_t shard_rows = tuning().shard_rows;
  for (int64_t first = 0; first < num_rows(); first += shard_rows) {
    shards_.push_back(all_rows.slice(first, std::min(shard_rows, num_rows() - first)));
  }
}

exact::TermRange Dataset::weight_range() const {
  return exact::TermRange::of(is_weighted() ? weight_scan_.smallest_nonzero() : 1,
                              largest_weight());
}

kernels::RecordLayout Dataset::record_layout(int power) const {
  if (has_symbols_) power = 0;
  const auto row_range = [&](auto real) {
    using Real = decltype(real);
    return exact::TermRange::of(static_cast<Real>(row_scan_.smallest_nonzero()),
                                static_cast<Real>(row_scan_.largest()));
  };
  kernels::RecordLayout layout;
  layout.has_float32_terms = has_narrow_rows();
  exact::TermRange terms{0, 0, 0};
  if (is_weighted()) {
    terms = weight_range();
    layout.is_weighted = true;
    layout.weight_window = terms.window();
  }
  for (int factor = 0; factor < power; ++factor) {
    terms = terms * (layout.has_float32_terms ? row_range(float{}) : row_range(double{}));
  }
  layout.column_window = terms.window();
  layout.num_columns = power > 0 ? num_columns() : 0;
  return layout;
}

void Dataset::clear_labels() const {
  for (const kernels::Shard& shard : shards_) {
    backend_.fill(shard.labels, kMinusOne, shard.x.num_rows * sizeof(int32_t));
  }
}

HostRows Dataset::gather(std::span<const int64_t> rows, bool with_labels) const {
  const Buffer<int32_t> labels(backend_, with_labels ? std::ssize(rows) : 0);
  return {num_columns(), gather_here<double>(rows, labels.data()).read(), labels.read()};
}

HostRows Dataset::sample(int64_t count) const {
  count = std::min(count, num_rows());
  std::vector<int64_t> rows(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = start_of_run(i, num_rows(), count) +
              static_cast<int64_t>(kernels::scramble(i) % (num_rows() / count));
  }
  return gather(rows);
}

ClusterHeads TotalsBuffer::read_heads() const {
  constexpr int64_t kLimbBytes = sizeof(int64_t);
  const kernels::RecordLayout head = totals_.layout.head();
  const Buffer<int64_t> packed(backend_, num_clusters_ * head.num_limbs());
  backend_.run(kernels::PackElements{
      {reinterpret_cast<const std::byte*>(limbs_.data() + totals_.offset(0)), ElementType::int64},
      {2,
       {{head.num_limbs(), {kLimbBytes}},
        {num_clusters_, {totals_.layout.num_limbs() * kLimbBytes}}}},
      0,
      packed.size(),
      packed.data()});
  return {head, packed.read()};
}

}  // namespace warptally::detail
