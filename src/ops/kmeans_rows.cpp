#include "ops/kmeans_rows.hpp"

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

// Checks the centres' values, and rounds them to `type`.
std::vector<double> read_numbers(const Checks& checks, Call& call, std::string_view argument,
                                 const ArrayView& centers, ElementType type) {
  const Matrix matrix = matrix_of(call.bring(centers, call.host()));
  checks.values(argument, call.host(), matrix);
  std::vector<double> values;
  values.reserve(matrix.num_rows * matrix.num_columns);
  for (int64_t row = 0; row < matrix.num_rows; ++row) {
    for (int64_t column = 0; column < matrix.num_columns; ++column) {
      const double value = matrix.at(row, column);
      values.push_back(type == ElementType::float32 ? static_cast<float>(value) : value);
      if (std::isinf(values.back())) {
        checks.refuse(argument, "be within the range of the float32 centres",
                      to_text(value) + " in row " + std::to_string(row));
      }
    }
  }
  return values;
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
std::vector<double> pack_symbols(const Checks& checks, Call& call, Metric metric,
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
  std::vector<double> values;
  values.reserve(words.num_rows * words.num_columns);
  for (int64_t row = 0; row < words.num_rows; ++row) {
    for (int64_t word = 0; word < words.num_columns; ++word)
      values.push_back(words.load<uint32_t>(row, word));
  }
  return values;
}

}  // namespace

void check_row_type(const Checks& checks, Metric metric, const ArrayView& x) {
  if (metric == Metric::euclidean) return;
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
  std::vector<double> center_values;
  if (metric != Metric::euclidean) {
    center_values = pack_symbols(checks, call, metric, centers, rows.x, symbols.emplace());
  } else {
    row_scan = checks.values("x", backend, rows.x);
    if (centers.array != nullptr)
      center_values = read_numbers(checks, call, centers.argument, *centers.array, centers.type);
  }
  kernels::ScanResult weight_scan{};
  if (weights) {
    rows.weights = matrix_of(call.bring(*weights, backend));
    weight_scan = checks.values("weights", backend, rows.weights, true);
    if (weight_scan.largest() == 0) checks.refuse("weights", "have a positive value", "only zeros");
  }
  return {{backend, rows, row_scan, weight_scan, std::move(symbols)}, std::move(center_values)};
}

}  // namespace warptally::detail
