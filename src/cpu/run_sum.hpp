// The exact sum of addends that lie along runs, a sheet at a time.
#pragma once

#include "cpu/split.hpp"

namespace warptally::cpu {

// Sums dense runs where they lie.
class DenseRuns {
 public:
  DenseRuns(const kernels::Addends& addends, const kernels::Offsets& strides)
      : addends_(addends), are_dense_(are_dense(addends, strides)), split_(addends) {}

  static bool are_dense(const kernels::Addends& addends, const kernels::Offsets& strides) {
    return is_dense(addends.values, strides.value) &&
           (!addends.is_weighted || (addends.weights.type == addends.values.type &&
                                     is_dense(addends.weights, strides.weight)));
  }

  // Those of rounded products, which are summed apart.
  [[nodiscard]] bool has_errors() const {
    return addends_.is_weighted && addends_.values.type == ElementType::float64;
  }

  // For one run at each step along `runs`. Returns false if they need loading.
  bool try_sum(const kernels::Offsets& first, int length, const kernels::Axis& runs,
               kernels::Expansion* sums, kernels::Expansion* errors) {
    if (!are_dense_) return false;
    const Runs dense{addends_.values.type,
                     addends_.values.data + first.value,
                     length,
                     addends_.is_weighted ? addends_.weights.data + first.weight : nullptr,
                     static_cast<int>(runs.length),
                     runs.strides};
    if (!kernels::is_float(dense.type)) return vectors_.sum_integers(dense, sums);
    if (addends_.is_weighted) {
      return split_.try_products(
          [&](double bias) { return vectors_.split_products(dense, bias, sums, errors); });
    }
    if (dense.type == ElementType::float64) {
      Exponents found{};
      return split_.try_exactly(
          found, [&](double bias) { return vectors_.split_doubles(dense, bias, sums); });
    }
    return vectors_.sum_floats(dense, sums);
  }

 private:
  const kernels::Addends& addends_;
  const bool are_dense_;
  const TotalKernels& vectors_ = total_kernels();
  Split split_;
};

template <int kFactors>
class RunSum {
 public:
  kernels::Expansion parts[2];
  int64_t num_skipped = 0;
  bool has_spilled = false;  // into `slow`, which then holds the rest of the sum

  RunSum(const kernels::Addends& addends, const kernels::Offsets& strides,
         kernels::ExactSum<kFactors>& slow)
      : addends_(addends),
        strides_(strides),
        slow_(slow),
        dense_(addends_, strides),
        splits_{Split(addends), Split(addends)} {}

  void clear() {
    parts[0] = parts[1] = {};
    num_skipped = 0;
    has_spilled = false;
    slow_.clear();
  }

  void add(const kernels::Offsets& first, int count) {
    if (kernels::Expansion sum, errors; dense_.try_sum(first, count, {}, &sum, &errors)) {
      keep(0, sum);
      if (dense_.has_errors()) keep(1, errors);
      return;
    }
    for (int part = 0; part < addends_.num_parts; ++part) {
      vectors_.load_part(addends_, part, first, strides_, count, values_, weights_);
      if (addends_.skips_nan) num_skipped += vectors_.clear_nans(values_, count);
      add_loaded(part, first, count);
    }
  }

  void spill(kernels::Expansion& sum) {
    slow_.add(sum.high);
    slow_.add(sum.low);
    sum = {};
    has_spilled = true;
  }

 private:
  void keep(int part, const kernels::Expansion& sum) {
    if (parts[part] == kernels::Expansion{}) {
      parts[part] = sum;
    } else if (!parts[part].add_if_exact(sum)) {
      spill(parts[part]);
      parts[part] = sum;
    }
  }

  void add_loaded(int part, const kernels::Offsets& first, int count) {
    Split& split = splits_[part];
    kernels::Expansion sum;
    Exponents found{};
    while (!split.try_exactly(found, [&](double bias) {
      return vectors_.split_doubles({ElementType::float64, bytes_of(values_), count}, bias, &sum);
    })) {
      if (split.above(found).is_too_high()) {
        remove_huge_values(part, first, count);
        continue;
      }
      // Each pass takes the top 40 bits or so. No rest has a lower bit than its value had.
      do {
        found = vectors_.peel_doubles(values_, count, split.above(found).bias(), sum);
        keep(part, {sum.high, 0});
      } while (!split.above(found).suits(found));
    }
    keep(part, sum);
  }

  // Infinities and NaNs too.
  void remove_huge_values(int part, const kernels::Offsets& first, int count) {
    for (int i = 0; i < count; ++i) {
      if (std::fabs(values_[i]) < 0x1p990) continue;
      addends_.add_part_exactly(slow_, first + strides_ * i, part);
      values_[i] = 0;
    }
    has_spilled = true;
  }

  const kernels::Addends addends_;
  const kernels::Offsets strides_;
  kernels::ExactSum<kFactors>& slow_;
  const TotalKernels& vectors_ = total_kernels();
  DenseRuns dense_;
  Split splits_[2];
  // Both are written before they are read. Clearing them would cost a small call more than its sum.
  alignas(64) double values_[kSheetSize];
  alignas(64) double weights_[kSheetSize];
};

}  // namespace warptally::cpu
