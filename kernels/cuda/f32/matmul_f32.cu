// out = epilogue(X · Wᵀ) in f32, without tensor cores.
//
// Either operand may be transposed: it is given by its strides. A block computes 64×64 outputs,
// 4×4 on each thread, from slices of 16 depths in shared memory. The next slice is fetched into
// registers meanwhile. Every output is one chain of fused multiply-adds in depth order, so a row's
// result does not depend on the other rows.

#include "../epilogue.cuh"

constexpr int THREADS = 256, TILE = 64, SLICE = 16, PATCH = 4;
constexpr int FETCHES = TILE * SLICE / THREADS;

struct Operand {
    const float* values;
    int rows, depth;
    unsigned transposed;
};

// Depth comes first, so that a thread's four rows are one vector. The padding spreads the writes
// of a row-major operand over the banks.
using Slice = float[SLICE][TILE + 4];

// One thread's share of a slice. Neighbouring threads read neighbouring addresses.
struct Fetch {
    float values[FETCHES];

    static DEVICE int row(const Operand& from, int i) {
        int index = threadIdx.x + i * THREADS;
        return from.transposed ? index % TILE : index / SLICE;
    }

    static DEVICE int depth(const Operand& from, int i) {
        int index = threadIdx.x + i * THREADS;
        return from.transposed ? index / TILE : index % SLICE;
    }

    DEVICE void read(const Operand& from, int first_row, int first_depth) {
#pragma unroll
        for (int i = 0; i < FETCHES; i++) {
            int r = first_row + row(from, i), k = first_depth + depth(from, i);
            size_t at = from.transposed ? size_t(k) * from.rows + r : size_t(r) * from.depth + k;
            values[i] = r < from.rows && k < from.depth ? from.values[at] : 0.0f;
        }
    }

    DEVICE void write(const Operand& from, Slice& to) const {
#pragma unroll
        for (int i = 0; i < FETCHES; i++) to[depth(from, i)][row(from, i)] = values[i];
    }
};

KERNEL(256) matmul_f32(Operand x, Operand weights, Epilogue epilogue) {
    SHARED(Slice, x_slice);
    SHARED(Slice, weight_slice);
    int row_tiles = (x.rows + TILE - 1) / TILE;
    int first_row = blockIdx.x % row_tiles * TILE, first_column = blockIdx.x / row_tiles * TILE;
    int row = threadIdx.x / (TILE / PATCH) * PATCH, column = threadIdx.x % (TILE / PATCH) * PATCH;

    // By column, then row.
    float sums[PATCH][PATCH] = {};
    Fetch next_x, next_weights;
    next_x.read(x, first_row, 0);
    next_weights.read(weights, first_column, 0);
    for (int first_depth = 0; first_depth < x.depth; first_depth += SLICE) {
        next_x.write(x, x_slice);
        next_weights.write(weights, weight_slice);
        __syncthreads();
        next_x.read(x, first_row, first_depth + SLICE);
        next_weights.read(weights, first_column, first_depth + SLICE);
        // Decoding has few rows, and then most warps only fetch.
        if (first_row + row < x.rows) {
#pragma unroll
            for (int k = 0; k < SLICE; k++) {
                float4 a = load_vector<float4>(&x_slice[k][row]);
                float4 b = load_vector<float4>(&weight_slice[k][column]);
                float left[] = {a.x, a.y, a.z, a.w}, right[] = {b.x, b.y, b.z, b.w};
#pragma unroll
                for (int i = 0; i < PATCH; i++) {
#pragma unroll
                    for (int j = 0; j < PATCH; j++) {
                        sums[j][i] = fmaf(left[i], right[j], sums[j][i]);
                    }
                }
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int j = 0; j < PATCH; j++) {
        epilogue.store(first_row + row, first_column + column + j, sums[j]);
    }
}
