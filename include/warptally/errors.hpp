// Failures are standard exceptions: std::invalid_argument for a type, value or shape,
// std::bad_alloc for memory, std::overflow_error for an integer result that does not fit,
// std::domain_error for weights that sum to zero, and std::runtime_error for the device.
#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <warptally/export.hpp>

namespace warptally {

// An array has an element type that the call does not take.
class WARPTALLY_API WrongType : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// A std::bad_alloc that says where memory ran out, and how much was asked for.
class WARPTALLY_API OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // a string that can be copied without throwing
};

}  // namespace warptally
