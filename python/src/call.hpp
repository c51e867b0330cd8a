// Turns one call's Python arguments into the core's, or says what is wrong with them.
// A small total takes less time than this would in Python.
#pragma once

#include <initializer_list>
#include <span>

#include "bindings.hpp"
#include "ops/checks.hpp"

namespace warptally::python {

// A new array in the caller's library, and the core's view of it.
struct Result {
  nb::object array;
  Array view;
};

class Call {
 public:
  // `first` decides the library of the results. `ranks` is None or a `_ranks.Ranks`.
  Call(std::string function, nb::handle first, nb::handle ranks);

  [[nodiscard]] const std::string& function() const { return function_; }
  [[nodiscard]] nb::handle library() const { return library_; }
  [[nodiscard]] nb::handle ranks() const { return ranks_; }

  [[nodiscard]] std::string message(std::string_view argument, const std::string& rule,
                                    const std::string& value) const {
    return detail::Checks(function_).message(argument, rule, value);
  }
  [[noreturn]] void refuse(nb::handle kind, std::string_view argument, const std::string& rule,
                           const std::string& value) const;

  // From `least` to below 2^bits.
  [[nodiscard]] nb::int_ integer(std::string_view argument, nb::handle value, int64_t least,
                                 int bits) const;
  [[nodiscard]] double number(std::string_view argument, nb::handle value) const;
  // Which of the names it is.
  [[nodiscard]] size_t choice(std::string_view argument, nb::handle value,
                              std::span<const std::string_view> names) const;
  // One axis of `argument` or a tuple of them, each counted from 0.
  [[nodiscard]] std::vector<int> axes(nb::handle axis, const std::string& argument, int rank) const;
  // From a NumPy, PyTorch or JAX type.
  [[nodiscard]] ElementType element_type(nb::handle dtype) const;
  // The result's type. The core refuses one that cannot hold a total.
  [[nodiscard]] ElementType dtype(nb::handle dtype, ElementType otherwise) const {
    return dtype.is_none() ? otherwise : element_type(dtype);
  }
  [[nodiscard]] double empty_mean(nb::handle empty, ElementType type) const;

  // The options refer to the call, which must outlive them.
  [[nodiscard]] RunOptions run_options(nb::handle device, nb::handle threads) const;
  // The same for a pass that reads `array` where it lies.
  [[nodiscard]] RunOptions beside(const Array& array, RunOptions run) const;

  // A view of `value`. Only a container that is not an array is copied.
  [[nodiscard]] Array array(std::string_view argument, nb::handle value) const;
  [[nodiscard]] std::optional<Array> optional_array(std::string_view argument,
                                                    nb::handle value) const {
    return value.is_none() ? std::nullopt : std::optional(array(argument, value));
  }
  // With the rows of every rank.
  [[nodiscard]] std::vector<int64_t> whole_shape(const Array& array) const;

  [[nodiscard]] Result result(std::span<const int64_t> shape, ElementType type) const;
  // What to return for an array from result().
  [[nodiscard]] nb::object finished(nb::handle array) const {
    return call_python(library_.attr("finished"), array);
  }

 private:
  [[nodiscard]] std::optional<Array> exported(std::string_view argument, nb::handle value) const;
  [[nodiscard]] std::shared_ptr<void> lend(size_t bytes) const;

  std::string function_;
  nb::object ranks_;
  nb::object library_;  // a `_libraries.Library`
};

}  // namespace warptally::python
