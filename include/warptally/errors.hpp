// Failures are standard exceptions: std::invalid_argument for a value or shape, std::bad_alloc for
// memory, and std::runtime_error for the device.
#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <warptally/export.hpp>

namespace warptally {

// A std::bad_alloc that says where memory ran out, and how much was asked for.
class WARPTALLY_API OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // a string that can be copied without throwing
};

}  // namespace warptally
