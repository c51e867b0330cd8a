// Popcounts for bits and codes. A vector's lanes are rows, so any number of centres fills it.

using Words = hn::CappedTag<uint32_t, kSymbolPanelRows / 4>;
constexpr int kWordLanes = HWY_MAX_LANES_D(Words);
constexpr int kWordVectors = 4;

// The distances from `point` to the 4 vectors of rows that start at `rows`, in a panel.
template <bool kHasOnePlane>
HWY_INLINE void measure_symbols(const uint32_t* rows, const uint32_t* point, int64_t num_words,
                                int num_planes, hn::Vec<Words> (&distances)[kWordVectors]) {
  const Words words;
  const hn::Repartition<uint8_t, Words> bytes;
  if (kHasOnePlane) num_planes = 1;
  // Bytes are the quickest to count on every target, and each holds the counts of 31 groups.
  const int64_t words_per_run = 31 * num_planes;
  for (auto& distance : distances) distance = hn::Zero(words);
  for (int64_t word = 0; word < num_words;) {
    hn::Vec<decltype(bytes)> counts[kWordVectors];
    for (auto& count : counts) count = hn::Zero(bytes);
    for (const int64_t end = std::min(word + words_per_run, num_words); word < end;) {
      hn::Vec<Words> differing[kWordVectors];
      for (auto& bits : differing) bits = hn::Zero(words);
      for (int plane = 0; plane < num_planes; ++plane, ++word) {
        const auto own = hn::Set(words, point[word]);
        UNROLL
        for (int v = 0; v < kWordVectors; ++v) {
          const auto theirs = hn::Load(words, rows + word * kSymbolPanelRows + v * kWordLanes);
          differing[v] = hn::Or(differing[v], hn::Xor(theirs, own));
        }
      }
      UNROLL
      for (int v = 0; v < kWordVectors; ++v)
        counts[v] = hn::Add(counts[v], hn::PopulationCount(hn::BitCast(bytes, differing[v])));
    }
    UNROLL
    for (int v = 0; v < kWordVectors; ++v)
      distances[v] = hn::Add(distances[v], hn::SumsOf4(counts[v]));
  }
}

template <bool kHasOnePlane>
HWY_INLINE void search_panel(const uint32_t* panel, const kernels::Centers centers,
                             std::span<const int32_t> candidates, NearestInPanel& nearest) {
  const Words words;
  for (int first = 0; first < kSymbolPanelRows; first += kWordVectors * kWordLanes) {
    hn::Vec<Words> least[kWordVectors];
    hn::Vec<Words> best[kWordVectors];
    for (int v = 0; v < kWordVectors; ++v) least[v] = best[v] = hn::Set(words, UINT32_MAX);
    for (const int32_t center : candidates) {
      hn::Vec<Words> distances[kWordVectors];
      measure_symbols<kHasOnePlane>(panel + first, centers.words(center), centers.num_columns,
                                    centers.coding.num_planes, distances);
      UNROLL
      for (int v = 0; v < kWordVectors; ++v) {
        best[v] = hn::IfThenElse(hn::Lt(distances[v], least[v]), hn::Set(words, center), best[v]);
        least[v] = hn::Min(least[v], distances[v]);
      }
    }
    for (int v = 0; v < kWordVectors; ++v) {
      hn::Store(best[v], words, nearest.centers.words + first + v * kWordLanes);
      hn::Store(least[v], words, nearest.distances.words + first + v * kWordLanes);
    }
  }
}

HWY_FLATTEN void find_nearest_in_panel(const PanelWords* panel, const kernels::Centers& centers,
                                       std::span<const int32_t> candidates,
                                       NearestInPanel& nearest) {
  if (centers.coding.num_planes == 1)
    return search_panel<true>(panel->words, centers, candidates, nearest);
  search_panel<false>(panel->words, centers, candidates, nearest);
}

HWY_FLATTEN uint32_t measure_one_row(const uint32_t* row, const kernels::Centers& centers,
                                     int32_t center) {
  // A constant lets the compiler use vectors.
  return centers.coding.num_planes == 1
             ? kernels::Coding{1, 2}.distance(row, centers.words(center), centers.num_columns)
             : centers.coding.distance(row, centers.words(center), centers.num_columns);
}

HWY_FLATTEN uint64_t find_nearer_rows(const PanelWords* panel, const uint32_t* point,
                                      int64_t num_words, int num_planes, const PanelWords& bounds,
                                      PanelWords& found) {
  const Words words;
  uint64_t nearer = 0;
  for (int first = 0; first < kSymbolPanelRows; first += kWordVectors * kWordLanes) {
    hn::Vec<Words> distances[kWordVectors];
    if (num_planes == 1) {
      measure_symbols<true>(panel->words + first, point, num_words, 1, distances);
    } else {
      measure_symbols<false>(panel->words + first, point, num_words, num_planes, distances);
    }
    UNROLL
    for (int v = 0; v < kWordVectors; ++v) {
      const int row = first + v * kWordLanes;
      hn::Store(distances[v], words, found.words + row);
      nearer |= hn::BitsFromMask(words, hn::Lt(distances[v], hn::Load(words, bounds.words + row)))
                << row;
    }
  }
  return nearer;
}

HWY_FLATTEN void count_symbols(const kernels::SymbolStep& step, int64_t row, int32_t cluster,
                               int32_t direction) {
  const hn::CappedTag<int64_t, 8> counts;
  const kernels::SymbolTotals symbols(step.totals, step.centers);
  const kernels::Coding coding = step.centers.coding;
  const int64_t cell_stride = symbols.cell(1, 0) - symbols.cell(0, 0);
  const uint32_t* words = step.shard.words(row);
  const uint32_t* const end = words + step.centers.num_columns;
  int64_t* cell = step.totals.limbs.data + symbols.cell(0, cluster);
  for (; words < end; words += coding.num_planes, cell += cell_stride) {
    int64_t* totals = cell;
    for (int code = 1; code < coding.num_codes; ++code) {
      const auto positions =
          hn::Set(counts, coding.num_planes == 1 ? *words : coding.positions_of(code, words));
      UNROLL
      for (int i = 0; i < kernels::kGroupSymbols; i += static_cast<int>(hn::Lanes(counts))) {
        const auto has_code =
            hn::TestBit(positions, hn::Shl(hn::Set(counts, 1), hn::Iota(counts, i)));
        const auto before = hn::LoadU(counts, totals + i);
        hn::StoreU(hn::MaskedAddOr(before, has_code, before, hn::Set(counts, direction)), counts,
                   totals + i);
      }
      totals += kernels::kGroupSymbols;
    }
  }
}
