// Loops that do nothing but multiply, or nothing but read. Their rates are the GPU's ceilings.
// Each thread writes its sum, so that the compiler keeps the work.

#include "../reduce.cuh"

// 64 multiply-adds a round for each thread, in 16 independent chains.
KERNEL(256) probe_f32_arithmetic(float x, int rounds, float* out) {
    float sums[16];
#pragma unroll
    for (int chain = 0; chain < 16; chain++) sums[chain] = threadIdx.x + chain;
#pragma unroll 4
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 64; i++) sums[i % 16] = fmaf(sums[i % 16], x, x);
    }
    float total = 0.0f;
#pragma unroll
    for (int chain = 0; chain < 16; chain++) total += sums[chain];
    out[thread_in_grid()] = total;
}

// The grid sweeps `count` vectors of 16 bytes, a power of two, `passes` times.
KERNEL(256) probe_reading(const uint4* vectors, int count, int passes, unsigned* out) {
    unsigned sum = 0;
#pragma unroll 4
    for (size_t i = thread_in_grid(); i < size_t(count) * passes; i += gridDim.x * blockDim.x) {
        uint4 words = load_vector<uint4>(vectors + (i & (count - 1)));
        sum += words.x + words.y + words.z + words.w;
    }
    out[thread_in_grid()] = sum;
}
