#include "ops/checks.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace warptally::detail {
namespace {

std::string name_of(ElementType type) {
  constexpr std::array kNames{"bool",     "int8",    "int16",  "int32",  "int64",
                              "uint8",    "uint16",  "uint32", "uint64", "float16",
                              "bfloat16", "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

}  // namespace

std::string to_text(double value) {
  if (std::isnan(value)) return "nan";  // whatever its sign bit
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

void Checks::refuse(std::string_view argument, const std::string& rule,
                    const std::string& value) const {
  throw std::invalid_argument(std::string(function_) + ": " + std::string(argument) + " must " +
                              rule + ", got " + value);
}

void Checks::refuse_shape(std::string_view argument, const std::string& rule,
                          const ArrayView& array) const {
  std::string lengths;
  for (const int64_t length : array.shape) {
    lengths += (lengths.empty() ? "" : ", ") + std::to_string(length);
  }
  refuse(argument, rule, "shape (" + lengths + (array.shape.size() == 1 ? ",)" : ")"));
}

void Checks::at_least(std::string_view argument, int64_t value, int64_t least) const {
  if (value < least)
    refuse(argument, "be at least " + std::to_string(least), std::to_string(value));
}

Input Checks::matrix(std::string_view argument, const ArrayView& array) const {
  const size_t rank = array.shape.size();
  if (rank < 1 || rank > 2 || array.shape[0] < 0 || (rank == 2 && array.shape[1] < 1)) {
    refuse_shape(argument, "be a vector, or a matrix with at least one column", array);
  }
  if (array.shape[0] > exact::kMaxTermsPerTotal) {
    refuse_shape(argument, "have at most 2^35 rows", array);
  }
  if (array.byte_strides.size() != rank) {
    refuse(argument, "have one stride for each axis", std::to_string(array.byte_strides.size()));
  }
  const kernels::Matrix matrix{static_cast<const std::byte*>(array.data),
                               array.shape[0],
                               rank == 2 ? array.shape[1] : 1,
                               array.byte_strides[0],
                               rank == 2 ? array.byte_strides[1] : 0,
                               array.type,
                               array.byte_swapped};
  if (matrix.data == nullptr && matrix.num_rows > 0)
    refuse(argument, "have data", "a null pointer");
  const auto offsets =
      reinterpret_cast<intptr_t>(matrix.data) | matrix.row_stride | matrix.column_stride;
  if (array.device.is_cuda() &&
      (array.byte_swapped || offsets % kernels::element_bytes(array.type) != 0)) {
    refuse(argument, "be aligned and in the native byte order on a GPU", "an array that is not");
  }
  return {matrix, array.device};
}

void Checks::output(std::string_view argument, const OutputView& output, ElementType type,
                    int64_t size) const {
  if (output.type != type || output.size != size) {
    refuse(argument,
           "have room for exactly " + std::to_string(size) + " " + name_of(type) + " values",
           std::to_string(output.size) + " " + name_of(output.type));
  }
  if (output.data == nullptr && size > 0) refuse(argument, "have memory", "a null pointer");
}

kernels::ScanResult Checks::values(std::string_view argument, Backend& backend,
                                   const kernels::Matrix& matrix, bool refuses_negatives) const {
  const auto found = Buffer<kernels::ScanResult>::filled(backend, 1, 0);
  // As one long column, a dense matrix is read in order, and its positions are the same.
  const kernels::Matrix scanned =
      matrix.is_dense() ? kernels::Matrix::dense(matrix.data, matrix.type,
                                                 matrix.num_rows * matrix.num_columns, 1)
                        : matrix;
  backend.run(kernels::Scan{scanned, refuses_negatives, found.data()});
  const kernels::ScanResult scan = found.read()[0];
  if (!scan.found_bad()) return scan;

  const int64_t row = scan.first_bad() / matrix.num_columns;
  const int64_t column = scan.first_bad() % matrix.num_columns;
  std::string position = " in row " + std::to_string(row);
  if (matrix.num_columns > 1) position += ", column " + std::to_string(column);
  std::array<std::byte, 8> bytes{};
  backend.download(bytes.data(), matrix.address(row, column), kernels::element_bytes(matrix.type));
  kernels::with_element_type(matrix.type, [&]<class T>(T) {
    const T value = kernels::load_element<T>(bytes.data(), matrix.byte_swapped);
    if constexpr (std::is_integral_v<T>) {
      if (!kernels::float64_holds(value)) {
        refuse(argument, "have only integers that float64 can hold",
               std::to_string(value) + position);
      }
    }
  });
  refuse(
      argument, refuses_negatives ? "be finite and not negative" : "be finite",
      to_text(kernels::load_as_double(bytes.data(), matrix.type, matrix.byte_swapped)) + position);
}

}  // namespace warptally::detail
