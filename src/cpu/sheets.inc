// The inner loops of sums and keyed totals. They are plain loops over the code that the GPU runs
// too, shaped so that the compiler turns each into vector instructions.

// Calls store(i, element). Dense elements get a loop of their own, with a constant stride.
template <class T, class Store>
HWY_INLINE void for_each_element(const kernels::Operand& operand, int64_t offset, int64_t stride,
                                 int count, Store store) {
  const std::byte* first = operand.data + offset;
  if (stride == sizeof(T) && !operand.byte_swapped) {
    for (int64_t i = 0; i < count; ++i)
      store(i, kernels::load_element<T>(first + i * sizeof(T), false));
  } else {
    const bool byte_swapped = operand.byte_swapped;
    for (int64_t i = 0; i < count; ++i)
      store(i, kernels::load_element<T>(first + i * stride, byte_swapped));
  }
}

HWY_NOINLINE HWY_FLATTEN void load_doubles(const kernels::Operand& operand, int64_t offset,
                                           int64_t stride, int count, kernels::Portion portion,
                                           double* HWY_RESTRICT doubles) {
  kernels::with_element_type(operand.type, [&]<class T>(T) HWY_ATTR {
    for_each_element<T>(operand, offset, stride, count, [=](int64_t i, T element) HWY_ATTR {
      doubles[i] = kernels::to_real<double>(element, portion);
    });
  });
}

HWY_FLATTEN void multiply(const kernels::Addends& addends, int part,
                          const double* HWY_RESTRICT weights, int count,
                          double* HWY_RESTRICT values) {
  const auto multiply_all = [&](int num_parts, int which) HWY_ATTR {
    for (int i = 0; i < count; ++i)
      values[i] = kernels::part_of_product(values[i], weights[i], num_parts, which);
  };
  if (addends.num_parts == 1) return multiply_all(1, 0);
  return part == 0 ? multiply_all(2, 0) : multiply_all(2, 1);
}

int whole_vectors(int num_lanes) { return (num_lanes + 7) & ~7; }

template <int kRows>
HWY_INLINE bool add_rows(const LaneSums& HWY_RESTRICT sums, const double* HWY_RESTRICT rows,
                         int num_lanes, LaneSums& HWY_RESTRICT next) {
  int64_t any_lost = 0;
  for (int lane = 0; lane < whole_vectors(num_lanes); ++lane) {
    kernels::Expansion sum{sums.high[lane], sums.low[lane]};
    int64_t has_lost = sums.has_lost[lane];
    UNROLL
    for (int row = 0; row < kRows; ++row)
      has_lost |= sum.add(rows[row * kSheetLanes + lane]) ? 0 : 1;
    next.high[lane] = sum.high;
    next.low[lane] = sum.low;
    next.has_lost[lane] = has_lost;
    any_lost |= has_lost;
  }
  return any_lost == 0;
}

HWY_FLATTEN bool add_row(const LaneSums& sums, const double* row, int num_lanes, LaneSums& next) {
  return add_rows<1>(sums, row, num_lanes, next);
}

HWY_FLATTEN bool add_sheet(const LaneSums& sums, const double* HWY_RESTRICT sheet, int num_lanes,
                           bool are_short, LaneSums& next) {
  if (are_short) {
    alignas(64) double row[kSheetLanes];
    int64_t any_rounded = 0;
    for (int lane = 0; lane < whole_vectors(num_lanes); ++lane) {
      const auto value_at = [&](int i) HWY_ATTR { return sheet[i * kSheetLanes + lane]; };
      double sum = 0;
      any_rounded |= kernels::sum_in_one_double<kSheetRows>(value_at, sum) ? 0 : 1;
      row[lane] = sum;
    }
    if (any_rounded == 0) return add_rows<1>(sums, row, num_lanes, next);
  }
  return add_rows<kSheetRows>(sums, sheet, num_lanes, next);
}

HWY_FLATTEN bool load_keys(const kernels::Keys& keys, int64_t first_row, int count,
                           uint32_t* HWY_RESTRICT groups) {
  const uint32_t num_groups = keys.num_groups;
  uint32_t largest = 0;
  kernels::with_element_type(keys.operand.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (!kernels::kIsFloat<T>) {
      // A negative key is still out of range in 32 bits, and vectors hold twice as many of those.
      using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
      for_each_element<T>(keys.operand, first_row * keys.stride, keys.stride, count,
                          [&](int64_t i, T element) HWY_ATTR {
                            const auto group = static_cast<uint32_t>(std::min<Key>(
                                static_cast<Key>(kernels::to_key(element)), num_groups));
                            groups[i] = group;
                            largest = std::max(largest, group);
                          });
    }
  });
  return largest < num_groups;
}

HWY_FLATTEN uint64_t cut_for_cells(const double* HWY_RESTRICT values, int count,
                                   kernels::Reach reach, CellPieces& HWY_RESTRICT pieces) {
  uint64_t limbs_met = 0;
  for (int i = 0; i < count; ++i) {
    const exact::Unpacked<double> number(values[i]);
    const bool is_taken = reach.takes(number.exponent);
    const uint64_t offset = is_taken ? static_cast<uint32_t>(number.exponent - reach.origin) : 0;
    // This is offset / 28 for any offset that a window has, and needs no wide multiplication.
    const uint64_t limb = (offset * 2341) >> 16;
    const uint64_t shift = offset - limb * exact::kDigitBits;
    const int64_t significand = is_taken ? number.significand() : 0;
    pieces.low[i] = static_cast<uint64_t>(significand) << shift;
    pieces.high[i] = significand >> 1 >> (63 - shift);
    const uint64_t place = is_taken || number.magnitude == 0 ? limb : kOutlier;
    pieces.limb[i] = static_cast<uint32_t>(place);
    limbs_met |= static_cast<uint64_t>(number.magnitude != 0) << place;
  }
  return limbs_met;
}
