// The float32 filter on a tile of rows, with one row in each lane.

using kernels::AssignStep;

using Floats = hn::CappedTag<float, kPanelRows / 2>;
using Keys = hn::RebindToSigned<Floats>;
constexpr int kLanes = HWY_MAX_LANES_D(Floats);

template <int kColumns>
int64_t place_of(int64_t row, int64_t column) {
  return (row / kPanelRows * kColumns + column) * kPanelRows + row % kPanelRows;
}

// With every size fixed, the compiler turns this transpose into vector shuffles.
template <int kColumns, class T>
void map_dense_panels(const std::byte* HWY_RESTRICT rows, int num_panels, kernels::Frame frame,
                      float* HWY_RESTRICT points) {
  double origin[kColumns];
  std::copy_n(frame.origin, kColumns, origin);
  for (int panel = 0; panel < num_panels; ++panel) {
    for (int row = 0; row < kPanelRows; ++row) {
      UNROLL
      for (int column = 0; column < kColumns; ++column) {
        const T value =
            kernels::load_element<T>(rows + (row * kColumns + column) * sizeof(T), false);
        points[column * kPanelRows + row] = frame.map(value, origin[column]);
      }
    }
    rows += sizeof(T) * kPanelRows * kColumns;
    points += int64_t{kPanelRows} * kColumns;
  }
}

// Rows past the end of the last panel keep whatever they held; their labels are never used.
template <int kColumns>
void map_rows(const AssignStep& step, int64_t first_row, int num_rows, float* points) {
  const kernels::Matrix x = step.shard.x;
  const kernels::Frame frame = step.frame;
  kernels::with_element_type(x.type, [&]<class T>(T) HWY_ATTR {
    int done = 0;
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, uint8_t>) {
      if (x.is_dense()) {
        map_dense_panels<kColumns, T>(x.address(first_row, 0), num_rows / kPanelRows, frame,
                                      points);
        done = num_rows / kPanelRows * kPanelRows;
      }
    }
    for (; done < num_rows; done += kPanelRows) {
      const int length = std::min(num_rows - done, kPanelRows);
      for (int64_t column = 0; column < x.num_columns; ++column) {
        float* mapped = points + place_of<kColumns>(done, column);
        const double origin = frame.origin[column];
        for (int row = 0; row < length; ++row) {
          mapped[row] = frame.map(x.load<T>(first_row + done + row, column), origin);
        }
      }
    }
  });
}

// Broadcasting a place from memory takes a load port; from a register it takes a vector port.
constexpr auto kChunkPlaces = [] {
  std::array<int32_t, kernels::kCentersPerChunk> places{};
  std::iota(places.begin(), places.end(), 0);
  return places;
}();

struct PanelKeys {
  int32_t best[kPanelRows];
  int32_t second[kPanelRows];
  int32_t chunk[kPanelRows];
  float length[kPanelRows];
};

// Two vectors of rows against four centres at a time: eight independent sums.
template <int kColumns>
HWY_INLINE void find_keys(const AssignStep& step, const float* panel, int first, PanelKeys& keys) {
  constexpr int kVectors = 2;
  constexpr int kCenters = 4;
  static_assert(kernels::kCenterPadding % kCenters == 0);
  const Floats floats;
  const Keys ints;
  constexpr int64_t kStride = kernels::mapped_stride(kColumns);
  const auto load = [&](int vector, int64_t column) HWY_ATTR {
    return hn::LoadU(floats, panel + column * kPanelRows + first + int64_t{vector} * kLanes);
  };
  const auto distance_mask = hn::Set(ints, kernels::kDistanceMask);
  hn::Vec<Keys> best[kVectors];
  hn::Vec<Keys> second[kVectors];
  hn::Vec<Keys> best_chunk[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    best[v] = second[v] = hn::Set(ints, kernels::kInfiniteKey);
    best_chunk[v] = hn::Zero(ints);
  }

  for (int64_t chunk = 0; chunk < step.centers.count; chunk += kernels::kCentersPerChunk) {
    const hn::Vec<Keys> best_before[kVectors] = {best[0], best[1]};
    const auto length =
        static_cast<int>(std::min<int64_t>(step.centers.count - chunk, kernels::kCentersPerChunk));
    for (int place = 0; place < length; place += kCenters) {
      const float* centers = step.centers.mapped + (chunk + place) * kStride;
      hn::Vec<Floats> sums[kCenters][kVectors];
      const auto add_column = [&](int64_t column, bool is_first) HWY_ATTR {
        UNROLL
        for (int c = 0; c < kCenters; ++c) {
          const auto center = hn::Set(floats, centers[c * kStride + column]);
          UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const auto gap = hn::Sub(load(v, column), center);
            sums[c][v] = is_first ? hn::Mul(gap, gap) : hn::MulAdd(gap, gap, sums[c][v]);
          }
        }
      };
      add_column(0, true);
      for (int64_t column = 1; column < kColumns; ++column) add_column(column, false);

      UNROLL
      for (int c = 0; c < kCenters; c += 2) {
        UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const auto key = [&](int i) HWY_ATTR {
            return hn::OrAnd(hn::Set(ints, kChunkPlaces[place + i]), hn::BitCast(ints, sums[i][v]),
                             distance_mask);
          };
          const auto low = hn::Min(key(c), key(c + 1));
          const auto high = hn::Max(key(c), key(c + 1));
          second[v] = hn::Min(second[v], hn::Min(high, hn::Max(best[v], low)));
          best[v] = hn::Min(best[v], low);
        }
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      best_chunk[v] = hn::IfThenElse(hn::Eq(best[v], best_before[v]), best_chunk[v],
                                     hn::Set(ints, static_cast<int32_t>(chunk)));
    }
  }

  for (int v = 0; v < kVectors; ++v) {
    auto length = hn::Abs(load(v, 0));
    for (int64_t c = 1; c < kColumns; ++c) length = hn::Add(length, hn::Abs(load(v, c)));
    const int row = first + v * kLanes;
    hn::StoreU(best[v], ints, keys.best + row);
    hn::StoreU(second[v], ints, keys.second + row);
    hn::StoreU(best_chunk[v], ints, keys.chunk + row);
    hn::StoreU(length, floats, keys.length + row);
  }
}

