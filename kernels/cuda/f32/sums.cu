// Plain sums, each in a fixed order.

#include "../reduce.cuh"

// Adds every row of `x` to `out`: the gradient of a bias. A block takes eight columns, which is
// one 32-byte sector of each row, so that even a narrow matrix makes many blocks.
KERNEL(256) add_column_sums(const float* x, int rows, int width, float* out) {
    constexpr int COLUMNS = 8;
    using Partial = float[COLUMNS][WARP + 1];
    SHARED(Partial, partial);
    int column = blockIdx.x * COLUMNS + threadIdx.x % COLUMNS;
    float sum = 0.0f;
    if (column < width) {
#pragma unroll 8
        for (int row = threadIdx.x / COLUMNS; row < rows; row += WARP) {
            sum += x[size_t(row) * width + column];
        }
    }
    partial[threadIdx.x % COLUMNS][threadIdx.x / COLUMNS] = sum;
    __syncthreads();

    // Now a warp for each column.
    sum = warp_sum(partial[threadIdx.x / WARP][lane_index()]);
    if (lane_index() == 0 && warp_in_grid() < width) out[warp_in_grid()] += sum;
}

// Each block sums its own `share` of the values. The host adds the blocks' results in f64.
KERNEL(256) sum_of_squares(const float* x, size_t count, size_t share, float* out) {
    size_t end = (blockIdx.x + 1) * share;
    float sum = 0.0f;
#pragma unroll 8
    for (size_t i = blockIdx.x * share + threadIdx.x; i < end && i < count; i += blockDim.x) {
        sum = fmaf(x[i], x[i], sum);
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
