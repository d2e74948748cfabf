// Turns an f32 matrix into an operand of matmul_bf16.cu: bf16 and row-major, with the depth padded
// by zeros to a multiple of 64. Each thread writes one 16-byte chunk of eight depths.

#include "../reduce.cuh"

DEVICE uint4 round_chunk(const float (&x)[8]) {
    return uint4{pack_bf16(x[0], x[1]), pack_bf16(x[2], x[3]), pack_bf16(x[4], x[5]),
                 pack_bf16(x[6], x[7])};
}

KERNEL(256) round_rows(const float* x, int rows, int depth, int padded_depth, uint4* out) {
    size_t chunk = thread_in_grid(), row = chunk / (padded_depth / 8);
    if (row >= rows) return;
    int first = chunk % (padded_depth / 8) * 8;
    const float* source = x + row * depth;
    if (depth % 8 == 0 && first < depth) {
        float4 a = load_vector<float4>(source + first), b = load_vector<float4>(source + first + 4);
        store_vector(out + chunk, round_chunk({a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}));
        return;
    }
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; i++) values[i] = first + i < depth ? source[first + i] : 0.0f;
    store_vector(out + chunk, round_chunk(values));
}

// `x` is depth × rows. A block turns 64 depths of 32 rows around in shared memory, so that both
// its reads and its writes are whole cache lines.
KERNEL(256) round_columns(const float* x, int rows, int depth, int padded_depth, uint4* out) {
    using Patch = float[WARP][64 + 1];
    SHARED(Patch, patch);
    int slices = padded_depth / 64;
    int first_row = blockIdx.x / slices * WARP, first_depth = blockIdx.x % slices * 64;

    int row = first_row + lane_index();
#pragma unroll
    for (int i = 0; i < 8; i++) {
        int k = threadIdx.x / WARP + 8 * i;
        bool inside = row < rows && first_depth + k < depth;
        patch[lane_index()][k] = inside ? x[size_t(first_depth + k) * rows + row] : 0.0f;
    }
    __syncthreads();

    int own_row = threadIdx.x / 8, first = threadIdx.x % 8 * 8;
    if (first_row + own_row >= rows) return;
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; i++) values[i] = patch[own_row][first + i];
    size_t at = size_t(first_row + own_row) * padded_depth + first_depth + first;
    store_vector(out + at / 8, round_chunk(values));
}
