// A loop of nothing but tensor-core products. Its rate is the ceiling for kernels that use
// mma.sync, as ours do; an H100 has faster instructions.

#include "../reduce.cuh"

// Eight independent 16×8×16 products a round for each warp.
KERNEL(256) probe_bf16_arithmetic(float x, int rounds, float* out) {
    unsigned pair = pack_bf16(x * lane_index(), -x);
    unsigned fragment[] = {pair, pair, pair, pair};
    float sums[8][4];
#pragma unroll
    for (int i = 0; i < 32; i++) sums[i / 4][i % 4] = i;
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int chain = 0; chain < 8; chain++) multiply_add(sums[chain], fragment, pair, pair);
    }
    float total = 0.0f;
#pragma unroll
    for (int i = 0; i < 32; i++) total += sums[i / 4][i % 4];
    out[thread_in_grid()] = total;
}
