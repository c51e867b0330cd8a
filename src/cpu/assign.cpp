#include "cpu/assign.hpp"

#include "cpu/thread_sink.hpp"
#include "cpu/vector_kernels.hpp"

namespace warptally::cpu {
namespace {

// A tile's mapped points stay in the first-level cache.
int64_t rows_per_tile(int64_t num_columns) {
  return kPanelRows * std::min<int64_t>(96 / num_columns, 32);
}

int64_t nanoseconds_per_row(const kernels::AssignStep& step) {
  return step.has_grid() ? 10 : 1 + step.centers.count * (step.centers.num_columns + 2) / 64;
}

// Takes copies, so that the compiler can keep their fields in registers.
__attribute__((flatten, noinline)) void relabel(const kernels::Shard shard,
                                                const kernels::ClusterTotals totals,
                                                int64_t first_row, std::span<const int32_t> rows,
                                                const int32_t* labels, ThreadSink& sink) {
  for (const int32_t row : rows) {
    const int32_t old_label = std::exchange(shard.labels[first_row + row], labels[row]);
    if (totals.limbs.size != 0 && old_label != labels[row]) {
      totals.move_row(sink, shard, first_row + row, old_label, labels[row]);
    }
  }
}

}  // namespace

void assign(const kernels::AssignStep& step, Workers& workers) {
  if (step.gate.is_closed()) return;
  const VectorKernels& vectors = vector_kernels();
  const int64_t num_rows = step.shard.x.num_rows;
  const int64_t num_columns = step.centers.num_columns;
  const int64_t tile_rows = rows_per_tile(num_columns);
  const auto settle = kernels::with_columns(num_columns, []<int kColumns>() {
    return &kernels::AssignStep::settle<kColumns, kernels::SoloTeam>;
  });

  const auto work = [&](Share& tiles) {
    Tile tile(tile_rows, num_columns);
    ThreadSink sink(step.totals.limbs);
    tiles.for_each([&](int64_t index) {
      const int64_t first_row = index * tile_rows;
      const auto length = static_cast<int>(std::min(tile_rows, num_rows - first_row));
      const std::span<const int32_t> changed(tile.selected.data(),
                                             vectors.filter_tile(step, first_row, length, tile));
      for (const int32_t row : changed) {
        if (tile.labels[row] == kernels::kInDoubt) {
          tile.labels[row] = (step.*settle)({}, first_row + row);
          tiles.poll();
        }
      }
      relabel(step.shard, step.totals, first_row, changed, tile.labels.data(), sink);
    });
    sink.flush();
  };
  workers.share(kernels::ceil_div(num_rows, tile_rows), tile_rows * nanoseconds_per_row(step),
                work);
}

}  // namespace warptally::cpu
