#include "ops/kmeans_rows.hpp"

#include <algorithm>
#include <cmath>

namespace warptally::detail {
namespace {

using kernels::Matrix;

// A vector is one column.
Matrix matrix_of(const ArrayView& array) {
  return {static_cast<const std::byte*>(array.data),
          array.shape[0],
          array.row_size(),
          array.byte_strides[0],
          array.shape.size() == 2 ? array.byte_strides[1] : 0,
          array.type,
          array.byte_swapped};
}

Buffer<double> copy_rows(Backend& backend, const Matrix& rows, ElementType type) {
  Buffer<double> values(backend, rows.num_rows * rows.num_columns);
  backend.run(kernels::GatherRows<double>{
      {rows, {}}, nullptr, rows.num_rows, values.data(), nullptr, type == ElementType::float32});
  return values;
}

// Makes each row stand for its unit, in `type`, for as long as the result lasts.
Buffer<double> normalise(const Checks& checks, std::string_view argument, Backend& backend,
                         Matrix& rows, ElementType type) {
  Buffer<double> lengths(backend, rows.num_rows);
  const auto first_bad = Buffer<kernels::FirstPosition>::filled(backend, 1, 0);
  backend.run(kernels::MeasureLengths{rows, lengths.data(), first_bad.data()});
  if (const kernels::FirstPosition bad = first_bad.read()[0]; bad.found()) {
    double length = 0;
    backend.download(&length, lengths.data() + bad.position(), sizeof(length));
    checks.refuse(
        argument,
        "have rows whose squared length is above zero and finite in float64, for the cosine metric",
        to_text(length) + " in row " + std::to_string(bad.position()));
  }
  rows.lengths = lengths.data();
  rows.has_narrow_units = type == ElementType::float32;
  return lengths;
}

// What the scan of some rows says of their units.
kernels::ScanResult scan_of_units(const kernels::ScanResult& scan, const Matrix& units) {
  const double longest = scan.largest() * std::sqrt(static_cast<double>(units.num_columns));
  // A squared length that underflows can be rounded down by a third.
  return kernels::ScanResult::of(std::max(scan.smallest_nonzero() / longest / 2, 0x1p-1074), 1.5);
}

// Checks the centres' values, and rounds them to their type.
Buffer<double> read_numbers(const Checks& checks, Call& call, Metric metric,
                            const GivenCenters& centers) {
  Backend& backend = call.backend();
  Matrix matrix = matrix_of(call.bring(*centers.array, backend));
  const double largest = checks.values(centers.argument, backend, matrix).largest();
  Buffer<double> values = copy_rows(backend, matrix, centers.type);
  if (std::isinf(kernels::rounded_to(centers.type == ElementType::float32, largest))) {
    const std::vector<double> rounded = values.read();
    const auto bad = std::ranges::find_if(rounded, [](double value) { return std::isinf(value); });
    checks.refuse(centers.argument, "be within the range of the float32 centres",
                  element_and_place(backend, matrix, bad - rounded.begin()));
  }
  if (metric != Metric::cosine) return values;
  matrix = Matrix::dense(values.data(), ElementType::float64, matrix.num_rows, matrix.num_columns);
  const Buffer<double> lengths = normalise(checks, centers.argument, backend, matrix, centers.type);
  return centers.are_start ? copy_rows(backend, matrix, centers.type) : std::move(values);
}

bool is_unsigned(ElementType type) {
  return kernels::with_element_type(type, []<class T>(T) { return std::is_unsigned_v<T>; });
}

// Refuses elements outside 0 to `most`. If that leaves only codes, returns those in use.
SymbolCodec::Codes check_elements(const Checks& checks, std::string_view argument, Backend& backend,
                                  const Matrix& matrix, uint64_t most) {
  const int64_t num_codes = most < kernels::Coding::kMostCodes ? kernels::Coding::kMostCodes : 0;
  const auto found = Buffer<int64_t>::filled(backend, num_codes + 1, 0);
  backend.run(
      kernels::CountCodes{matrix,
                          most,
                          reinterpret_cast<kernels::FirstPosition*>(found.data() + num_codes),
                          {found.data(), num_codes}});
  const std::vector<int64_t> counts = found.read();
  if (const auto bad = std::bit_cast<kernels::FirstPosition>(counts.back()); bad.found()) {
    checks.refuse(argument, "be from 0 to " + std::to_string(most),
                  element_and_place(backend, matrix, bad.position()));
  }
  SymbolCodec::Codes used;
  for (int code = 0; code < num_codes; ++code) used[code] = counts[code] != 0;
  return used;
}

int width_of(ElementType type) { return kernels::NumberSet::of(type).bits.significant; }

// Turns `x` into words, and returns the centres as words.
Buffer<double> pack_symbols(const Checks& checks, Call& call, Metric metric,
                            const GivenCenters& centers, Matrix& x, PackedSymbols& packed) {
  const bool is_categorical = metric == Metric::categorical;
  const int center_width = is_categorical ? std::min(width_of(centers.type), 8) : width_of(x.type);
  SymbolCodec::Codes used = 0b11;
  if (is_categorical) used = check_elements(checks, "x", call.backend(), x, UINT8_MAX);
  Matrix given = Matrix::dense(nullptr, x.type, 0, x.num_columns);
  if (centers.array != nullptr) given = matrix_of(call.bring(*centers.array, call.host()));
  if (kernels::is_float(given.type))
    checks.refuse_type(centers.argument, "be integers, like x", given.type);
  if (is_categorical || given.type != x.type) {
    used |= check_elements(checks, centers.argument, call.host(), given,
                           UINT64_MAX >> (64 - center_width));
  }
  packed.codec = is_categorical || x.type == ElementType::boolean
                     ? SymbolCodec::for_codes(x.num_columns, used)
                     : SymbolCodec::for_bits(x.num_columns, center_width);

  Buffer<uint32_t> storage;
  const Matrix words = packed.codec.pack(call.host(), given, storage);
  x = packed.codec.pack(call.backend(), x, packed.storage);
  return Buffer<double>::copy_of(call.backend(),
                                 copy_rows(call.host(), words, ElementType::float64).read());
}

}  // namespace

void check_row_type(const Checks& checks, Metric metric, const ArrayView& x) {
  if (takes_numbers(metric)) return;
  const bool is_bool = x.type == ElementType::boolean;
  if (metric == Metric::hamming && !is_bool && !is_unsigned(x.type))
    checks.refuse_type("x", "be unsigned integers or bools for the hamming metric", x.type);
  if (metric == Metric::categorical && (is_bool || kernels::is_float(x.type)))
    checks.refuse_type("x", "be integers for the categorical metric", x.type);
  const int64_t symbols_per_element =
      metric == Metric::hamming && !is_bool ? 8 * kernels::element_bytes(x.type) : 1;
  if (x.row_size() > (int64_t{1} << 30) / symbols_per_element)
    checks.refuse_shape("x", "have at most 2^30 bits or codes in a row", x);
}

LoadedRows load_rows(const Checks& checks, Call& call, Metric metric, const ArrayView& x,
                     const std::optional<ArrayView>& weights, const GivenCenters& centers,
                     void* labels) {
  Backend& backend = call.backend();
  kernels::Shard rows{matrix_of(call.bring(x, backend)), {}, static_cast<int32_t*>(labels)};
  kernels::ScanResult row_scan{};
  std::optional<PackedSymbols> symbols;
  Buffer<double> center_values;
  Buffer<double> lengths;
  if (!takes_numbers(metric)) {
    center_values = pack_symbols(checks, call, metric, centers, rows.x, symbols.emplace());
  } else {
    row_scan = checks.values("x", backend, rows.x);
    if (metric == Metric::cosine) {
      lengths = normalise(checks, "x", backend, rows.x, centers.type);
      row_scan = scan_of_units(row_scan, rows.x);
    }
    if (centers.array != nullptr) center_values = read_numbers(checks, call, metric, centers);
  }
  kernels::ScanResult weight_scan{};
  if (weights) {
    rows.weights = matrix_of(call.bring(*weights, backend));
    weight_scan = checks.values("weights", backend, rows.weights, true);
    if (weight_scan.largest() == 0) checks.refuse("weights", "have a positive value", "only zeros");
  }
  return {{backend, rows, row_scan, weight_scan, std::move(symbols)},
          std::move(center_values),
          std::move(lengths)};
}

}  // namespace warptally::detail
