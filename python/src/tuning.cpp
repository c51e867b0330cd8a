// Lets tests and benchmarks force each strategy. It is no part of the public interface.

#include "backend/tuning.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "cpu/vector_kernels.hpp"

namespace warptally::python {

void bind_tuning(nb::module_& module) {
  using detail::GridTuning;
  using detail::Tuning;
  nb::class_<GridTuning>(module, "GridTuning")
      .def_rw("cells_per_center", &GridTuning::cells_per_center)
      .def_rw("min_rows_per_cell", &GridTuning::min_rows_per_cell);

  nb::class_<detail::ReductionTuning>(module, "ReductionTuning")
      .def_rw("stretches", &detail::ReductionTuning::stretches)
      .def_rw("column_stretches", &detail::ReductionTuning::column_stretches);

  nb::class_<Tuning>(module, "Tuning")
      .def_rw("gpu_reduction", &Tuning::gpu_reduction)
      .def_rw("cpu_grid", &Tuning::cpu_grid)
      .def_rw("gpu_grid", &Tuning::gpu_grid)
      .def_rw("cpu_staged_limbs", &Tuning::cpu_staged_limbs)
      .def_rw("gpu_staged_limbs", &Tuning::gpu_staged_limbs)
      .def_rw("gpu_slab_limbs", &Tuning::gpu_slab_limbs)
      .def_rw("symbols_are_portable", &Tuning::symbols_are_portable)
      .def_rw("min_sketched_rows", &Tuning::min_sketched_rows)
      .def_rw("cpu_sketched_size", &Tuning::cpu_sketched_size)
      .def_rw("gpu_sketched_size", &Tuning::gpu_sketched_size)
      .def_rw("min_pruned_size", &Tuning::min_pruned_size)
      .def_rw("min_pruned_rows_per_center", &Tuning::min_pruned_rows_per_center)
      .def_rw("sketches_are_whole", &Tuning::sketches_are_whole)
      .def_rw("min_wgmma_centers", &Tuning::min_wgmma_centers)
      .def_rw("most_unsorted_values", &Tuning::most_unsorted_values)
      .def_rw("most_counted_rows", &Tuning::most_counted_rows)
      .def_rw("shard_rows", &Tuning::shard_rows)
      .def_rw("piece_rows", &Tuning::piece_rows)
      .def_rw("spare_far_rows", &Tuning::spare_far_rows)

      .def_rw("cells_per_bin", &Tuning::cells_per_bin)
      .def_rw("bins_use_cells", &Tuning::bins_use_cells)
      .def_rw("min_lent_bytes", &Tuning::min_lent_bytes)
      .def_rw("totals_strategy", &Tuning::totals_strategy)
      .def_rw("vector_target", &Tuning::vector_target)
      .def("forbid_direct_labels", &Tuning::forbid_direct_labels)
      .def("force_grid", &Tuning::force_grid)
      .def("reset", [](Tuning& tuning) { tuning = {}; });

  module.def("tuning", detail::tuning, nb::rv_policy::reference);
  module.def("vector_targets", [] {
    std::vector<std::string> names;
    for (const auto& kernels : cpu::supported_vector_kernels()) names.emplace_back(kernels.target);
    return names;
  });
}

}  // namespace warptally::python
