// What a total adds: ones, values, or products of values and weights.
//
// The fast paths see each addend as one or two doubles, its parts, whose sum is exactly the addend.
// Where there are no such doubles, the first part is not finite and the second is zero, and
// add_exactly() goes back to the elements.
#pragma once

#include "kernels/exact_sum.hpp"
#include "kernels/strided.hpp"

namespace warptally::kernels {

// What to make of a 64-bit integer, which float64 may not hold. Other types are always whole.
enum class Portion {
  whole,  // or NaN, if it does not fit
  upper,
  lower,  // the last eleven bits
};

template <class Real, class T>
HOST_DEVICE Real to_real(T element, Portion portion) {
  if constexpr (kIsLongInteger<T>) {
    constexpr T kLowerBits = 2047;
    if (portion == Portion::whole) {
      return float64_holds(element) ? static_cast<Real>(element)
                                    : std::numeric_limits<Real>::quiet_NaN();
    }
    return static_cast<Real>(element & (portion == Portion::upper ? ~kLowerBits : kLowerBits));
  } else {
    return static_cast<Real>(element);
  }
}

// One part of the product of two whole doubles. With only one part, the product is known to be
// exact.
HOST_DEVICE inline double part_of_product(double value, double weight, int num_parts, int part) {
  const double product = value * weight;
  if (num_parts == 1) return product;
  // Near underflow, the rounding error may itself be lost.
  const double least_factor = lesser(fabs(value), fabs(weight));
  const double least_regular = least_factor == 0 ? 0 : 0x1p-960;
  const bool is_regular = fabs(product) >= least_regular && is_finite(product);
  if (part == 0) return is_regular ? product : std::numeric_limits<double>::quiet_NaN();
  return is_regular ? fma(value, weight, -product) : 0;
}

// The powers of two between which a number's bits lie, and how many of them it can use.
struct BitRange {
  int lowest;
  int beyond_highest;
  int significant;

  static BitRange of(ElementType type) {
    return with_element_type(type, []<class T>(T) -> BitRange {
      if constexpr (kIsFloat<T>) {
        using F = exact::Format<T>;
        return {F::kMinExponent - F::kFractionBits, F::kMaxExponent + 1, F::kFractionBits + 1};
      } else {
        return {0, 8 * sizeof(T), 8 * sizeof(T)};
      }
    });
  }

  BitRange operator*(const BitRange& other) const {
    return {lowest + other.lowest, beyond_highest + other.beyond_highest,
            significant + other.significant};
  }
};

struct Addends {
  enum class Kind {
    ones,
    floats,   // values that float32 holds
    doubles,  // values that float64 holds
    narrow,   // floats with weights that are floats too, or with their NaNs left out
    general,
  };

  Kind kind = Kind::ones;
  Operand values;
  Operand weights;
  bool is_weighted = false;
  bool skips_nan = false;
  int num_parts = 1;
  BitRange bits{0, 1, 1};
  // Limbs that hold any sum of these addends, in the pieces that add_exactly() or an ExactSum
  // gives.
  exact::Window wide_window;

  static Addends of(const Operand& values, const Operand* weights, bool skips_nan = false) {
    Addends addends;
    addends.values = values;
    addends.bits = BitRange::of(values.type);
    addends.skips_nan = skips_nan && is_float(values.type);
    if (weights != nullptr) {
      addends.weights = *weights;
      addends.is_weighted = true;
      addends.bits = addends.bits * BitRange::of(weights->type);
    }
    const auto [lowest, beyond_highest, significant] = addends.bits;
    addends.num_parts = significant > 53 ? 2 : 1;
    addends.kind = significant <= 24 ? Kind::floats : Kind::doubles;
    if (addends.is_weighted || addends.skips_nan || addends.num_parts == 2) {
      const auto fits_float = [](const Operand& operand) {
        return BitRange::of(operand.type).significant <= 24;
      };
      addends.kind =
          fits_float(values) && fits_float(addends.weights) ? Kind::narrow : Kind::general;
    }

    // A factor's term starts 52 bits below its leading one, unless it is subnormal.
    const int num_factors = addends.is_weighted ? 2 : 1;
    const int num_below =
        ceil_div(lesser(52 * num_factors - lowest, 1074 * num_factors), exact::kDigitBits);
    constexpr int kGrowthBits = 64;
    const int num_above = ceil_div(beyond_highest + kGrowthBits, exact::kDigitBits) + 1;
    addends.wide_window = {-num_below * exact::kDigitBits, num_below + num_above};
    return addends;
  }

  // Whether several addends nearly always sum exactly in one double.
  [[nodiscard]] HOST_DEVICE bool are_short() const { return bits.significant <= 32; }

  // Whether adding one to a double is exact as a rule, so that it pays to look first.
  [[nodiscard]] bool seldom_round() const { return are_short() || bits.lowest == 0; }

  [[nodiscard]] HOST_DEVICE Portion portion(int part) const {
    if (is_weighted) return Portion::whole;
    return part == 0 ? Portion::upper : Portion::lower;
  }

  [[nodiscard]] HOST_DEVICE double part_at(const Offsets& place, int part) const {
    const double value = real_at(values, place.value, portion(part));
    if (!is_weighted) return value;
    return part_of_product(value, real_at(weights, place.weight, Portion::whole), num_parts, part);
  }

  // `sum` has add(term) and note(specials), as an ExactSum does.
  template <class Sum>
  HOST_DEVICE void add_exactly(Sum& sum, const Offsets& place) const {
    const Element value = element_at(values, place.value);
    if (!is_weighted) return value.add_to(sum);
    const Element weight = element_at(weights, place.weight);
    if (is_finite(value.nearly) && is_finite(weight.nearly))
      return sum.add(value.term * weight.term);
    sum.note(specials_of(value.nearly * weight.nearly));
  }

  template <class Sum>
  HOST_DEVICE void add_part_exactly(Sum& sum, const Offsets& place, int part) const {
    const double value = part_at(place, part);
    return is_finite(value) ? sum.add(exact::to_term(value)) : add_exactly(sum, place);
  }

  struct Element {
    double nearly;
    exact::Term<3> term;  // if it is finite

    template <class Sum>
    HOST_DEVICE void add_to(Sum& sum) const {
      return is_finite(nearly) ? sum.add(term) : sum.note(specials_of(nearly));
    }
  };

  HOST_DEVICE OUT_OF_LINE static Element element_at(Operand operand, int64_t offset) {
    return with_element_type(operand.type, [&]<class T>(T) -> Element {
      const T element = operand.load<T>(offset);
      const auto nearly = static_cast<double>(element);
      if constexpr (kIsLongInteger<T>) {
        const auto word = static_cast<uint64_t>(element);
        return {nearly, exact::make_term<3>(nearly < 0 ? 0 - word : word, 0, nearly < 0)};
      } else {
        const exact::Term<2> term = exact::to_term(nearly);
        return {nearly, {{term.digits[0], term.digits[1], 0}, term.exponent, term.negative}};
      }
    });
  }

 private:
  HOST_DEVICE OUT_OF_LINE static double real_at(Operand operand, int64_t offset, Portion portion) {
    return with_element_type(operand.type, [&]<class T>(T) {
      return to_real<double>(operand.load<T>(offset), portion);
    });
  }
};

}  // namespace warptally::kernels
