// The rows of one problem, as shards on one back end.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kmeans/symbol_codec.hpp"

namespace warptally::detail {

// i * size / count, which could overflow if written so. Requires i <= count < 2^31.
constexpr int64_t start_of_run(int64_t i, int64_t size, int64_t count) {
  return i * (size / count) + i * (size % count) / count;
}

// Rows copied to the host.
struct HostRows {
  int64_t num_columns = 0;
  std::vector<double> values;
  std::vector<int32_t> labels;  // if asked for

  [[nodiscard]] int64_t size() const { return std::ssize(values) / num_columns; }
  [[nodiscard]] kernels::StoredPoint operator[](int64_t row) const {
    return {values.data() + row * num_columns, num_columns};
  }
};

// For rows of bits or codes, which a Dataset has as words.
struct PackedSymbols {
  SymbolCodec codec;
  Buffer<uint32_t> storage;  // empty if the caller's rows are already words
};

// Every pass over the rows goes shard by shard, and gives something that merges in any order:
// integer totals, maxima, or a few candidate rows. So where the shards are cut changes no result.
class Dataset {
 public:
  // The scans must have found nothing bad. `row_scan` matters only for numbers, and `weight_scan`
  // only if there are weights.
  Dataset(Backend& backend, const kernels::Shard& all_rows, const kernels::ScanResult& row_scan,
          const kernels::ScanResult& weight_scan, std::optional<PackedSymbols> symbols);

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] std::span<const kernels::Shard> shards() const { return shards_; }
  [[nodiscard]] int64_t num_rows() const { return all_rows_.x.num_rows; }
  [[nodiscard]] int64_t num_columns() const { return all_rows_.x.num_columns; }
  [[nodiscard]] bool is_weighted() const { return all_rows_.is_weighted(); }
  [[nodiscard]] bool has_narrow_rows() const { return all_rows_.x.has_narrow_values(); }
  [[nodiscard]] bool has_unit_rows() const { return all_rows_.x.lengths != nullptr; }
  [[nodiscard]] double largest_weight() const { return is_weighted() ? weight_scan_.largest() : 1; }

  [[nodiscard]] exact::TermRange weight_range() const;
  [[nodiscard]] kernels::Coding coding() const {
    return has_symbols_ ? codec().coding() : kernels::Coding{};
  }
  [[nodiscard]] const SymbolCodec& codec() const { return symbols_.codec; }

  // Records that are just wide enough for these rows, with columns of weight * x^power. A power of
  // zero gives no columns, and nor do bits or codes.
  [[nodiscard]] kernels::RecordLayout record_layout(int power) const;

  void clear_labels() const;

  [[nodiscard]] HostRows gather(std::span<const int64_t> rows, bool with_labels = false) const;
  // The same into the back end's memory. Real must hold the values.
  template <class Real>
  [[nodiscard]] Buffer<Real> gather_here(std::span<const int64_t> rows,
                                         int32_t* labels = nullptr) const {
    const auto wanted = Buffer<int64_t>::copy_of(backend_, rows);
    Buffer<Real> values(backend_, wanted.size() * num_columns());
    for (const kernels::Shard& shard : shards_)
      backend_.run(
          kernels::GatherRows<Real>{shard, wanted.data(), wanted.size(), values.data(), labels});
    return values;
  }
  // Up to `count` rows from all over, at places that no regular pattern lines up with.
  [[nodiscard]] HostRows sample(int64_t count) const;

 private:
  Backend& backend_;
  kernels::Shard all_rows_;
  std::vector<kernels::Shard> shards_;
  kernels::ScanResult row_scan_;
  kernels::ScanResult weight_scan_;
  bool has_symbols_;
  PackedSymbols symbols_;
};

// Each cluster's count and weight, on the host.
struct ClusterHeads {
  kernels::RecordLayout layout;
  std::vector<int64_t> limbs;

  [[nodiscard]] int32_t size() const {
    return static_cast<int32_t>(std::ssize(limbs) / layout.num_limbs());
  }
  [[nodiscard]] int64_t count(int32_t cluster) const { return limbs[cluster * layout.num_limbs()]; }
  [[nodiscard]] exact::Total weight(int32_t cluster) const {
    return layout.weight(&limbs[cluster * layout.num_limbs()]);
  }
};

// The storage behind a kernels::ClusterTotals. It starts at zero.
class TotalsBuffer {
 public:
  TotalsBuffer(Backend& backend, const kernels::RecordLayout& layout, int64_t num_clusters,
               int64_t symbol_limbs = 0)
      : backend_(backend),
        num_clusters_(num_clusters),
        totals_{layout, {}},
        limbs_(Buffer<int64_t>::filled(backend, totals_.offset(num_clusters) + symbol_limbs, 0)) {
    totals_.limbs = {limbs_.data(), limbs_.size()};
  }

  [[nodiscard]] const kernels::ClusterTotals& view() const { return totals_; }
  [[nodiscard]] ClusterHeads read_heads() const;
  // Clears the record of the rows that have moved.
  void forget_moves() const {
    backend_.fill(limbs_.data(), 0, totals_.offset(0) * sizeof(int64_t));
  }

 private:
  Backend& backend_;
  int64_t num_clusters_;
  kernels::ClusterTotals totals_;
  Buffer<int64_t> limbs_;
};

}  // namespace warptally::detail
