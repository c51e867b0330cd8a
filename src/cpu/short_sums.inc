// Sums elements with few bits in plain doubles or integers.

using Floats = hn::Repartition<float, Doubles>;

// Floats sum exactly in doubles if their magnitudes are close enough, which costs far less to check
// than each addition would. They are multiples of the last bit of the least one, and their sum is
// below their number times the power of two above the largest.
template <class T>
class FloatRange {
 public:
  HWY_INLINE FloatRange() : largest_(hn::Zero(Words{})), below_least_(hn::Not(largest_)) {}

  HWY_INLINE void note(hn::Vec<Floats> values) {
    const auto magnitudes = hn::BitCast(Words{}, hn::Abs(values));
    largest_ = hn::Max(largest_, magnitudes);
    if constexpr (!kIsAlwaysClose)
      below_least_ = hn::Min(below_least_, hn::Sub(magnitudes, hn::Set(Words{}, 1)));
  }

  // For sums that take values from every lane.
  HWY_INLINE void merge_lanes() { largest_ = hn::MaxOfLanes(Words{}, largest_); }

  [[nodiscard]] HWY_INLINE bool sums_exactly(size_t count) const {
    using Float32 = exact::Format<float>;
    // Without the instruction for it, Highway widens a float16 infinity to 2^16.
    constexpr int kLastFinite = Float32::kMaxExponent + exact::Format<T>::kMaxExponent;
    const Words words;
    const int widest_gap = 52 - exact::Format<T>::kFractionBits - std::bit_width(count - 1);
    const auto least = hn::ShiftRight<Float32::kFractionBits>(below_least_);
    const auto highest =
        hn::Min(hn::Add(least, hn::Set(words, widest_gap)), hn::Set(words, kLastFinite));
    return hn::AllTrue(words, hn::Le(hn::ShiftRight<Float32::kFractionBits>(largest_), highest));
  }

 private:
  using Words = hn::RebindToUnsigned<Floats>;
  // All of float16 spans 40 bits, which leaves room for a sheet.
  static constexpr bool kIsAlwaysClose = std::is_same_v<T, Float16>;

  hn::Vec<Words> largest_;
  hn::Vec<Words> below_least_;  // where a zero, less one, stays at the top
};

struct FloatSums {
  hn::Vec<Doubles> lower = hn::Zero(Doubles{});
  hn::Vec<Doubles> upper = hn::Zero(Doubles{});

  HWY_INLINE FloatSums() {}  // NOLINT(modernize-use-equals-default): it needs the target

  HWY_INLINE void add(hn::Vec<Floats> values) {
    lower = hn::Add(lower, hn::PromoteLowerTo(Doubles{}, values));
    upper = hn::Add(upper, hn::PromoteUpperTo(Doubles{}, values));
  }

  [[nodiscard]] HWY_INLINE double plus(const FloatSums& other) const {
    return hn::ReduceSum(Doubles{},
                         hn::Add(hn::Add(lower, upper), hn::Add(other.lower, other.upper)));
  }
};

HWY_FLATTEN bool sum_floats(const Runs& runs, kernels::Expansion* HWY_RESTRICT sums) {
  return kernels::with_element_type(runs.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (kernels::kIsFloat<T> && sizeof(T) <= 4) {
      FloatRange<T> range;
      for (int run = 0; run < runs.count; ++run) {
        const std::byte* values = runs.values + run * runs.strides.value;
        FloatSums turns[2];
        for_each_vector(Floats{}, runs.length, [&](size_t i, size_t length, int turn) HWY_ATTR {
          const auto addends = load_along<T>(Floats{}, values, i, length);
          range.note(addends);
          turns[turn].add(addends);
        });
        sums[run] = {turns[0].plus(turns[1]), 0};
      }
      range.merge_lanes();
      return range.sums_exactly(runs.length);
    } else {
      return false;
    }
  });
}

template <class T>
HWY_INLINE auto integer_at(const std::byte* values, size_t index) {
  return kernels::as_integer(kernels::load_element<T>(values + index * sizeof(T), false));
}

// For up to a sheet of term_at(i).
template <class TermAt>
HWY_INLINE kernels::Expansion sum_terms(int count, TermAt term_at) {
  using Term = decltype(term_at(0));
  if constexpr (sizeof(Term) == 8) {
    // Moved up to be unsigned, since AVX2 cannot shift a sign.
    constexpr uint64_t kOffset = std::is_signed_v<Term> ? uint64_t{1} << 63 : 0;
    int64_t upper = -count * static_cast<int64_t>(kOffset >> 32);
    int64_t lower = 0;
    for (int i = 0; i < count; ++i) {
      const uint64_t word = term_at(i) ^ kOffset;
      upper += static_cast<int64_t>(word >> 32);
      lower += static_cast<int64_t>(word & UINT32_MAX);
    }
    return {static_cast<double>(upper) * 0x1p32, static_cast<double>(lower)};
  } else {
    std::conditional_t<sizeof(Term) <= 2, int32_t, int64_t> sum = 0;
    for (int i = 0; i < count; ++i) sum += term_at(i);
    return {static_cast<double>(sum), 0};
  }
}

