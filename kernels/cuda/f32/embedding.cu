// Moving rows by index: embeddings, their gradient, and writes to a key/value cache.
// Each has a block for each index.

#include "../reduce.cuh"

// out[i] = scale · table[ids[i]]
KERNEL(128) embed(const float* table, int width, const int* ids, float scale, float* out) {
    const float* row = table + size_t(ids[blockIdx.x]) * width;
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        out[size_t(blockIdx.x) * width + i] = scale * row[i];
    }
}

// The same, from the bf16 weights of a tied output projection.
KERNEL(128) embed_rounded(const unsigned short* table, int padded_width, int width, const int* ids,
                          float scale, float* out) {
    const unsigned short* row = table + size_t(ids[blockIdx.x]) * padded_width;
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        out[size_t(blockIdx.x) * width + i] = scale * float_from_bits(unsigned(row[i]) << 16);
    }
}

// d_table[ids[i]] += scale · d_out[i]. Ids repeat, and atomics would add them in a different order
// on every run. So an id's first block adds all of its rows, finding them 32 at a time, and its
// other blocks leave. The grid's y axis divides the columns.
KERNEL(128) embed_backward(const float* d_out, int width, const int* ids, int count, float scale,
                           float* d_table) {
    int id = ids[blockIdx.x], column = blockIdx.y * blockDim.x + threadIdx.x;
    float sum = 0.0f;
    for (int first = 0; first < count; first += WARP) {
        unsigned matches = ballot(first + lane_index() < count && ids[first + lane_index()] == id);
        for (; matches; matches &= matches - 1) {
            int row = first + lowest_set_bit(matches);
            if (row < blockIdx.x) return;
            if (column < width) sum += d_out[size_t(row) * width + column];
        }
    }
    if (column < width) d_table[size_t(id) * width + column] += scale * sum;
}

// table[rows[i]] = x[i]
KERNEL(128) scatter_rows(const float* x, int width, const int* rows, float* table) {
    float* row = table + size_t(rows[blockIdx.x]) * width;
    for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] = x[size_t(blockIdx.x) * width + i];
}
