// Greedy k-means++ on one leaf of the sample. Nothing is fused, and sums run in one fixed order, so
// that the vector width cannot change a bit.

constexpr int kGroupRows = 8;
using Doubles = hn::CappedTag<double, kGroupRows>;
constexpr int kDoubleLanes = HWY_MAX_LANES_D(Doubles);

// Calls use(row, distances) for rows `lane`, `lane + 8`, ... of the leaf, a vector at a time.
template <class Use>
HWY_INLINE void measure_leaf(const Leaf& leaf, const double* point, int lane, Use use) {
  constexpr int kGroups = kLeafRows / kGroupRows;
  const Doubles doubles;
  hn::Vec<Doubles> sums[kGroups];
  for (auto& sum : sums) sum = hn::Zero(doubles);
  for (int64_t column = 0; column < leaf.num_columns; ++column) {
    const auto center = hn::Set(doubles, point[column]);
    const double* values = leaf.points + column * kLeafRows + lane;
    UNROLL
    for (int64_t group = 0; group < kGroups; ++group) {
      const auto gap = hn::Sub(hn::LoadU(doubles, values + group * kGroupRows), center);
      sums[group] = hn::Add(sums[group], hn::Mul(gap, gap));
    }
  }
  UNROLL
  for (int group = 0; group < kGroups; ++group) use(group * kGroupRows + lane, sums[group]);
}

// The sum over the leaf of weight * amount(row, distances).
template <class Amount>
HWY_INLINE double weighted_sum(const Leaf& leaf, const double* point, Amount amount) {
  const Doubles doubles;
  double sums[kGroupRows];
  for (int lane = 0; lane < kGroupRows; lane += kDoubleLanes) {
    auto sum = hn::Zero(doubles);
    measure_leaf(leaf, point, lane, [&](int row, hn::Vec<Doubles> distance) HWY_ATTR {
      sum = hn::Add(sum, hn::Mul(amount(row, distance), hn::LoadU(doubles, leaf.weights + row)));
    });
    hn::StoreU(sum, doubles, sums + lane);
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

double gain_from(const Leaf& leaf, const double* point) {
  const Doubles doubles;
  return weighted_sum(leaf, point, [&](int row, hn::Vec<Doubles> distance) HWY_ATTR {
    return hn::Max(hn::Sub(hn::LoadU(doubles, leaf.distances + row), distance), hn::Zero(doubles));
  });
}

LeafSummary add_center(const Leaf& leaf, const double* point) {
  const Doubles doubles;
  auto greatest = hn::Zero(doubles);
  const double mass = weighted_sum(leaf, point, [&](int row, hn::Vec<Doubles> distance) HWY_ATTR {
    const auto least = hn::Min(hn::LoadU(doubles, leaf.distances + row), distance);
    hn::StoreU(least, doubles, leaf.distances + row);
    greatest = hn::Max(greatest, least);
    return least;
  });
  return {mass, hn::ReduceMax(doubles, greatest)};
}

uint32_t boxes_reached(const Boxes& boxes, const double* point) {
  const Doubles doubles;
  uint64_t reached = 0;
  for (int box = 0; box < kBoxesPerBlock; box += kDoubleLanes) {
    auto distance = hn::Zero(doubles);
    for (int64_t column = 0; column < boxes.num_columns; ++column) {
      const int64_t place = column * kBoxesPerBlock + box;
      const auto center = hn::Set(doubles, point[column]);
      const auto gap = hn::Sub(center, hn::Clamp(center, hn::LoadU(doubles, boxes.lows + place),
                                                 hn::LoadU(doubles, boxes.highs + place)));
      distance = hn::Add(distance, hn::Mul(gap, gap));
    }
    const auto is_reached = hn::Lt(distance, hn::LoadU(doubles, boxes.reaches + box));
    reached |= hn::BitsFromMask(doubles, is_reached) << box;
  }
  return static_cast<uint32_t>(reached);
}