template <class T>
HWY_INLINE kernels::Expansion sum_elements(const std::byte* values, int count) {
  if constexpr (kernels::kIsLongInteger<T>) {
    // The wrapped sum and that of the upper halves give that of the lower ones. The values are
    // moved up to be unsigned, since AVX2 cannot shift a sign.
    constexpr uint64_t kOffset = std::is_signed_v<T> ? uint64_t{1} << 63 : 0;
    const hn::RebindToUnsigned<Doubles> words;
    auto wrapped = hn::Zero(words);
    auto uppers = hn::Zero(words);
    uint64_t num_moved = 0;
    for_each_vector(words, count, [&](size_t i, size_t length, int /*turn*/) HWY_ATTR {
      const auto moved =
          hn::Xor(hn::BitCast(words, load_along<double>(Doubles{}, values, i, length)),
                  hn::Set(words, kOffset));
      wrapped = hn::Add(wrapped, moved);
      uppers = hn::Add(uppers, hn::ShiftRight<32>(moved));
      num_moved += hn::Lanes(words);
    });
    const uint64_t upper = hn::ReduceSum(words, uppers);
    const uint64_t lower = hn::ReduceSum(words, wrapped) - (upper << 32);
    return {static_cast<double>(static_cast<int64_t>(upper - num_moved * (kOffset >> 32))) * 0x1p32,
            static_cast<double>(static_cast<int64_t>(lower))};
  } else {
    return sum_terms(count, [&](int i) HWY_ATTR { return integer_at<T>(values, i); });
  }
}

// In an integer of twice the width.
template <class Integer>
HWY_INLINE auto product_of(Integer x, Integer y) {
  using Unsigned = kernels::Word<2 * sizeof(Integer)>;
  using Wide =
      std::conditional_t<std::is_signed_v<Integer>, std::make_signed_t<Unsigned>, Unsigned>;
  return static_cast<Wide>(Wide{x} * Wide{y});
}

HWY_FLATTEN bool sum_integers(const Runs& runs, kernels::Expansion* HWY_RESTRICT sums) {
  return kernels::with_element_type(runs.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (!kernels::kIsFloat<T>) {
      for (int run = 0; run < runs.count; ++run) {
        const std::byte* values = runs.values + run * runs.strides.value;
        if (runs.weights == nullptr) {
          sums[run] = sum_elements<T>(values, runs.length);
        } else if constexpr (kernels::kIsLongInteger<T>) {
          return false;
        } else {
          const std::byte* weights = runs.weights + run * runs.strides.weight;
          sums[run] = sum_terms(runs.length, [&](int i) HWY_ATTR {
            return product_of(integer_at<T>(values, i), integer_at<T>(weights, i));
          });
        }
      }
    }
    return !kernels::kIsFloat<T>;
  });
}

HWY_FLATTEN bool sum_short_rows(const Rows& rows, double* HWY_RESTRICT sums) {
  const int num_lanes = rows.num_lanes;
  return kernels::with_element_type(rows.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (sizeof(T) == 8) {
      return false;
    } else if constexpr (kernels::kIsFloat<T>) {
      for (int lane = 0; lane < num_lanes; lane += hn::Lanes(Floats{})) {
        FloatRange<T> range;
        FloatSums lanes;
        for (const std::byte* row : rows.starts) {
          const auto addends =
              load_along<T>(Floats{}, row, lane, num_lanes - lane, rows.bytes_ahead);
          range.note(addends);
          lanes.add(addends);
        }
        if (!range.sums_exactly(rows.starts.size())) return false;
        hn::StoreU(lanes.lower, Doubles{}, sums + lane);
        hn::StoreU(lanes.upper, Doubles{}, sums + lane + hn::Lanes(Doubles{}));
      }
      return true;
    } else {
      using Sum = std::conditional_t<sizeof(T) <= 2, int32_t, double>;
      Sum lanes[kMostLanes];
      std::fill_n(lanes, num_lanes, 0);
      for (const std::byte* row : rows.starts) {
        for (int i = 0; i < num_lanes; ++i) lanes[i] += integer_at<T>(row, i);
      }
      std::copy_n(lanes, num_lanes, sums);
      return true;
    }
  });
}
