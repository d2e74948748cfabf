// Reductions over a warp or a block. Every thread gets the result, and the order of the
// operations is fixed, so results do not vary from run to run.
#pragma once

#include <primitives.cuh>

constexpr int WARP = 32;

DEVICE int lane_index() { return threadIdx.x % WARP; }

// Counts along the grid's x axis, for kernels that give each warp a task of its own.
DEVICE int warp_in_grid() { return blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP; }

DEVICE size_t thread_in_grid() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

DEVICE float minus_infinity() { return float_from_bits(0xff800000); }

// A reducible type says how two values combine, and how one crosses between lanes.

struct Sum {
    float value;

    DEVICE Sum with(Sum other) const { return {value + other.value}; }
    DEVICE Sum across(int mask) const { return {shuffle_xor(value, mask)}; }
};

struct Max {
    float value;

    DEVICE Max with(Max other) const { return {fmaxf(value, other.value)}; }
    DEVICE Max across(int mask) const { return {shuffle_xor(value, mask)}; }
};

// The largest value and its index. Of equal values, the lowest index wins.
struct Best {
    float value;
    int index;

    static DEVICE Best none() { return {minus_infinity(), 0x7fffffff}; }
    DEVICE bool beats(Best other) const {
        return value > other.value || (value == other.value && index < other.index);
    }
    DEVICE Best with(Best other) const { return other.beats(*this) ? other : *this; }
    DEVICE Best across(int mask) const {
        return {shuffle_xor(value, mask), shuffle_xor(index, mask)};
    }
};

// Over each aligned group of `Lanes` lanes.
template <int Lanes = WARP, class Value> DEVICE Value warp_reduce(Value value) {
#pragma unroll
    for (int mask = Lanes / 2; mask > 0; mask /= 2) value = value.with(value.across(mask));
    return value;
}

DEVICE float warp_sum(float value) { return warp_reduce(Sum{value}).value; }
DEVICE float warp_max(float value) { return warp_reduce(Max{value}).value; }

template <class Value> DEVICE Value block_reduce(Value value) {
    using OneForEachWarp = Value[WARP];
    SHARED(OneForEachWarp, of_warp);
    value = warp_reduce(value);
    if (lane_index() == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < blockDim.x / WARP; warp++) value = value.with(of_warp[warp]);
    // The next reduction writes the same memory.
    __syncthreads();
    return value;
}

DEVICE float block_sum(float value) { return block_reduce(Sum{value}).value; }
DEVICE float block_max(float value) { return block_reduce(Max{value}).value; }
