#include "accumulators/byte_format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace warptally::detail {
namespace {

using Kind = Accumulated::Kind;
using kernels::StoredTotals;

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are");

constexpr std::array<char, 8> kMagic{'W', 'A', 'R', 'P', 'T', 'A', 'L', 'Y'};
constexpr uint16_t kVersion = 1;

// A type's code is its place here.
using enum ElementType;
constexpr std::array kTypes{boolean, int8,   int16,   int32,    int64,   uint8,  uint16,
                            uint32,  uint64, float16, bfloat16, float32, float64};

// Tags 1 to 3 are exact::kMetPlusInfinity, kMetMinusInfinity and kMetNaN.
constexpr uint8_t kZeroTag = 0;
constexpr uint8_t kPositiveTag = 4;
constexpr uint8_t kNegativeTag = 5;

class Writer {
 public:
  std::vector<std::byte> bytes;

  void put_bytes(std::span<const std::byte> more) {
    const size_t size = bytes.size();
    bytes.resize(size + more.size());
    std::ranges::copy(more, bytes.data() + size);
  }

  template <class T>
  void put(std::type_identity_t<T> value) {
    put_bytes(std::as_bytes(std::span(&value, 1)));
  }

  void put_type(ElementType type) {
    put<uint8_t>(std::ranges::find(kTypes, type) - kTypes.begin());
  }

  void put_totals(const StoredTotals& totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      kernels::ExactSum<1> total;
      totals.add_total(i, total);
      put_total(total);
    }
  }

 private:
  void put_total(const kernels::ExactSum<1>& total) {
    if (total.specials != 0) return put<uint8_t>(total.specials);
    const exact::Unrounded leading = total.finite.value();
    if (leading.is_zero()) return put<uint8_t>(kZeroTag);
    const int lowest = total.finite.lowest_exponent();
    const int length = (leading.leading_exponent() - lowest) / 8 + 1;
    put<uint8_t>(leading.negative ? kNegativeTag : kPositiveTag);
    put<int16_t>(lowest);
    put<uint16_t>(length);
    const size_t start = bytes.size();
    bytes.resize(start + length);
    total.finite.for_each_digit([&](uint32_t digit, int exponent) {
      const int offset = std::max(exponent - lowest, 0);
      uint64_t bits = uint64_t{digit} >> std::max(lowest - exponent, 0) << (offset % 8);
      for (size_t i = start + offset / 8; bits != 0; bits >>= 8)
        bytes[i++] |= static_cast<std::byte>(bits);
    });
  }
};

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, Kind kind) : rest_(bytes), kind_(kind) {}

  [[noreturn]] void refuse(const std::string& reason) const {
    throw std::invalid_argument(name_of(kind_) + ".from_bytes: the bytes " + reason);
  }

  void require(bool holds, const char* fault) const {
    if (!holds) refuse(std::string("are damaged: ") + fault);
  }

  [[nodiscard]] int64_t num_left() const { return std::ssize(rest_); }

  std::span<const std::byte> take_bytes(int64_t count) {
    require(count <= num_left(), "they end too soon");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  template <class T>
  T take() {
    T value;
    std::memcpy(&value, take_bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }

  ElementType take_type() {
    const auto code = take<uint8_t>();
    require(code < kTypes.size(), "they name no element type");
    return kTypes[code];
  }

  bool take_flag() {
    const auto flag = take<uint8_t>();
    require(flag <= 1, "a flag is neither 0 nor 1");
    return flag == 1;
  }

  // Sums of values of `type`.
  LastingTotals take_totals(int64_t count, ElementType type, Backend& host) {
    require(count <= num_left(), "they end too soon");  // before any memory is asked for
    const kernels::NumberSet values = kernels::NumberSet::of(type);
    const std::span<const std::byte> start = rest_;
    return LastingTotals(count).plus(host, nullptr, nullptr, [&](const kernels::Results& results) {
      rest_ = start;
      for (int64_t i = 0; i < count; ++i) {
        kernels::ExactSum<1> total;
        take_total(values, total);
        require(results.after.put(i, total), "a total is too large");
      }
    });
  }

 private:
  void take_total(const kernels::NumberSet& values, kernels::ExactSum<1>& total) {
    const auto tag = take<uint8_t>();
    require(tag <= kNegativeTag, "a total has an unknown tag");
    if (tag < kPositiveTag) {
      require(tag == kZeroTag || values.is_float, "a total of integers is not finite");
      return total.note(tag);
    }
    const int lowest = take<int16_t>();
    const std::span<const std::byte> magnitude = take_bytes(take<uint16_t>());
    require(!magnitude.empty() && std::to_integer<int>(magnitude.front()) % 2 == 1 &&
                magnitude.back() != std::byte{0},
            "a total is not in its shortest form");
    require(lowest + 8 * (std::ssize(magnitude) - 1) < StoredTotals::kMostBits,
            "a total is too large");
    require(lowest >= values.bits.lowest && (tag == kPositiveTag || values.has_negatives),
            "a total is no sum of values of its type");
    constexpr size_t kTermBytes = 2 * exact::kDigitBits / 8;
    for (size_t i = 0; i < magnitude.size(); i += kTermBytes) {
      uint64_t bits = 0;
      std::memcpy(&bits, &magnitude[i], std::min(kTermBytes, magnitude.size() - i));
      total.add(exact::make_term<2>(bits, lowest + 8 * static_cast<int>(i), tag == kNegativeTag));
    }
  }

  std::span<const std::byte> rest_;
  Kind kind_;
};

int64_t take_count(Reader& reader, int64_t most) {
  const auto count = reader.take<int64_t>();
  reader.require(count >= 0 && count <= most, "a count is out of range");
  return count;
}

void read_group_sum(Reader& reader, Accumulated& state, Backend& host) {
  state.type = reader.take_type();
  state.shape = {take_count(reader, INT32_MAX)};
  state.has_row_shape = reader.take_flag();
  int64_t size = state.shape[0];
  if (state.has_row_shape) {
    // As in an array, lengths of zero aside, their product must be a size that memory could have.
    int64_t bound = std::max<int64_t>(size, 1);
    for (int64_t rank = take_count(reader, reader.num_left()); rank > 0; --rank) {
      const int64_t length = state.shape.emplace_back(take_count(reader, INT64_MAX / 16 / bound));
      bound *= std::max<int64_t>(length, 1);
      size *= length;
    }
    state.counts = reader.take_totals(state.shape[0], uint64, host);
    state.sums = reader.take_totals(size, state.type, host);
  } else {
    state.counts = state.sums = LastingTotals(size);
  }
}

void read_histogram(Reader& reader, Accumulated& state, Backend& host) {
  const ElementType edge_type = reader.take_type();
  const int64_t num_bins = take_count(reader, INT32_MAX);
  const int64_t edge_bytes = kernels::element_bytes(edge_type);
  const std::span<const std::byte> elements = reader.take_bytes((num_bins + 1) * edge_bytes);
  state.edges = std::make_shared<GivenEdges>(
      GivenEdges{Edges::read({elements.data(), edge_type}, edge_bytes, num_bins + 1),
                 {elements.begin(), elements.end()}});
  reader.require(num_bins > 0 && state.edges->exact.first_out_of_order() < 0,
                 "the edges do not increase");
  const bool has_weights = reader.take_flag();
  state.type = has_weights ? float64 : int64;
  state.sums = reader.take_totals(num_bins, has_weights ? float64 : uint64, host);
}

}  // namespace

