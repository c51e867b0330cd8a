// Fuzzes the parser of accumulator bytes. `make test-sanitized` runs this under ASan and UBSan, and
// WARPTALLY_FUZZ_ROUNDS makes it run longer.

#include "accumulators/byte_format.hpp"

#include "support.hpp"

namespace warptally::test {
namespace {

using Bytes = std::vector<std::byte>;

// Gives the mutant a right checksum, or the parser would go no further.
void mutate(Bytes& bytes, Random& random) {
  bytes.resize(bytes.size() - sizeof(uint32_t));
  for (uint64_t num_changes = 1 + random.bits() % 3; num_changes-- > 0 && !bytes.empty();) {
    const auto place = bytes.begin() + static_cast<int64_t>(random.bits() % bytes.size());
    const auto length = std::min<int64_t>(1 + random.bits() % 8, bytes.end() - place);
    constexpr uint8_t kTelling[] = {0, 1, 2, 3, 4, 5, 12, 0x7f, 0x80, 0xfb, 0xff};
    const std::byte telling{kTelling[random.bits() % std::size(kTelling)]};
    // clang-format off
    switch (random.bits() % 6) {
      case 0: *place ^= std::byte{1} << (random.bits() % 8); break;
      case 1: *place = static_cast<std::byte>(random.bits()); break;
      case 2: *place = telling; break;
      case 3: std::fill_n(place, length, telling); break;
      case 4: bytes.erase(place, place + length); break;
      default: bytes.insert(place, length, telling);
    }
    // clang-format on
  }
  const uint32_t crc = detail::crc32(bytes);
  for (int i = 0; i < 4; ++i) bytes.push_back(static_cast<std::byte>(crc >> (8 * i)));
}

// A mutant is refused, or else it is an accumulator's very bytes, and that one can be used.
template <class Accumulator>
void fuzz(const std::vector<Accumulator>& seeds) {
  const char* wanted = std::getenv("WARPTALLY_FUZZ_ROUNDS");  // NOLINT(concurrency-mt-unsafe)
  const int64_t num_rounds = wanted != nullptr ? std::stoll(wanted) : 20'000;
  constexpr size_t kMostKept = 200;
  std::vector<Bytes> corpus(kMostKept);
  for (size_t i = 0; i < kMostKept; ++i) corpus[i] = seeds[i % seeds.size()].to_bytes();
  Random random;
  int64_t num_accepted = 0;
  for (int64_t round = 0; round < num_rounds; ++round) {
    Bytes bytes = corpus[random.bits() % kMostKept];
    mutate(bytes, random);
    std::optional<Accumulator> opened;
    try {
      opened = Accumulator::from_bytes(bytes);
    } catch (const std::invalid_argument&) {
      continue;
    }
    ++num_accepted;
    ASSERT_EQ(opened->to_bytes(), bytes);
    corpus[kMostKept / 2 + random.bits() % (kMostKept / 2)] = bytes;
    if constexpr (std::is_same_v<Accumulator, GroupSum>) {
      if (opened->size() < 1'000) std::ignore = opened->template mean<double>();
    } else {
      std::ignore = opened->template result<double>();
    }
    try {
      opened->merge(*opened);
    } catch (const std::overflow_error&) {
      ASSERT_EQ(opened->to_bytes(), bytes);
    }
  }
  EXPECT_GT(num_accepted, num_rounds / 100);
  EXPECT_LT(num_accepted, num_rounds);
}

const std::array kValues{1e300, -0.75, 5e-324, 3.0, double{INFINITY}, -1e-20};
const std::array kKeys{0, 1, 0, 1, 3, 4};

TEST(ByteFormat, SumsSurviveFuzzing) {
  std::vector seeds{Sum(), Sum(), Sum(ElementType::uint8)};
  seeds[1].add(std::span(kValues).first(4));
  seeds[2].add(kKeys);
  fuzz(seeds);
}

TEST(ByteFormat, GroupSumsSurviveFuzzing) {
  std::vector seeds{GroupSum(5), GroupSum(5), GroupSum(2, ElementType::int32)};
  seeds[1].add(kValues, kKeys);
  seeds[2].add(rows(kKeys, 3), std::span(kKeys).first(2));
  fuzz(seeds);
}

TEST(ByteFormat, HistogramsSurviveFuzzing) {
  const std::array<int16_t, 4> edges{0, 1, 4, 4};
  std::vector seeds{Histogram({5, {0, 5}}), Histogram(edges)};
  seeds[0].add(kKeys, kValues);
  seeds[1].add(kKeys);
  fuzz(seeds);
}

}  // namespace
}  // namespace warptally::test
