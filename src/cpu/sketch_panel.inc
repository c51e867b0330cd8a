// Scores a panel of sketched points, one in each lane, against a list of centres.

using SketchFloats = hn::CappedTag<float, kPanelRows / 2>;
using SketchInts = hn::RebindToSigned<SketchFloats>;
using SketchWords = hn::RebindToUnsigned<SketchFloats>;
constexpr int kSketchLanes = HWY_MAX_LANES_D(SketchFloats);
constexpr int kSketchVectors = 2;
constexpr int kPanelPoints = kSketchVectors * kSketchLanes;
// Their sums, the panel's two vectors and a centre's word fill AVX2's sixteen registers.
constexpr int kCentersAtOnce = 6;

// One value for each point of a panel.
template <class T>
struct alignas(kSketchLanes * sizeof(T)) PanelOf {
  T lanes[kPanelPoints];
};

HWY_INLINE hn::Vec<SketchFloats> widen(hn::Vec<hn::Rebind<uint16_t, SketchFloats>> halves) {
  return hn::PromoteTo(SketchFloats{},
                       hn::BitCast(hn::Rebind<hwy::float16_t, SketchFloats>{}, halves));
}

// Requires a multiple of 16.
void widen_halves(const uint16_t* halves, std::span<float> floats) {
  const hn::Rebind<uint16_t, SketchFloats> narrow;
  for (size_t i = 0; i < floats.size(); i += kSketchLanes)
    hn::StoreU(widen(hn::LoadU(narrow, halves + i)), SketchFloats{}, &floats[i]);
}

// Two ways to sum the products of words. Only Arm uses the spare sum.
struct WholeProducts {
  using Tag = SketchInts;
  using Sum = hn::Vec<Tag>;
  static constexpr int kWordsPerSum = kernels::SketchFrame::kColumnsPerWholeSum / 2;

  HWY_INLINE static Sum add(hn::Vec<SketchWords> points, hn::Vec<SketchWords> center, Sum sum,
                            Sum& spare) {
    const hn::Repartition<int16_t, Tag> pairs;
    sum = hn::ReorderWidenMulAccumulate(Tag{}, hn::BitCast(pairs, points),
                                        hn::BitCast(pairs, center), sum, spare);
#if HWY_ARCH_X86
    auto raw = sum.raw;
    asm volatile("" : "+v"(raw));  // GCC would do all the multiplying first, and spill the sums
    sum.raw = raw;
#endif
    return sum;
  }
  HWY_INLINE static hn::Vec<SketchFloats> dots(Sum sum, Sum spare) {
    return hn::ConvertTo(SketchFloats{}, hn::RearrangeToOddPlusEven(sum, spare));
  }
};

struct FloatProducts {
  using Tag = SketchFloats;
  using Sum = hn::Vec<Tag>;
  static constexpr int kWordsPerSum = 128;

  HWY_INLINE static Sum add(hn::Vec<SketchWords> points, hn::Vec<SketchWords> center, Sum sum,
                            Sum& /*spare*/) {
    return hn::MulAdd(hn::BitCast(Tag{}, points), hn::BitCast(Tag{}, center), sum);
  }
  HWY_INLINE static Sum dots(Sum sum, Sum /*spare*/) { return sum; }
};

class SketchPanel {
 public:
  explicit SketchPanel(const SketchSearch& search)
      : search_(search), words_(search.words_per_point) {}

  void load(const kernels::Sketch& sketch, const PanelOf<uint32_t>& points) {
    const int64_t num_pairs = sketch.chunks_per_point * kernels::SketchChunk::kColumns / 2;
    PanelOf<uint32_t>* pairs = words_.data() + (std::ssize(words_) - num_pairs);
    for (int lane = 0; lane < kPanelPoints; lane += 4) transpose_four(sketch, points, lane, pairs);
    if (search_.step.frame.is_whole) return;
    // In place: a pair is read before its floats reach it.
    const SketchWords words;
    const hn::Rebind<uint16_t, SketchWords> narrow;
    for (int64_t pair = 0; pair < num_pairs; ++pair) {
      for (int lane = 0; lane < kPanelPoints; lane += kSketchLanes) {
        const auto both = hn::Load(words, pairs[pair].lanes + lane);
        hn::Store(hn::BitCast(words, widen(hn::TruncateTo(narrow, both))), words,
                  words_[2 * pair].lanes + lane);
        hn::Store(hn::BitCast(words, widen(hn::TruncateTo(narrow, hn::ShiftRight<16>(both)))),
                  words, words_[2 * pair + 1].lanes + lane);
      }
    }
  }

