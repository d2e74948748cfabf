// Each tensor-core primitive alone, on one warp. If a product fails its selftest, these tell a
// misread fragment layout from a fault in the kernel.

#include "../reduce.cuh"

// Copies 32 rows of 16 bytes, the last as zeros, and writes each lane's four fragments.
KERNEL(32) probe_load_matrices(const uint4* rows, uint4* fragments) {
    using Rows = uint4[WARP];
    SHARED(Rows, staged);
    int lane = lane_index();
    copy_async(&staged[lane], rows + lane, lane < WARP - 1);
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();
    unsigned m[4];
    load_matrices(m, &staged[lane]);
    store_vector(fragments + lane, uint4{m[0], m[1], m[2], m[3]});
}

// out (16×8) = a (16×16) · bᵀ (b is 8×16)
KERNEL(32) probe_multiply_add(const float* a, const float* b, float* out) {
    int g = lane_index() / 4, t = lane_index() % 4 * 2;
    auto pair = [](const float* x, int row, int column) {
        return pack_bf16(x[16 * row + column], x[16 * row + column + 1]);
    };
    unsigned fragment[] = {pair(a, g, t), pair(a, g + 8, t), pair(a, g, t + 8),
                           pair(a, g + 8, t + 8)};
    float sums[4] = {};
    multiply_add(sums, fragment, pair(b, g, t), pair(b, g, t + 8));
#pragma unroll
    for (int i = 0; i < 4; i++) out[8 * (g + i / 2 * 8) + t + i % 2] = sums[i];
}
