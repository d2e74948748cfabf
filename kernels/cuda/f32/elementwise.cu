// Kernels that treat each value alone: one thread for each.

#include "../activation.cuh"
#include "../reduce.cuh"

KERNEL(256) fill(float value, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] = value;
}

KERNEL(256) copy(const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] = x[i];
}

KERNEL(256) add(const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] += x[i];
}

KERNEL(256) activation(Activation kind, const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] = activate(kind, x[i]);
}

KERNEL(256) activation_backward(Activation kind, const float* x, float* gradient, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) gradient[i] *= slope(kind, x[i]);
}

// GELU in its tanh form, which is x·σ(u) for a cubic u of x.
struct TanhGelu {
    float value, slope;

    DEVICE TanhGelu(float x) {
        constexpr float LINEAR = 1.5957692f, CUBIC = 0.044715f * LINEAR;
        float small = expf(-fabsf(x * (LINEAR + CUBIC * x * x))), inverse = 1.0f / (1.0f + small);
        float sigmoid = x > 0.0f ? inverse : small * inverse;
        value = x * sigmoid;
        slope = sigmoid + x * small * inverse * inverse * (LINEAR + 3.0f * CUBIC * x * x);
    }
};

KERNEL(256) gated_gelu(const float* gate, const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] = TanhGelu(gate[i]).value * x[i];
}

// Turns the output's gradient into the gate's, in place.
KERNEL(256) gated_gelu_backward(const float* gate, const float* x, float* gradient, float* d_x,
                                size_t count) {
    size_t i = thread_in_grid();
    if (i >= count) return;
    TanhGelu gelu(gate[i]);
    d_x[i] = gradient[i] * gelu.value;
    gradient[i] *= gelu.slope * x[i];
}

// Not an Activation: only a classifier's head needs it, and every product's epilogue would grow.
KERNEL(256) tanh_forward(const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) out[i] = tanhf(x[i]);
}

KERNEL(256) tanh_backward(const float* out, float* gradient, size_t count) {
    size_t i = thread_in_grid();
    if (i < count) gradient[i] *= 1.0f - out[i] * out[i];
}

// The mask is the CPU's: SplitMix64's output function of the seed and the position.
KERNEL(256) dropout(float rate, unsigned long long seed, const float* x, float* out, size_t count) {
    size_t i = thread_in_grid();
    if (i >= count) return;
    unsigned long long bits = seed + i * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebull;
    bool kept = int(bits >> 40) >= int(rate * (1 << 24));
    out[i] = kept ? x[i] * (1.0f / (1.0f - rate)) : 0.0f;
}
