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

double gain_from(const Leaf& leaf, const double* point) {
  const Doubles doubles;
  double gains[kGroupRows];
  for (int lane = 0; lane < kGroupRows; lane += kDoubleLanes) {
    auto gain = hn::Zero(doubles);
    measure_leaf(leaf, point, lane, [&](int row, hn::Vec<Doubles> distance) HWY_ATTR {
      const auto saved =
          hn::Max(hn::Sub(hn::LoadU(doubles, leaf.distances + row), distance), hn::Zero(doubles));
      gain = hn::Add(gain, hn::Mul(saved, hn::LoadU(doubles, leaf.weights + row)));
    });
    hn::StoreU(gain, doubles, gains + lane);
  }
  return ((gains[0] + gains[4]) + (gains[2] + gains[6])) +
         ((gains[1] + gains[5]) + (gains[3] + gains[7]));
}

void add_center(const Leaf& leaf, const double* point) {
  const Doubles doubles;
  for (int lane = 0; lane < kGroupRows; lane += kDoubleLanes) {
    measure_leaf(leaf, point, lane, [&](int row, hn::Vec<Doubles> distance) HWY_ATTR {
      double* place = leaf.distances + row;
      hn::StoreU(hn::Min(hn::LoadU(doubles, place), distance), doubles, place);
    });
  }
}
