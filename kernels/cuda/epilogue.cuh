// The output stage of a product: out = activation(scale · sum + [out] + bias) + residual.
#pragma once

#include "activation.cuh"

struct Epilogue {
    float* out;
    const float* bias;      // or null
    const float* residual;  // or null
    int rows, columns;
    float scale;
    unsigned accumulate;
    Activation activation;

    DEVICE float finish(int column, float sum, float earlier, float added) const {
        float value = fmaf(scale, sum, earlier) + (bias ? bias[column] : 0.0f);
        return activate(activation, value) + added;
    }

    // Ignores a place outside the output.
    DEVICE void store(int row, int column, float sum) const {
        if (row >= rows || column >= columns) return;
        size_t at = size_t(row) * columns + column;
        out[at] = finish(column, sum, accumulate ? out[at] : 0.0f, residual ? residual[at] : 0.0f);
    }

    // Stores an even column and the next, in one access where the rows are aligned for it.
    DEVICE void store_pair(int row, int column, float first, float second) const {
        if (columns % 2) {
            store(row, column, first);
            store(row, column + 1, second);
        } else if (row < rows && column < columns) {
            size_t at = size_t(row) * columns + column;
            float2 earlier = accumulate ? load_vector<float2>(out + at) : float2{0.0f, 0.0f};
            float2 added = residual ? load_vector<float2>(residual + at) : float2{0.0f, 0.0f};
            store_vector(out + at, float2{finish(column, first, earlier.x, added.x),
                                          finish(column + 1, second, earlier.y, added.y)});
        }
    }
};
