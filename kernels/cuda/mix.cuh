// The product of a sentence's own square matrix with its rows: out_i = Σ_j weight(i, j) · x_j.
//
// A block takes one strip of a sentence (grid x) and 128 columns (grid y). It stages 32 source rows
// at a time in shared memory. A warp sums four output rows in registers, so each value read from
// there feeds four multiply-adds, and it skips every source to which all four give zero weight.
// Sources are added in order.
#pragma once

#include "reduce.cuh"

// Up to STRIP_ROWS rows of one sentence, from its row `offset` on.
struct alignas(16) Strip {
    int first_row, rows;  // of the whole sentence
    unsigned first_pair;  // where its rows × rows matrix starts
    int offset;

    DEVICE size_t pair(int row, int column) const {
        return first_pair + size_t(row) * rows + column;
    }
};

constexpr int STRIP_ROWS = 32;
constexpr int ROWS_PER_WARP = 4;
constexpr int STRIP_WARPS = STRIP_ROWS / ROWS_PER_WARP;
constexpr int STRIP_THREADS = STRIP_WARPS * WARP;
constexpr int QUAD = 4;
constexpr int TILE_COLUMNS = QUAD * WARP;

// Four values that move to and from shared memory in one access.
struct alignas(16) Quad {
    float at[QUAD];

    DEVICE void add_scaled(float factor, const Quad& other) {
#pragma unroll
        for (int k = 0; k < QUAD; k++) at[k] += factor * other.at[k];
    }
};

DEVICE int warp_index() { return threadIdx.x / WARP; }

// Counts from the start of the sentence.
DEVICE int first_row_of_warp(Strip strip) { return strip.offset + ROWS_PER_WARP * warp_index(); }

// A lane's four columns of a tile. They are 32 apart, so a warp's accesses coalesce at any width.
struct Columns {
    int width, tile;

    DEVICE int column(int k) const { return tile * TILE_COLUMNS + k * WARP + lane_index(); }

    // Zero beyond the width, or if not `inside`.
    DEVICE Quad load(const float* matrix, size_t row, bool inside = true) const {
        Quad quad;
#pragma unroll
        for (int k = 0; k < QUAD; k++) {
            quad.at[k] = inside && column(k) < width ? matrix[row * width + column(k)] : 0.0f;
        }
        return quad;
    }

    DEVICE void store(float* matrix, size_t row, const Quad& quad) const {
#pragma unroll
        for (int k = 0; k < QUAD; k++) {
            if (column(k) < width) matrix[row * width + column(k)] = quad.at[k];
        }
    }
};

// A warp's output rows.
using RowSums = Quad[ROWS_PER_WARP];

DEVICE void store_rows(Strip strip, Columns columns, const RowSums& sums, float* out) {
#pragma unroll
    for (int r = 0; r < ROWS_PER_WARP; r++) {
        int row = first_row_of_warp(strip) + r;
        if (row < strip.rows) columns.store(out, strip.first_row + row, sums[r]);
    }
}

struct MixTile {
    Quad sources[WARP][WARP];         // [source][lane]
    Quad weights[STRIP_WARPS][WARP];  // [warp][source], one for each of the warp's rows
};

struct Unchanged {
    DEVICE Quad operator()(const Quad& x) const { return x; }
};

// sums[i] += Σ_j weight(i, j) · transform(x[j]), where i and j count from the sentence's start.
template <class Weight, class Transform = Unchanged>
DEVICE void mix(MixTile& tile, Strip strip, Columns columns, const float* x, RowSums& sums,
                Weight weight, Transform transform = {}) {
    int warp = warp_index(), lane = lane_index();
    for (int first = 0; first < strip.rows; first += WARP) {
        // All the loads come before any use, so that their latencies overlap.
        Quad loaded[ROWS_PER_WARP], weights;
        bool wanted = false;
#pragma unroll
        for (int r = 0; r < ROWS_PER_WARP; r++) {
            int source = first + r * STRIP_WARPS + warp, row = first_row_of_warp(strip) + r;
            loaded[r] = columns.load(x, strip.first_row + source, source < strip.rows);
            bool inside = row < strip.rows && first + lane < strip.rows;
            weights.at[r] = inside ? weight(row, first + lane) : 0.0f;
            wanted |= weights.at[r] != 0.0f;
        }
#pragma unroll
        for (int r = 0; r < ROWS_PER_WARP; r++) {
            int source = r * STRIP_WARPS + warp;
            if (first + source < strip.rows) tile.sources[source][lane] = transform(loaded[r]);
        }
        tile.weights[warp][lane] = weights;
        __syncthreads();

        for (unsigned left = ballot(wanted); left != 0; left &= left - 1) {
            int source = lowest_set_bit(left);
            Quad values = tile.sources[source][lane], factors = tile.weights[warp][source];
#pragma unroll
            for (int r = 0; r < ROWS_PER_WARP; r++) sums[r].add_scaled(factors.at[r], values);
        }
        __syncthreads();
    }
}
