// AdamW, in one pass over a parameter, its gradient and its two moments.

#include "../reduce.cuh"

struct AdamW {
    float beta1, beta2, epsilon, gradient_scale;
    // The learning rate with both bias corrections, and one minus the weight decay.
    float step_size, retained;
};

KERNEL(256) adamw(AdamW adam, const float* gradient, float* first, float* second, float* weights,
                  size_t count) {
    size_t i = thread_in_grid();
    if (i >= count) return;
    float g = adam.gradient_scale * gradient[i];
    float m = adam.beta1 * first[i] + (1.0f - adam.beta1) * g;
    float v = adam.beta2 * second[i] + (1.0f - adam.beta2) * g * g;
    weights[i] = adam.retained * weights[i] - adam.step_size * m / (sqrtf(v) + adam.epsilon);
    first[i] = m;
    second[i] = v;
}
