// Sums with a column in each lane, and their rounding.

// As kernels::two_sum(), with the sum left in `sum`. Returns the error.
HWY_INLINE hn::Vec<Doubles> add_with_error(hn::Vec<Doubles>& sum, hn::Vec<Doubles> addend) {
  const auto before = sum;
  sum = hn::Add(before, addend);
  const auto from_addend = hn::Sub(sum, before);
  return hn::Add(hn::Sub(before, hn::Sub(sum, from_addend)), hn::Sub(addend, from_addend));
}

HWY_FLATTEN void add_rows(std::span<const std::byte* const> rows, int num_lanes, bool are_short,
                          LaneSums& sums) {
  const Doubles doubles;
  for (int lane = 0; lane < num_lanes; lane += hn::Lanes(doubles)) {
    const auto load = [&](const std::byte* row) HWY_ATTR {
      return load_dense<double>(doubles, row, lane, num_lanes - lane);
    };
    auto high = hn::Load(doubles, sums.high + lane);
    auto low = hn::Load(doubles, sums.low + lane);
    auto lost = hn::Load(doubles, sums.lost + lane);
    for (const std::byte* row : rows) {
      const auto error = add_with_error(high, load(row));
      if (are_short && hn::AllTrue(doubles, hn::Eq(error, hn::Zero(doubles)))) continue;
      lost = hn::Or(lost, add_with_error(low, error));
    }
    hn::Store(high, doubles, sums.high + lane);
    hn::Store(low, doubles, sums.low + lane);
    hn::Store(lost, doubles, sums.lost + lane);
  }
}

HWY_FLATTEN void load_totals(const kernels::KeyedStep& step, int64_t first_group, int count,
                             LaneSums& HWY_RESTRICT lanes) {
  if (step.counts_rows()) {
    std::copy_n(step.limbs + first_group, count, lanes.high);
    std::fill_n(lanes.low, count, 0);
    std::fill_n(lanes.lost, count, 0);
    return;
  }
  const double* doubles = step.doubles_of(first_group);
  const kernels::Outliers outliers = step.outliers;
  for (int64_t i = 0; i < count; ++i) {
    lanes.high[i] = doubles[2 * i];
    lanes.low[i] = doubles[2 * i + 1];
    lanes.lost[i] = outliers.has_any(first_group + i) ? 1 : 0;
  }
}

HWY_FLATTEN bool store_lanes(const kernels::Results& results, int64_t first,
                             LaneTotals& HWY_RESTRICT totals, double num_values, int count) {
  using kernels::Estimate;
  const LaneSums& sums = totals.sums;
  const LaneSums& weights = totals.weights;
  alignas(64) double values[kMostLanes];
  alignas(64) double doubts[kMostLanes];
  const auto round_all = [&](auto nearest_at) HWY_ATTR {
    for (int i = 0; i < count; ++i) {
      const kernels::Nearest nearest = nearest_at(i);
      values[i] = sums.lost[i] == 0 ? nearest.value : kernels::kInfinity;
      doubts[i] = nearest.doubt;
    }
  };
  if (results.are_means) {
    int64_t num_long = 0;
    for (int i = 0; i < count; ++i)
      num_long += fabs(sums.low[i]) + fabs(weights.low[i]) != 0 ? 1 : 0;
    if (num_long == 0) {
      round_all([&](int i) HWY_ATTR {
        return kernels::Nearest::to_quotient(sums.high[i], weights.high[i] + num_values);
      });
    } else {
      round_all([&](int i) HWY_ATTR {
        return Estimate{sums.high[i], sums.low[i]}.over(
            {weights.high[i] + num_values, weights.low[i]});
      });
    }
    for (int i = 0; i < count; ++i)
      values[i] = weights.lost[i] == 0 ? values[i] : kernels::kInfinity;
  } else {
    round_all([&](int i) HWY_ATTR { return Estimate{sums.high[i], sums.low[i]}.nearest(); });
  }
  return kernels::with_element_type(results.type, [&]<class T>(T) HWY_ATTR {
    T* HWY_RESTRICT places = static_cast<T*>(results.data) + first;
    int64_t num_undecided = 0;
    for (int i = 0; i < count; ++i)
      num_undecided += kernels::Nearest{values[i], doubts[i]}.narrow(places[i]) ? 0 : 1;
    for (int i = 0; num_undecided > 0 && i < count; ++i) {
      T unused;
      totals.is_undecided[i] = !kernels::Nearest{values[i], doubts[i]}.narrow(unused);
    }
    return num_undecided == 0;
  });
}

HWY_FLATTEN void store_sums(const kernels::Results& results, int64_t first,
                            const double* HWY_RESTRICT sums, int count) {
  kernels::with_element_type(results.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (kernels::kIsFloat<T>) {
      T* HWY_RESTRICT places = static_cast<T*>(results.data) + first;
      for (int i = 0; i < count; ++i) places[i] = kernels::narrowed<T>(sums[i]);
    }
  });
}

HWY_FLATTEN bool store_means(const kernels::Results& results, int64_t first,
                             const double* HWY_RESTRICT sums, double num_values, int count) {
  return kernels::with_element_type(results.type, [&]<class T>(T) HWY_ATTR {
    int64_t num_undecided = 0;
    if constexpr (kernels::kIsFloat<T>) {
      T* HWY_RESTRICT places = static_cast<T*>(results.data) + first;
      for (int i = 0; i < count; ++i)
        num_undecided +=
            kernels::Nearest::to_quotient(sums[i], num_values).narrow(places[i]) ? 0 : 1;
    }
    return num_undecided == 0;
  });
}
