"""Looks for cliffs in the totals: over the number of groups, the keys' pattern, and the length.

Each figure is milliseconds for a whole call on int32 keys and float32 values. "worst" is the
slowest pattern's time over that of uniform keys. The peer is NumPy, or PyTorch on a GPU.
"""

import argparse
from functools import partial

import warptally as wt
from harness import format_cell, machine, median_ms
from totals_inputs import Inputs

# As powers of two: the length at which groups are swept, the most groups, and the longest input.
EXTENTS = {"cpu": (24, 24, 26), "cuda": (28, 26, 30)}
PATTERNS = ["uniform", "Zipf", "sorted", "all equal", "outlier"]
GROUPS_BY_LENGTH = [20, 4_096, 2**20]


def timed(device, function, *arguments, **options):
    return median_ms(partial(function, *arguments, **options), device, 0.005)


def time_count(device, keys, groups):
    return timed(device, wt.bincount, keys, length=groups, invalid="drop")


def time_group_sum(device, values, keys, groups):
    return timed(device, wt.group_sum, values, keys, groups, invalid="drop")


def print_line(*cells):
    print("".join(f"{format_cell(cell):>10}" for cell in cells), flush=True)


def with_outlier(array, outlier):
    changed = array * 1
    changed[len(array) // 3] = outlier
    return changed


def sweep_groups(inputs, length, group_counts):
    device, values = inputs.device, inputs.normal(length)
    print(f"\n{length:,} values: counts on the left, group sums on the right")
    print_line("groups", *[*PATTERNS, "worst", "peer"] * 2)
    for groups in group_counts:
        makers = (inputs.uniform_keys, inputs.zipf_keys, inputs.sorted_keys, inputs.equal_keys)
        patterns = [make(length, groups) for make in makers]
        uniform = patterns[0]
        # A count has no values, so its outlier is a key.
        count_times = [
            time_count(device, keys, groups)
            for keys in (*patterns, with_outlier(uniform, 2**31 - 1))
        ]
        sum_times = [time_group_sum(device, values, keys, groups) for keys in patterns]
        sum_times.append(time_group_sum(device, with_outlier(values, 1e30), uniform, groups))
        cells = []
        for times, weights in [(count_times, None), (sum_times, values)]:
            peer = timed(device, inputs.xp.bincount, uniform, weights, minlength=groups)
            cells += [*times, f"{max(times) / times[0]:.1f}x", peer]
        print_line(groups, *cells)


def sweep_lengths(inputs, lengths):
    device, values = inputs.device, inputs.normal(max(lengths))
    keys = {groups: inputs.uniform_keys(max(lengths), groups) for groups in GROUPS_BY_LENGTH}
    print("\nSums, then counts and group sums by the number of groups, with uniform keys")
    print_line("length", "sum", "peer", *GROUPS_BY_LENGTH * 2)
    for length in lengths:
        x = values[:length]
        print_line(
            length,
            timed(device, wt.sum, x),
            timed(device, x.sum),
            *(time_count(device, keys[groups][:length], groups) for groups in keys),
            *(time_group_sum(device, x, keys[groups][:length], groups) for groups in keys),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--groups", type=int, nargs="*", help="default: powers of two")
    parser.add_argument("--lengths", type=int, nargs="*", help="default: powers of four")
    arguments = parser.parse_args()

    length_bits, most_group_bits, most_length_bits = EXTENTS[arguments.device]
    groups, lengths = arguments.groups, arguments.lengths
    if groups is None and lengths is None:
        groups = [2**bits for bits in range(most_group_bits + 1)]
        lengths = [2**bits for bits in range(0, most_length_bits + 1, 2)]
    print(machine(arguments.device))
    if groups:
        sweep_groups(Inputs(arguments.device), 2**length_bits, groups)
    if lengths:
        sweep_lengths(Inputs(arguments.device), lengths)


if __name__ == "__main__":
    main()
