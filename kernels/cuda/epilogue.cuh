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

    // Stores consecutive rows of one column, ignoring places outside the output. The loads all come
    // first: the compiler may not move one past a store, and each would wait for the one before.
    template <int Rows>
    DEVICE void store(int first_row, int column, const float (&sums)[Rows]) const {
        if (column >= columns) return;
        size_t first = size_t(first_row) * columns + column;
        float shift = bias ? bias[column] : 0.0f, earlier[Rows], added[Rows];
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            bool inside = first_row + i < rows;
            earlier[i] = inside && accumulate ? out[first + i * columns] : 0.0f;
            added[i] = inside && residual ? residual[first + i * columns] : 0.0f;
        }
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            float value = activate(activation, fmaf(scale, sums[i], earlier[i]) + shift);
            if (first_row + i < rows) out[first + i * columns] = value + added[i];
        }
    }
};
