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
  [[nodiscard]] bool has_narrow_rows() const { return kernels::is_narrow(all_rows_.x.type); }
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

 private:
  Backend& backend_;
  kernels::Shard all_rows_;
  std::vector<kernels::Shard> shards_;
  kernels::ScanResult row_scan_;
  kernels::ScanResult weight_scan_;
  bool has_symbols_;
  PackedSymbols symbols_;
};

// The storage behind a kernels::ClusterTotals. It starts at zero.
class TotalsBuffer {
 public:
  TotalsBuffer(Backend& backend, const kernels::RecordLayout& layout, int64_t num_clusters,
               int64_t symbol_limbs = 0)
      : totals_{layout, {}},
        record_limbs_(totals_.offset(num_clusters)),
        limbs_(Buffer<int64_t>::filled(backend, record_limbs_ + symbol_limbs, 0)) {
    totals_.limbs = {limbs_.data(), limbs_.size()};
  }

  [[nodiscard]] const kernels::ClusterTotals& view() const { return totals_; }
  [[nodiscard]] std::vector<int64_t> read_records() const { return limbs_.read(record_limbs_); }
  // Clears the record of the rows that have moved.
  void forget_moves(Backend& backend) const {
    backend.fill(limbs_.data(), 0, totals_.offset(0) * sizeof(int64_t));
  }

 private:
  kernels::ClusterTotals totals_;
  int64_t record_limbs_;
  Buffer<int64_t> limbs_;
};

}  // namespace warptally::detail
