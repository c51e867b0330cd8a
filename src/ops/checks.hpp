// Refusing bad arguments, in words that name the function, the argument and the value.
#pragma once

#include <string>
#include <string_view>

#include "ops/call.hpp"

namespace warptally::detail {

// The shortest text that reads back as the same number.
std::string to_text(double value);

class Checks {
 public:
  explicit Checks(std::string_view function) : function_(function) {}

  // Throws std::invalid_argument: "<function>: <argument> must <rule>, got <value>".
  [[noreturn]] void refuse(std::string_view argument, const std::string& rule,
                           const std::string& value) const;
  [[noreturn]] void refuse_shape(std::string_view argument, const std::string& rule,
                                 const ArrayView& array) const;

  void at_least(std::string_view argument, int64_t value, int64_t least) const;

  // A matrix with at least one column, or a vector, which is one column.
  [[nodiscard]] Input matrix(std::string_view argument, const ArrayView& array) const;

  void output(std::string_view argument, const OutputView& output, ElementType type,
              int64_t size) const;

  // Passes over the values, and names the first that is not finite, that float64 cannot hold, or
  // that is negative when it may not be.
  kernels::ScanResult values(std::string_view argument, Backend& backend,
                             const kernels::Matrix& matrix, bool refuses_negatives = false) const;

 private:
  std::string_view function_;
};

}  // namespace warptally::detail
