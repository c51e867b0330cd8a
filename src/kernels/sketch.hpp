// Sketches: 16-bit copies of rows and centres, each with a proven bound on what it lost.
// docs/nearest-centre.md proves what is claimed here, in the same symbols.
#pragma once

#include "kernels/filter.hpp"
#include "kernels/progress.hpp"
#include "kernels/shard.hpp"

namespace warptally::kernels {

// A value that one column repeats far from all its others, such as a flag or -9999.
struct Sentinel {
  int64_t column;
  double value;
};

// How a value becomes a coordinate of a sketch: it is mapped, multiplied by the gain, clamped to a
// box, and rounded. A poor choice costs time, never a label.
struct SketchFrame {
  static constexpr int kMostSentinels = 4;
  // With int16 coordinates, the products of a run of this many columns fit int32.
  static constexpr int kColumnsPerWholeSum = 128;
  static constexpr float kWholeBox = 4095;
  static constexpr float kFloatBox = 65504;

  Frame frame;
  double gain;
  bool is_whole;  // int16, rather than float16
  // The box is only `sentinel_box` wide in the sentinels' columns, and never wider than the rest.
  float sentinel_box;
  int num_sentinels;
  Sentinel sentinels[kMostSentinels];

  [[nodiscard]] HOST_DEVICE float box() const { return is_whole ? kWholeBox : kFloatBox; }
};

// What is known of one sketched point.
class alignas(8) SketchNote {
 public:
  // Below this bit, bit i says that the point has sentinel i. This one says that it was clamped in
  // some other way.
  static constexpr uint32_t kStray = 1 << SketchFrame::kMostSentinels;

  SketchNote() = default;
  // The marks replace the error's lowest bits, which rounds it up.
  HOST_DEVICE SketchNote(float square, float error, uint32_t marks)
      : square_(square), error_((bit_cast<uint32_t>(error) | kMarks) + 1 + marks) {}

  // The squared length of the sketch.
  [[nodiscard]] HOST_DEVICE float square() const { return square_; }
  // At least the distance from the sketch to the clamped point.
  [[nodiscard]] HOST_DEVICE float error() const { return bit_cast<float>(error_); }

  // Whether clamping left the two points as far apart as they were.
  [[nodiscard]] HOST_DEVICE bool is_clamped_like(const SketchNote& other) const {
    return (((error_ ^ other.error_) & kMarks) | (error_ & kStray)) == 0;
  }

 private:
  static constexpr uint32_t kMarks = 2 * kStray - 1;

  float square_;
  uint32_t error_;
};

// A row's score for a centre is bias(centre) - 2 (row . centre), over their sketches.
class SketchBound {
 public:
  static constexpr int64_t kMostColumns = 1 << 22;
  static constexpr float kNoLimit = 0x1p127F;

  SketchBound() = default;
  explicit SketchBound(int64_t num_columns)
      : gamma_(static_cast<float>(lesser(num_columns, kMostColumns) + 48) * 0x1p-23F) {}

  [[nodiscard]] HOST_DEVICE float bias(const SketchNote& center) const {
    return center.square() * (1 - gamma_) - center.error() * center.error() / kEta;
  }

  // At least the row's true distance to the centre, in the sketches' units and not squared.
  [[nodiscard]] HOST_DEVICE float reach(const SketchNote& row, const SketchNote& center,
                                        float score) const {
    const float squares = row.square() + 2 * center.square() + kLeastSquare;
    const float slack = gamma_ * squares + center.error() * center.error() * (kRoom / kEta);
    const float sketched = root_of(greater(score + row.square() + slack, kLeastSquare * gamma_));
    const float room = row.is_clamped_like(center) ? kRoom : std::numeric_limits<float>::infinity();
    return (sketched + row.error() + center.error()) * room;
  }

  // A centre whose score is above this is truly farther from the row than `distance`. It is
  // finite, so that it always rules out repeats.
  [[nodiscard]] HOST_DEVICE float limit(const SketchNote& row, float distance) const {
    const float widened = distance + row.error();
    const float bound = widened * widened * (kRoom / (1 - kEta)) - row.square() * (1 - gamma_);
    return lesser(bound + kLeastSquare * gamma_, float{kNoLimit});
  }

 private:
  static constexpr float kEta = 0x1p-10F;
  // For the roundings of these very formulas.
  static constexpr float kRoom = 1 + 0x1p-19F;
  // Tensor cores align a subnormal float16 as if it were the least normal one.
  static constexpr float kLeastSquare = 0x1p-26F;

  float gamma_ = 0;
};

struct alignas(16) SketchChunk {
  static constexpr int kColumns = 8;
  uint16_t coordinates[kColumns];
};

// Points lie in tiles: the first chunk of each point of a tile, then the second... Zeros fill the
// last chunks and the last tile.
struct Sketch {
  // As tensor cores read them. A CPU's tiles have one point.
  static constexpr int kGpuRowTileBits = 7;
  static constexpr int kGpuCenterTileBits = 8;

  SketchChunk* chunks = nullptr;
  SketchNote* notes = nullptr;
  int64_t chunks_per_point = 0;
  int tile_bits = 0;

  // A tensor core takes 16 columns at a time.
  static int64_t chunks_for(int64_t num_columns) { return 2 * ceil_div(num_columns, 16); }

  [[nodiscard]] HOST_DEVICE int64_t padded(int64_t count) const {
    return (count + (1 << tile_bits) - 1) >> tile_bits << tile_bits;
  }

  [[nodiscard]] HOST_DEVICE SketchChunk* chunk(int64_t point, int64_t index) const {
    const int64_t tile = point >> tile_bits;
    return chunks + ((tile * chunks_per_point + index) << tile_bits) +
           (point - (tile << tile_bits));
  }

  // Requires the first point of a tile.
  [[nodiscard]] Sketch from(int64_t point) const {
    return {chunk(point, 0), notes + point, chunks_per_point, tile_bits};
  }
};

// Finds the nearest centre of each of the shard's rows, and leaves their labels as they are.
struct SketchStep {
  static constexpr int64_t kScratchBytesPerRow = 16;

  Shard shard;
  Centers centers;
  Centers previous;  // if it has any, the rows are labelled for these, or not at all
  Sketch row_sketch;
  Sketch center_sketch;
  const float* biases;  // infinite for repeats and padding
  SketchBound bound;
  SketchFrame frame;
  int32_t* nearest;
  void* scratch;
  Gate gate;
};

}  // namespace warptally::kernels
