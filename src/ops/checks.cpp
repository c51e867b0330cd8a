#include "ops/checks.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace warptally::detail {

std::string name_of(ElementType type) {
  constexpr std::array kNames{"bool",     "int8",    "int16",  "int32",  "int64",
                              "uint8",    "uint16",  "uint32", "uint64", "float16",
                              "bfloat16", "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

std::string to_text(double value) {
  if (std::isnan(value)) return "nan";  // whatever its sign bit
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string tuple_text(std::span<const int64_t> numbers) {
  std::string items;
  for (const int64_t number : numbers)
    items += (items.empty() ? "" : ", ") + std::to_string(number);
  return "(" + items + (numbers.size() == 1 ? ",)" : ")");
}

std::string element_text(Backend& backend, const kernels::Operand& operand, int64_t offset) {
  std::array<std::byte, 8> bytes{};
  backend.download(bytes.data(), operand.data + offset, kernels::element_bytes(operand.type));
  return kernels::with_element_type(operand.type, [&]<class T>(T) {
    const T value = kernels::load_element<T>(bytes.data(), operand.byte_swapped);
    if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return to_text(static_cast<double>(value));
    }
  });
}

std::string element_and_place(Backend& backend, const kernels::Matrix& matrix, int64_t position,
                              int64_t first_row) {
  const int64_t row = position / matrix.num_columns;
  const int64_t column = position % matrix.num_columns;
  std::string text =
      element_text(backend, {matrix.address(row, column), matrix.type, matrix.byte_swapped}, 0) +
      " in row " + std::to_string(first_row + row);
  if (matrix.num_columns > 1) text += ", column " + std::to_string(column);
  return text;
}

std::string Checks::message(std::string_view argument, const std::string& rule,
                            const std::string& value) const {
  return std::string(function_) + ": " + std::string(argument) + " must " + rule + ", got " + value;
}

void Checks::refuse(std::string_view argument, const std::string& rule,
                    const std::string& value) const {
  throw std::invalid_argument(message(argument, rule, value));
}

void Checks::refuse_type(std::string_view argument, const std::string& rule,
                         ElementType type) const {
  throw WrongType(message(argument, rule, name_of(type)));
}

void Checks::refuse_shape(std::string_view argument, const std::string& rule,
                          const ArrayView& array) const {
  refuse(argument, rule, "shape " + shape_text(array));
}

void Checks::at_least(std::string_view argument, int64_t value, int64_t least) const {
  if (value < least)
    refuse(argument, "be at least " + std::to_string(least), std::to_string(value));
}

int Checks::axis(int axis, std::string_view argument, const ArrayView& array) const {
  const auto rank = static_cast<int>(array.shape.size());
  if (axis < -rank || axis >= rank) {
    refuse("axis",
           "be one of the " + std::to_string(rank) + " that " + std::string(argument) + " has",
           std::to_string(axis));
  }
  return axis < 0 ? axis + rank : axis;
}

int64_t Checks::product(std::string_view argument, int64_t a, int64_t b) const {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > INT64_MAX / 16) {
    refuse(argument, "have fewer than 2^59 elements",
           std::to_string(a) + " times " + std::to_string(b));
  }
  return result;
}

void Checks::array(std::string_view argument, const ArrayView& array) const {
  if (array.byte_strides.size() != array.shape.size()) {
    refuse(argument, "have one stride for each axis", std::to_string(array.byte_strides.size()));
  }
  int64_t size = 1;
  auto offsets = reinterpret_cast<intptr_t>(array.data);
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] < 0) refuse_shape(argument, "have no negative length", array);
    size = product(argument, size, array.shape[axis]);
    offsets |= array.byte_strides[axis];
  }
  if (array.data == nullptr && size > 0) refuse(argument, "have data", "a null pointer");
  if (array.device.is_cuda() &&
      (array.byte_swapped || offsets % kernels::element_bytes(array.type) != 0)) {
    refuse(argument, "be aligned and in the native byte order on a GPU", "an array that is not");
  }
}

void Checks::result_type(ElementType type, std::initializer_list<const ArrayView*> inputs) const {
  if (type == ElementType::boolean) refuse_type("dtype", "be an integer or float type", type);
  for (const ArrayView* input : inputs) {
    if (input != nullptr && kernels::is_float(input->type) && !kernels::is_float(type)) {
      refuse_type("dtype", "be a float type for " + name_of(input->type) + " input", type);
    }
  }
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
                                   const kernels::Matrix& matrix, int64_t first_row,
                                   bool refuses_negatives) const {
  const auto found = Buffer<kernels::ScanResult>::filled(backend, 1, 0);
  // As one long column, a dense matrix is read in order, and its positions are the same.
  const kernels::Matrix scanned =
      matrix.is_dense() ? kernels::Matrix::dense(matrix.data, matrix.type,
                                                 matrix.num_rows * matrix.num_columns, 1)
                        : matrix;
  backend.run(kernels::Scan{scanned, refuses_negatives, found.data()});
  const kernels::ScanResult scan = found.read()[0];
  if (!scan.found_bad()) return scan;

  const std::string text = element_and_place(backend, matrix, scan.first_bad(), first_row);
  if (!kernels::is_float(matrix.type) && !(refuses_negatives && text.starts_with('-'))) {
    refuse(argument, "have only integers that float64 can hold", text);
  }
  refuse(argument, refuses_negatives ? "be finite and not negative" : "be finite", text);
}

}  // namespace warptally::detail
