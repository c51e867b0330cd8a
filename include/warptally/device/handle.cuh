// What a user's kernel calls.
#pragma once

#include <limits>
#include <type_traits>
#include <warptally/device/layout.cuh>

namespace warptally::device {
namespace detail {

// Checks keys and cuts numbers into pieces. `Target` has layout(), and add_pieces(first limb,
// pieces).
template <class Float, class Target>
class Adder {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  // Adds 1 to the count of group `key`, by which its means are divided.
  template <class Key>
  __device__ void count(Key key) const {
    const int32_t one[] = {1};
    if (accepts(key, true)) target().add_pieces(layout().count_at(key), one);
  }

  // For totals with one column.
  template <class Key, class Value>
  __device__ void add(Key key, Value value) const {
    if (accepts(key, layout().num_columns == 1)) add_value(key, 0, held(value));
  }

  // One value for each column: add(key, {x, y}).
  template <class Key, size_t kColumns>
  __device__ void add(Key key, const Float (&values)[kColumns]) const {
    if (!accepts(key, layout().num_columns == kColumns)) return;
    WARPTALLY_UNROLL
    for (int column = 0; column < static_cast<int>(kColumns); ++column)
      add_value(key, column, values[column]);
  }

  template <class Key, class Value>
  __device__ void add_to_column(Key key, int64_t column, Value value) const {
    if (accepts(key, has_column(column))) add_value(key, column, held(value));
  }

  // Adds a * b, with no rounding. For totals with one column.
  template <class Key, class A, class B>
  __device__ void add_product(Key key, A a, B b) const {
    if (accepts(key, layout().num_columns == 1)) add_factors(key, 0, held(a), held(b));
  }

  template <class Key, class A, class B>
  __device__ void add_product_to_column(Key key, int64_t column, A a, B b) const {
    if (accepts(key, has_column(column))) add_factors(key, column, held(a), held(b));
  }

 private:
  __device__ const Target& target() const { return static_cast<const Target&>(*this); }
  __device__ const Layout<Float>& layout() const { return target().layout(); }
  __device__ bool has_column(int64_t column) const {
    return column >= 0 && column < layout().num_columns;
  }

  template <class Key>
  __device__ bool accepts(Key key, bool has_right_columns) const {
    static_assert(std::is_integral_v<Key> && sizeof(Key) <= sizeof(Word), "a key is an integer");
    // A negative key becomes a huge one.
    const auto group = static_cast<Word>(key);  // NOLINT(bugprone-signed-char-misuse)
    const bool is_in_range = group < static_cast<Word>(layout().num_groups);
    if (is_in_range && has_right_columns) return true;
    Misuse& misuse = *layout().misuse();
    atomicOr(is_in_range ? &misuse.has_bad_column : &misuse.has_bad_key, Word{1});
    if (!is_in_range) atomicMax(&misuse.bad_key, group);
    return false;
  }

  template <class Value>
  __device__ static Float held(Value value) {
    static_assert(
        std::numeric_limits<Value>::digits <= std::numeric_limits<Float>::digits,
        "these totals' type would round some values of this type: cast it, or use Totals<double>");
    return static_cast<Float>(value);
  }

  // These read only the bits, so that no compiler option, such as --use_fast_math, has any effect.
  __device__ static bool is_finite(Float value) {
    using F = exact::Format<Float>;
    return (exact::bit_cast<typename F::Bits>(value) & F::kInfinity) != F::kInfinity;
  }
  // Zero, one, infinity or NaN, with the sign of the value.
  __device__ static double kind_of(Float value) {
    const exact::Unpacked<Float> number(value);
    if (!is_finite(value)) return value;
    return number.magnitude == 0 ? 0 : number.negative ? -1 : 1;
  }

  __device__ void add_value(int64_t group, int column, Float value) const {
    if (!is_finite(value)) return note(group, column, value);
    add_term(group, column, exact::to_term(value));
  }

  __device__ void add_factors(int64_t group, int column, Float a, Float b) const {
    if (!is_finite(a) || !is_finite(b)) return note(group, column, kind_of(a) * kind_of(b));
    add_term(group, column, exact::to_term(a) * exact::to_term(b));
  }

  template <int kDigits>
  __device__ void add_term(int64_t group, int column, const exact::Term<kDigits>& term) const {
    const auto pieces = exact::cut(term, FullWidth<Float>::kOrigin);
    target().add_pieces(layout().total_at(group, column) + pieces.first_limb, pieces.values);
  }

  __device__ void note(int64_t group, int column, double not_finite) const {
    atomicOr(layout().specials() + group * layout().num_columns + column,
             Word{exact::specials_of(not_finite)});
  }
};

}  // namespace detail

// Pass it to a kernel by value. Any thread may call it at any time.
template <class Float>
class Handle : public detail::Adder<Float, Handle<Float>> {
 public:
  WARPTALLY_HOST_DEVICE explicit Handle(const detail::Layout<Float>& layout) : layout_(layout) {}

  WARPTALLY_HOST_DEVICE const detail::Layout<Float>& layout() const { return layout_; }

 private:
  friend detail::Adder<Float, Handle>;

  template <int kCount>
  __device__ void add_pieces(int64_t first_limb, const int32_t (&pieces)[kCount]) const {
    detail::add_to_limbs(detail::limbs_of_this_warp(layout_) + first_limb, pieces);
  }

  detail::Layout<Float> layout_;
};

}  // namespace warptally::device
