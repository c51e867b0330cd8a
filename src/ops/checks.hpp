// Refusing bad arguments, in words that name the function, the argument and the value.
#pragma once

#include <string>
#include <string_view>

#include "ops/call.hpp"

namespace warptally::detail {

// The shortest text that reads back as the same number.
std::string to_text(double value);

std::string name_of(ElementType type);
// As Python shows it.
std::string tuple_text(std::span<const int64_t> numbers);
inline std::string shape_text(const ArrayView& array) { return tuple_text(array.shape); }
// An element in the back end's memory, with every digit.
std::string element_text(Backend& backend, const kernels::Operand& operand, int64_t offset);

// The same with its row and column, from row * num_columns + column. Rows count from `first_row`.
std::string element_and_place(Backend& backend, const kernels::Matrix& matrix, int64_t position,
                              int64_t first_row = 0);

class Checks {
 public:
  explicit Checks(std::string_view function) : function_(function) {}

  [[nodiscard]] std::string_view function() const { return function_; }

  // "<function>: <argument> must <rule>, got <value>"
  [[nodiscard]] std::string message(std::string_view argument, const std::string& rule,
                                    const std::string& value) const;
  [[noreturn]] void refuse_type(std::string_view argument, const std::string& rule,
                                ElementType type) const;
  [[noreturn]] void refuse(std::string_view argument, const std::string& rule,
                           const std::string& value) const;
  [[noreturn]] void refuse_shape(std::string_view argument, const std::string& rule,
                                 const ArrayView& array) const;

  void at_least(std::string_view argument, int64_t value, int64_t least) const;

  // An axis of `array`, which may be counted from the end, as counted from 0.
  [[nodiscard]] int axis(int axis, std::string_view argument, const ArrayView& array) const;

  // Refuses a product that overflows.
  [[nodiscard]] int64_t product(std::string_view argument, int64_t a, int64_t b) const;

  template <class Options>
  [[nodiscard]] RunOptions run_options(const Options& options) const {
    at_least("threads", options.threads, 0);
    return {options.device,          options.threads,   options.stream,
            options.check_interrupt, options.allocator, options.comm};
  }

  // Any array that its device can read.
  void array(std::string_view argument, const ArrayView& array) const;

  // Totals of these inputs, of which any may be null, can be rounded to `type`.
  void result_type(ElementType type, std::initializer_list<const ArrayView*> inputs) const;

  void output(std::string_view argument, const OutputView& output, ElementType type,
              int64_t size) const;

  // Passes over the values, and names the first that is not finite, that float64 cannot hold, or
  // that is negative when it may not be.
  kernels::ScanResult values(std::string_view argument, Backend& backend,
                             const kernels::Matrix& matrix, int64_t first_row = 0,
                             bool refuses_negatives = false) const;

 private:
  std::string_view function_;
};

}  // namespace warptally::detail