template <int kColumns>
HWY_FLATTEN void search_all(const AssignStep& step, const float* points, int num_rows,
                            int32_t* HWY_RESTRICT labels) {
  const kernels::FilterBound bound(step.frame, step.centers.num_columns);
  for (int done = 0; done < num_rows; done += kPanelRows) {
    PanelKeys keys;
    for (int first = 0; first < kPanelRows; first += 2 * kLanes) {
      find_keys<kColumns>(step, points + place_of<kColumns>(done, 0), first, keys);
    }
    for (int row = 0; row < kPanelRows; ++row) {
      labels[done + row] =
          bound.label(keys.best[row], keys.second[row], keys.chunk[row], keys.length[row]);
    }
  }
}

// Rows that no cell lists are packed to the front of the tile, to meet all the centres together.
template <int kColumns>
HWY_FLATTEN void search_grid(const AssignStep& step, int num_rows, Tile& tile) {
  const kernels::FilterBound bound(step.frame, kColumns);
  const kernels::Grid grid = step.grid;
  int num_unlisted = 0;
  for (int row = 0; row < num_rows; ++row) {
    kernels::MappedPoint<kColumns> point{};
    for (int c = 0; c < kColumns; ++c) point.values[c] = tile.points[place_of<kColumns>(row, c)];
    tile.labels[row] = grid.search(grid.head_of(point), point, step.centers.mapped, bound);
    if (tile.labels[row] == kernels::kUnlisted) {
      for (int c = 0; c < kColumns; ++c) {
        tile.points[place_of<kColumns>(num_unlisted, c)] = point.values[c];
      }
      tile.selected[num_unlisted++] = row;
    }
  }
  search_all<kColumns>(step, tile.points.data(), num_unlisted, tile.selected_labels.data());
  for (int i = 0; i < num_unlisted; ++i) tile.labels[tile.selected[i]] = tile.selected_labels[i];
}

int select_changed(const int32_t* old_labels, int num_rows, Tile& tile) {
  const Keys ints;
  int num_selected = 0;
  int row = 0;
  for (; row + kLanes <= num_rows; row += kLanes) {
    const auto changed =
        hn::Ne(hn::LoadU(ints, old_labels + row), hn::LoadU(ints, tile.labels.data() + row));
    hn::StoreU(hn::Compress(hn::Iota(ints, row), changed), ints,
               tile.selected.data() + num_selected);
    num_selected += static_cast<int>(hn::CountTrue(ints, changed));
  }
  for (; row < num_rows; ++row) {
    if (old_labels[row] != tile.labels[row]) tile.selected[num_selected++] = row;
  }
  return num_selected;
}

int filter_tile(const AssignStep& step, int64_t first_row, int num_rows, Tile& tile) {
  kernels::with_columns(step.centers.num_columns, [&]<int kColumns>() HWY_ATTR {
    map_rows<kColumns>(step, first_row, num_rows, tile.points.data());
    if constexpr (kernels::kFitsGrid<kColumns>) {
      if (step.has_grid()) return search_grid<kColumns>(step, num_rows, tile);
    }
    search_all<kColumns>(step, tile.points.data(), num_rows, tile.labels.data());
  });
  return select_changed(step.shard.labels + first_row, num_rows, tile);
}
