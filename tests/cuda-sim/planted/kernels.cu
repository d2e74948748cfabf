// Kernels that are correct unless `faulty`. All run as blocks of 64 threads.

#include <primitives.cuh>

struct Job {
    int faulty;
    const float* in;
    float* out;
};

using Tile = float[64];

KERNEL(64) copy(Job job) { job.out[threadIdx.x] = job.in[threadIdx.x]; }

// Right by luck whenever thread 0 runs first.
KERNEL(64) broadcast(Job job) {
    SHARED(float, first);
    if (threadIdx.x == 0) first = job.in[0];
    if (!job.faulty) __syncthreads();
    job.out[threadIdx.x] = job.in[threadIdx.x] + first;
}

KERNEL(64) write_past_end(Job job) { job.out[threadIdx.x + job.faulty] = job.in[threadIdx.x]; }

KERNEL(64) write_before_start(Job job) {
    job.out[int(threadIdx.x) - job.faulty] = job.in[threadIdx.x];
}

KERNEL(64) read_past_end(Job job) { job.out[threadIdx.x] = job.in[threadIdx.x + job.faulty]; }

KERNEL(64) write_past_shared(Job job) {
    SHARED(Tile, tile);
    tile[threadIdx.x + job.faulty] = job.in[threadIdx.x];
    __syncthreads();
    job.out[threadIdx.x] = tile[threadIdx.x];
}

// The second block counts on what the first left behind.
KERNEL(64) stale_shared(Job job) {
    SHARED(Tile, tile);
    if (!job.faulty || blockIdx.x == 0) tile[threadIdx.x] = job.in[threadIdx.x];
    __syncthreads();
    if (blockIdx.x == 1) job.out[threadIdx.x] = tile[threadIdx.x];
}

KERNEL(64) copy_vectors(Job job) {
    if (threadIdx.x >= 16) return;
    int i = 4 * threadIdx.x;
    store_vector(job.out + i, load_vector<float4>(job.in + i + job.faulty));
}

KERNEL(64) large_static_shared(Job job) {
    using Large = float[12 << 10];
    SHARED(Large, large);
    large[threadIdx.x] = job.in[threadIdx.x];
    job.out[threadIdx.x] = large[threadIdx.x];
}

using Huge = float[16 << 10];
DYNAMIC_SHARED_BYTES(large_dynamic_shared, sizeof(Huge))

KERNEL(64) large_dynamic_shared(Job job) {
    auto& huge = dynamic_shared<Huge>();
    huge[256 * threadIdx.x] = job.in[threadIdx.x];
    job.out[threadIdx.x] = huge[256 * threadIdx.x];
}

KERNEL(64) return_before_barrier(Job job) {
    job.out[threadIdx.x] = job.in[threadIdx.x];
    if (job.faulty && threadIdx.x >= 32) return;
    __syncthreads();
}

KERNEL(64) different_barriers(Job job) {
    job.out[threadIdx.x] = job.in[threadIdx.x];
    if (job.faulty && threadIdx.x >= 32) {
        __syncthreads();
    } else {
        __syncthreads();
    }
}

// Each value goes to a neighbour and comes back. A whole warp may leave early; half of one may not.
KERNEL(64) shuffle_in_part(Job job) {
    float value = job.out[threadIdx.x] = job.in[threadIdx.x];
    if (threadIdx.x >= (job.faulty ? 16 : 32)) return;
    value = shuffle(shuffle_xor(value, 5), threadIdx.x ^ 5);
    job.out[threadIdx.x] = lowest_set_bit(ballot(threadIdx.x >= 7)) == 7 ? value : -1;
}

// With one group allowed to be pending, the second half has not arrived.
KERNEL(64) read_before_wait(Job job) {
    SHARED(Tile, tile);
    for (int half = 0; half < 2; half++) {
        int i = 32 * half + 4 * threadIdx.x;
        if (threadIdx.x < 8) copy_async(tile + i, job.in + i, true);
        commit_copies();
    }
    job.faulty ? wait_for_copies<1>() : wait_for_copies<0>();
    __syncthreads();
    job.out[threadIdx.x] = tile[threadIdx.x];
}

// out (16×8) = A (16×16) · B (16×8), with A, B transposed and out all column-major. Fragments are
// addressed by CUTLASS's strides, where the simulator follows the PTX manual's formulas.
KERNEL(64) tensor_product(Job job) {
    if (threadIdx.x >= 32) return;
    const float *a = job.in, *b = job.in + 256;
    int lane = threadIdx.x, quad = lane % 4, group = lane / 4;

    using Rows = unsigned[16][8];
    SHARED(Rows, rows);
    for (int i = lane; i < 128; i += 32) {
        int m = i / 8, k = i % 8 * 2;
        rows[m][k / 2] = pack_bf16(a[m + 16 * k], a[m + 16 * (k + 1)]);
    }
    __syncwarp();
    unsigned loaded[4], by_strides[4], b_pairs[2];
    load_matrices(loaded, &rows[lane % 16][lane / 16 * 4]);
    for (int i = 0; i < 4; i++) {
        int at = 32 * quad + group + 8 * (i % 2) + 128 * (i / 2);
        by_strides[i] = pack_bf16(a[at], a[at + 16]);
    }
    for (int i = 0; i < 2; i++) {
        int at = 16 * quad + group + 64 * (i ^ job.faulty);
        b_pairs[i] = pack_bf16(b[at], b[at + 8]);
    }

    float sums[4] = {};
    multiply_add(sums, loaded, b_pairs[0], b_pairs[1]);
    multiply_add(sums, by_strides, b_pairs[0], b_pairs[1]);
    for (int i = 0; i < 4; i++) {
        job.out[32 * quad + group + 16 * (i % 2) + 8 * (i / 2)] = sums[i] / 2;
    }
}
