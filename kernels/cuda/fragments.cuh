// A warp's 16-row pieces of an attention head, held in registers in the layouts of `multiply_add`.
//
// Sentences are about 20 tokens, so a row is used once or twice and shared memory would not pay.
// Fragments are read straight from the f32 matrices and rounded to bf16 on the way. Heads have an
// even width of at most 64; missing rows and columns read as zero.
#pragma once

#include "attention.cuh"

constexpr int TILE = 16, MAX_HEAD_WIDTH = 64;
// The lanes that hold one row of a product.
constexpr int ROW_LANES = 4;

// Up to 16 rows of this warp's head, in any matrix of queries' or keys' shape.
struct Window {
    size_t start;
    int rows, stride, width;

    DEVICE Window(const Attention& attention, int first_row, int rows)
        : start(size_t(first_row) * attention.width() + own_head() * attention.head_width),
          rows(rows),
          stride(attention.width()),
          width(attention.head_width) {}

    DEVICE bool holds(int row, int column) const { return row < rows && column < width; }
    DEVICE size_t at(int row, int column) const { return start + row * stride + column; }
};

// A 16×16 product. Entry i of this lane's eight is at `row(i)` and `column(i)`.
struct Square {
    float halves[2][4] = {};

    static constexpr int ENTRIES = 8;
    // Which of this lane's two rows.
    static DEVICE int side(int i) { return i / 2 % 2; }
    static DEVICE int row(int i) { return lane_index() / 4 + 8 * side(i); }
    static DEVICE int column(int i) { return i / 4 * 8 + lane_index() % 4 * 2 + i % 2; }
    DEVICE float& operator[](int i) { return halves[i / 4][i % 4]; }

    DEVICE float row_max(int side) const {
        float own = fmaxf(fmaxf(halves[0][2 * side], halves[0][2 * side + 1]),
                          fmaxf(halves[1][2 * side], halves[1][2 * side + 1]));
        return warp_reduce<ROW_LANES>(Max{own}).value;
    }
};

// A window's rows, as A fragments. The same registers are the B fragments of its transpose.
struct Rows {
    unsigned fragments[MAX_HEAD_WIDTH / 16][4];

    DEVICE Rows(const float* matrix, const Window& window) {
#pragma unroll
        for (int k = 0; k < MAX_HEAD_WIDTH / 16; k++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int row = Square::row(2 * i), column = 16 * k + Square::column(2 * i);
                float2 pair = {0.0f, 0.0f};
                if (window.holds(row, column)) {
                    pair = load_vector<float2>(matrix + window.at(row, column));
                }
                fragments[k][i] = pack_bf16(pair.x, pair.y);
            }
        }
    }

    DEVICE Square times_transposed(const Rows& other) const {
        Square product;
#pragma unroll
        for (int k = 0; k < MAX_HEAD_WIDTH / 16; k++) {
            const unsigned(&b)[4] = other.fragments[k];
            multiply_add(product.halves[0], fragments[k], b[0], b[2]);
            multiply_add(product.halves[1], fragments[k], b[1], b[3]);
        }
        return product;
    }
};

// Sixteen weighted sums of rows.
struct Mixtures {
    float sums[MAX_HEAD_WIDTH / 8][4] = {};

    DEVICE void scale(int side, float factor) {
#pragma unroll
        for (auto& sum : sums) {
            sum[2 * side] *= factor;
            sum[2 * side + 1] *= factor;
        }
    }

    // A product's layout is that of an A fragment, so the weights never leave their registers.
    DEVICE void add(Square weights, const float* matrix, const Window& window) {
        unsigned a[4];
#pragma unroll
        for (int i = 0; i < 4; i++) a[i] = pack_bf16(weights[2 * i], weights[2 * i + 1]);
#pragma unroll
        for (int j = 0; j < MAX_HEAD_WIDTH / 8; j++) {
            int row = lane_index() % 4 * 2, column = 8 * j + lane_index() / 4;
            auto value = [&](int below) {
                bool inside = window.holds(row + below, column);
                return inside ? matrix[window.at(row + below, column)] : 0.0f;
            };
            multiply_add(sums[j], a, pack_bf16(value(0), value(1)), pack_bf16(value(8), value(9)));
        }
    }

    DEVICE void store(float* matrix, const Window& window, float factor) const {
#pragma unroll
        for (int j = 0; j < MAX_HEAD_WIDTH / 8; j++) {
#pragma unroll
            for (int i = 0; i < 4; i += 2) {
                int row = Square::row(i), column = 8 * j + Square::column(i);
                if (!window.holds(row, column)) continue;
                float2 pair = {factor * sums[j][i], factor * sums[j][i + 1]};
                store_vector(matrix + window.at(row, column), pair);
            }
        }
    }
};
