// The extension converts and forwards. Python's signatures and docstrings are in the package.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <warptally/warptally.hpp>

namespace warptally::python {

namespace nb = nanobind;

// A view, and whatever keeps its memory alive.
struct Array {
  ArrayView view;
  nb::object owner;
  nb::ndarray<nb::ro> tensor;

  // For the fresh contiguous vectors that the package allocates for results.
  [[nodiscard]] OutputView output() const;
};

void bind_arrays(nb::module_& module);
void bind_kmeans(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace warptally::python