uint32_t crc32(std::span<const std::byte> bytes) {
  static constexpr auto kRemainders = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = table[byte] / 2 ^ table[byte] % 2 * 0xedb88320;
    }
    return table;
  }();
  uint32_t crc = UINT32_MAX;
  for (const std::byte byte : bytes)
    crc = crc >> 8 ^ kRemainders[static_cast<uint8_t>(crc) ^ std::to_integer<uint8_t>(byte)];
  return ~crc;
}

std::vector<std::byte> write_bytes(const Accumulated& state, const StoredTotals& sums,
                                   const StoredTotals& counts) {
  Writer writer;
  writer.put_bytes(std::as_bytes(std::span(kMagic)));
  writer.put<uint16_t>(kVersion);
  writer.put<Kind>(state.kind);
  if (state.kind == Kind::sum) {
    writer.put_type(state.type);
    writer.put<int64_t>(state.count);
  } else if (state.kind == Kind::group_sum) {
    writer.put_type(state.type);
    writer.put<int64_t>(state.shape[0]);
    writer.put<uint8_t>(state.has_row_shape ? 1 : 0);
    if (state.has_row_shape) {
      writer.put<int64_t>(std::ssize(state.shape) - 1);
      writer.put_bytes(std::as_bytes(std::span(state.shape).subspan(1)));
      writer.put_totals(counts, state.counts.size());
    }
  } else {
    writer.put_type(state.edges->exact.type);
    writer.put<int64_t>(state.sums.size());
    writer.put_bytes(state.edges->elements);
    writer.put<uint8_t>(state.type == float64 ? 1 : 0);
  }
  if (state.kind != Kind::group_sum || state.has_row_shape)
    writer.put_totals(sums, state.sums.size());
  writer.put<uint32_t>(crc32(writer.bytes));
  return std::move(writer.bytes);
}

Accumulated read_bytes(std::span<const std::byte> bytes, Kind kind, Backend& host) {
  const size_t num_checked = bytes.size() - std::min(bytes.size(), sizeof(uint32_t));
  Reader reader(bytes.first(num_checked), kind);
  if (num_checked < kMagic.size() || reader.take<std::array<char, 8>>() != kMagic)
    reader.refuse("do not start as a warptally accumulator's do");
  reader.require(
      Reader(bytes.subspan(num_checked), kind).take<uint32_t>() == crc32(bytes.first(num_checked)),
      "their checksum is wrong");
  if (const auto version = reader.take<uint16_t>(); version != kVersion) {
    reader.refuse("have format version " + std::to_string(version) +
                  ", and this warptally reads only version " + std::to_string(kVersion));
  }
  if (const auto found = reader.take<Kind>(); found != kind) {
    reader.require(found >= Kind::sum && found <= Kind::histogram, "they name no accumulator");
    reader.refuse("hold a " + name_of(found));
  }

  Accumulated state{kind};
  if (kind == Kind::sum) {
    state.type = reader.take_type();
    state.count = take_count(reader, INT64_MAX);
    state.sums = reader.take_totals(1, state.type, host);
  } else {
    (kind == Kind::group_sum ? read_group_sum : read_histogram)(reader, state, host);
  }
  reader.require(reader.num_left() == 0, "they go on past the last total");
  return state;
}

}  // namespace warptally::detail