  // `scores` has room for kCentersAtOnce more than there are centres.
  void score(std::span<const int32_t> centers, PanelOf<float>* scores) const {
    for (size_t done = 0; done < centers.size();) {
      const std::span<const int32_t> rest = centers.subspan(done);
      done += search_.step.frame.is_whole ? score_some<WholeProducts>(rest, scores + done)
                                          : score_some<FloatProducts>(rest, scores + done);
    }
  }

 private:
  static void transpose_four(const kernels::Sketch& sketch, const PanelOf<uint32_t>& points,
                             int first_lane, PanelOf<uint32_t>* HWY_RESTRICT pairs) {
    const hn::Full128<uint32_t> four;
    const uint32_t* starts[4];
    for (int i = 0; i < 4; ++i)
      starts[i] = reinterpret_cast<const uint32_t*>(sketch.chunk(points.lanes[first_lane + i], 0));
    const int64_t num_pairs = 4 * sketch.chunks_per_point;
    for (int64_t pair = 0; pair < num_pairs; pair += 4) {
      const auto chunk = [&](int i) HWY_ATTR { return hn::Load(four, starts[i] + pair); };
      const auto store = [&](int i, auto left, auto right) HWY_ATTR {
        hn::Store(hn::InterleaveLower(four, left, right), four, pairs[pair + i].lanes + first_lane);
        hn::Store(hn::InterleaveUpper(four, left, right), four,
                  pairs[pair + i + 1].lanes + first_lane);
      };
      store(0, hn::InterleaveLower(four, chunk(0), chunk(2)),
            hn::InterleaveLower(four, chunk(1), chunk(3)));
      store(2, hn::InterleaveUpper(four, chunk(0), chunk(2)),
            hn::InterleaveUpper(four, chunk(1), chunk(3)));
    }
  }

  // Returns how many it took.
  template <class Products>
  size_t score_some(std::span<const int32_t> centers, PanelOf<float>* scores) const {
    return centers.size() <= 2 ? score_together<Products, 2>(centers, scores)
                               : score_together<Products, kCentersAtOnce>(centers, scores);
  }

  template <class Products, int kCenters>
  HWY_NOINLINE size_t score_together(std::span<const int32_t> centers,
                                     PanelOf<float>* HWY_RESTRICT scores) const {
    const SketchFloats floats;
    const SketchWords words;
    const int64_t num_words = search_.words_per_point;
    const PanelOf<uint32_t>* panel = words_.data();
    const uint32_t* center_words[kCenters];
    float biases[kCenters];
    UNROLL
    for (int c = 0; c < kCenters; ++c) {
      const int32_t center = centers[std::min<size_t>(c, centers.size() - 1)];
      center_words[c] = search_.center_words + center * num_words;
      biases[c] = search_.step.biases[center];
    }
    for (int64_t word = 0; word < num_words;) {
      const bool is_first = word == 0;
      typename Products::Sum sums[kCenters][kSketchVectors];
      typename Products::Sum spares[kCenters][kSketchVectors];
      UNROLL
      for (int c = 0; c < kCenters; ++c) {
        UNROLL
        for (int v = 0; v < kSketchVectors; ++v)
          sums[c][v] = spares[c][v] = hn::Zero(typename Products::Tag{});
      }
      const int64_t end = std::min(word + Products::kWordsPerSum, num_words);
      do {
        const hn::Vec<SketchWords> points[] = {hn::Load(words, panel[word].lanes),
                                               hn::Load(words, panel[word].lanes + kSketchLanes)};
        UNROLL
        for (int c = 0; c < kCenters; ++c) {
          uint32_t bits = 0;
          std::memcpy(&bits, center_words[c] + word, sizeof(bits));
          UNROLL
          for (int v = 0; v < kSketchVectors; ++v)
            sums[c][v] = Products::add(points[v], hn::Set(words, bits), sums[c][v], spares[c][v]);
        }
      } while (++word < end);
      UNROLL
      for (int c = 0; c < kCenters; ++c) {
        UNROLL
        for (int v = 0; v < kSketchVectors; ++v) {
          float* place = scores[c].lanes + v * kSketchLanes;
          const auto before = is_first ? hn::Set(floats, biases[c]) : hn::Load(floats, place);
          hn::Store(
              hn::MulAdd(Products::dots(sums[c][v], spares[c][v]), hn::Set(floats, -2), before),
              floats, place);
        }
      }
    }
    return kCenters;
  }

  const SketchSearch& search_;
  std::vector<PanelOf<uint32_t>> words_;
};
