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

[[noreturn]] void refuse_code(const Checks& checks, std::string_view argument, Backend& backend,
                              const Matrix& matrix, int64_t position, uint64_t most) {
  checks.refuse(argument, "be from 0 to " + std::to_string(most),
                element_and_place(backend, matrix, position));
}

// The centres' elements, which may have any integer type so long as the rows could hold them.
std::vector<uint64_t> read_integers(const Checks& checks, std::string_view argument, Backend& host,
                                    const Matrix& matrix, uint64_t most) {
  if (kernels::is_float(matrix.type))
    checks.refuse_type(argument, "be integers, like x", matrix.type);
  std::vector<uint64_t> elements;
  elements.reserve(matrix.num_rows * matrix.num_columns);
  kernels::with_element_type(matrix.type, [&]<class T>(T) {
    for (int64_t row = 0; row < matrix.num_rows; ++row) {
      for (int64_t column = 0; column < matrix.num_columns; ++column) {
        const T element = matrix.load<T>(row, column);
        if (static_cast<double>(element) < 0 || kernels::to_key(element) > most)
          refuse_code(checks, argument, host, matrix, std::ssize(elements), most);
        elements.push_back(kernels::to_key(element));
      }
    }
  });
  return elements;
}

SymbolCodec::Codes find_codes(const Checks& checks, Backend& backend, const Matrix& x) {
  constexpr int kNumCodes = kernels::Coding::kMostCodes;
  const auto found = Buffer<int64_t>::filled(backend, kNumCodes + 1, 0);
  backend.run(
      kernels::CountCodes{x,
                          reinterpret_cast<kernels::FirstPosition*>(found.data() + kNumCodes),
                          {found.data(), kNumCodes}});
  const std::vector<int64_t> counts = found.read();
  if (const auto bad = std::bit_cast<kernels::FirstPosition>(counts.back()); bad.found())
    refuse_code(checks, "x", backend, x, bad.position(), kNumCodes - 1);
  SymbolCodec::Codes used;
  for (int code = 0; code < kNumCodes; ++code) used[code] = counts[code] != 0;
  return used;
}

// Turns `x` into words, and returns the centres as words.
std::vector<double> pack_symbols(const Checks& checks, Call& call, Metric metric,
                                 const GivenCenters& centers, Matrix& x, PackedSymbols& packed) {
  const int width = kernels::NumberSet::of(x.type).bits.significant;
  const bool has_codes = metric == Metric::categorical || x.type == ElementType::boolean;
  SymbolCodec::Codes used =
      metric == Metric::categorical ? find_codes(checks, call.backend(), x) : 0b11;
  const uint64_t most = UINT64_MAX >> (64 - (has_codes ? std::min(width, 8) : width));
  Matrix given = Matrix::dense(nullptr, ElementType::uint64, 0, x.num_columns);
  if (centers.array != nullptr) given = matrix_of(call.bring(*centers.array, call.host()));
  std::vector<uint64_t> elements;
  if (has_codes || given.type != x.type) {
    elements = read_integers(checks, centers.argument, call.host(), given, most);
    given = Matrix::dense(elements.data(), ElementType::uint64, given.num_rows, given.num_columns);
  }
  for (size_t i = 0; has_codes && i < elements.size(); ++i) used[elements[i]] = true;
  packed.codec = has_codes ? SymbolCodec::for_codes(x.num_columns, used)
                           : SymbolCodec::for_bits(x.num_columns, width);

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
