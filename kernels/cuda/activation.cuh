// Activations and their slopes.
#pragma once

#include <primitives.cuh>

enum Activation : unsigned { IDENTITY, GELU, RELU };

DEVICE float normal_cdf(float x) { return 0.5f * (1.0f + erff(x * 0.70710678f)); }

DEVICE float activate(Activation activation, float x) {
    if (activation == GELU) return x * normal_cdf(x);
    // Unlike fmaxf, this keeps a NaN, so that a diverged run is noticed.
    return activation == RELU && x < 0.0f ? 0.0f : x;
}

DEVICE float slope(Activation activation, float x) {
    if (activation == GELU) return normal_cdf(x) + x * 0.39894228f * expf(-0.5f * x * x);
    return activation == RELU && x <= 0.0f ? 0.0f : 1.0f;
}
