// Sums a few rows of narrow floats in plain doubles. That is exact if the magnitudes in each column
// are close enough, which costs far less to check than each addition would.

using RowFloats = hn::CappedTag<float, 8>;
using RowWords = hn::RebindToUnsigned<RowFloats>;
using RowDoubles = hn::Repartition<double, RowFloats>;

template <class T>
HWY_INLINE hn::Vec<RowFloats> load_floats(const std::byte* place, size_t count) {
  using Lane = std::conditional_t<std::is_same_v<T, Float16>, hwy::float16_t,
                                  std::conditional_t<sizeof(T) == 2, hwy::bfloat16_t, float>>;
  const hn::Rebind<kernels::Word<sizeof(T)>, RowFloats> words;
  const auto* first = reinterpret_cast<const hn::TFromD<decltype(words)>*>(place);
  const auto lanes = hn::BitCast(
      hn::Rebind<Lane, RowFloats>{},
      count >= hn::Lanes(words) ? hn::LoadU(words, first) : hn::LoadN(words, first, count));
  if constexpr (sizeof(T) == 2) {
    return hn::PromoteTo(RowFloats{}, lanes);
  } else {
    return lanes;
  }
}

// A column's values are multiples of the last bit of the least one, and their sum is below the
// number of rows times the power of two above the largest.
template <class T>
HWY_INLINE bool sum_rows_of(std::span<const std::byte* const> rows, size_t num_columns,
                            double* HWY_RESTRICT sums) {
  using Float32 = exact::Format<float>;
  // Without the instruction for it, Highway widens a float16 infinity to 2^16.
  constexpr int kLastFinite = Float32::kMaxExponent + exact::Format<T>::kMaxExponent;
  const RowWords words;
  const RowDoubles doubles;
  const auto exponent = [](auto bits)
                            HWY_ATTR { return hn::ShiftRight<Float32::kFractionBits>(bits); };
  const int widest_gap =
      52 - exact::Format<T>::kFractionBits - static_cast<int>(std::bit_width(rows.size() - 1));
  for (size_t column = 0; column < num_columns; column += hn::Lanes(words)) {
    auto lower = hn::Zero(doubles);
    auto upper = hn::Zero(doubles);
    auto largest = hn::Zero(words);
    auto below_least = hn::Not(largest);  // where a zero, less one, stays
    for (const std::byte* row : rows) {
      const auto values = load_floats<T>(row + column * sizeof(T), num_columns - column);
      const auto magnitudes = hn::BitCast(words, hn::Abs(values));
      largest = hn::Max(largest, magnitudes);
      below_least = hn::Min(below_least, hn::Sub(magnitudes, hn::Set(words, 1)));
      lower = hn::Add(lower, hn::PromoteLowerTo(doubles, values));
      upper = hn::Add(upper, hn::PromoteUpperTo(doubles, values));
    }
    const auto highest = hn::Min(hn::Add(exponent(below_least), hn::Set(words, widest_gap)),
                                 hn::Set(words, kLastFinite));
    if (!hn::AllTrue(words, hn::Le(exponent(largest), highest))) return false;
    hn::StoreU(lower, doubles, sums + column);
    hn::StoreU(upper, doubles, sums + column + hn::Lanes(doubles));
  }
  return true;
}

HWY_FLATTEN bool sum_float_rows(ElementType type, std::span<const std::byte* const> rows,
                                int num_columns, double* sums) {
  if (type == ElementType::float16) return sum_rows_of<Float16>(rows, num_columns, sums);
  if (type == ElementType::bfloat16) return sum_rows_of<BFloat16>(rows, num_columns, sums);
  return sum_rows_of<float>(rows, num_columns, sums);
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
