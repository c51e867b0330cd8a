// Cuts addends into the pieces that a keyed total adds to its cells.

constexpr uint64_t kLowMask = (uint64_t{1} << Cell::kLowBits) - 1;

HWY_FLATTEN uint64_t cut_for_cells(const double* HWY_RESTRICT values, int count,
                                   kernels::Reach reach, CellPieces& HWY_RESTRICT cut) {
  auto* HWY_RESTRICT halves = reinterpret_cast<int64_t*>(cut.pieces);
  uint64_t limbs_met = 0;
  for (int64_t i = 0; i < count; ++i) {
    const exact::Unpacked<double> number(values[i]);
    const bool is_taken = reach.takes(number.exponent);
    const uint64_t offset = is_taken ? static_cast<uint32_t>(number.exponent - reach.origin) : 0;
    // This is offset / 28 for any offset that a window has, and needs no wide multiplication.
    const uint64_t limb = (offset * 2341) >> 16;
    const uint64_t shift = offset - limb * exact::kDigitBits;
    const uint64_t magnitude = is_taken ? number.magnitude : 0;
    const auto low = static_cast<int64_t>(magnitude << shift & kLowMask);
    const auto high = static_cast<int64_t>(magnitude >> (Cell::kLowBits - shift));
    const int64_t sign = number.negative ? -1 : 0;
    halves[2 * i] = (low ^ sign) - sign;
    halves[2 * i + 1] = (high ^ sign) - sign;
    const uint64_t place = is_taken || number.magnitude == 0 ? limb : kOutlier;
    cut.limb[i] = static_cast<uint32_t>(place);
    limbs_met |= static_cast<uint64_t>(number.magnitude != 0) << place;
  }
  return limbs_met;
}

// Adding a bias of 1.5 * 2^52 units rounds a value to whole units, and leaves their number in the
// sum's last bits.
HWY_FLATTEN bool cut_for_one_cell(const std::byte* values, int count, int origin, Cell* pieces) {
  if (std::abs(origin) > 900) return false;
  const Doubles doubles;
  const hn::RebindToSigned<Doubles> integers;
  const double unit = kernels::power_of_two(origin);
  const double high_unit = unit * static_cast<double>(kLowMask + 1);
  const auto beyond = hn::Set(doubles, high_unit * static_cast<double>(kLowMask + 1));
  const auto take_units = [&](hn::Vec<Doubles>& rests, double size) HWY_ATTR {
    const auto bias = hn::Set(doubles, 0x1.8p52 * size);
    const auto biased = hn::Add(rests, bias);
    rests = hn::Sub(rests, hn::Sub(biased, bias));
    return hn::Sub(hn::BitCast(integers, biased), hn::BitCast(integers, bias));
  };
  auto all_fit = hn::FirstN(doubles, hn::Lanes(doubles));
  for_each_vector(doubles, count, [&](size_t i, size_t length, int /*turn*/) HWY_ATTR {
    auto rests = load_dense<double>(doubles, values, i, length);
    all_fit = hn::And(all_fit, hn::Lt(hn::Abs(rests), beyond));
    const auto high = take_units(rests, high_unit);
    const auto low = take_units(rests, unit);
    all_fit = hn::And(all_fit, hn::Eq(rests, hn::Zero(doubles)));
    hn::StoreInterleaved2(low, high, integers, reinterpret_cast<int64_t*>(pieces + i));
  });
  return hn::AllTrue(doubles, all_fit);
}

HWY_FLATTEN void cut_integers(const kernels::Operand& operand, int64_t offset, int64_t stride,
                              int count, Cell* pieces) {
  auto* HWY_RESTRICT halves = reinterpret_cast<int64_t*>(pieces);
  kernels::with_element_type(operand.type, [&]<class T>(T) HWY_ATTR {
    if constexpr (!kernels::kIsFloat<T>) {
      for_each_element<T>(operand, offset, stride, count, [=](int64_t i, T element) HWY_ATTR {
        const auto integer = kernels::as_integer(element);
        if constexpr (kernels::kIsLongInteger<T>) {
          halves[2 * i] = static_cast<int64_t>(integer & kLowMask);
          halves[2 * i + 1] = static_cast<int64_t>(integer >> Cell::kLowBits);
        } else {
          halves[2 * i] = integer;  // NOLINT(bugprone-signed-char-misuse)
          halves[2 * i + 1] = 0;
        }
      });
    }
  });
}
