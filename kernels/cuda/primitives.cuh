// Everything that a kernel needs from the hardware. The simulator has a header of the same name,
// and compiles the kernels against that; no other file differs between the two.
//
// Kernels may also use threadIdx, blockIdx, blockDim, gridDim, __syncthreads, __syncwarp, float2,
// float4, uint4, min, max and the C library's float functions.
#pragma once

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define DEVICE __device__ __forceinline__

// One value of `Type` for the block.
#define SHARED(Type, name) __shared__ __align__(16) Type name

// Shared memory beyond 48 KB must be asked for at launch. The host reads its size from the PTX.
#define DYNAMIC_SHARED_BYTES(kernel, bytes) \
    extern "C" { __device__ unsigned kernel##_shared_bytes = bytes; }

template <class Type> DEVICE Type& dynamic_shared() {
    extern __shared__ __align__(128) unsigned char dynamic_bytes[];
    return *reinterpret_cast<Type*>(dynamic_bytes);
}

DEVICE float float_from_bits(unsigned bits) { return __uint_as_float(bits); }

// Within a few units in the last place for the arguments of a softmax.
DEVICE float fast_exp(float x) { return __expf(x); }

// One access of 8 or 16 bytes, at an address that is a multiple of its size.
template <class Vector> DEVICE Vector load_vector(const void* from) {
    return *static_cast<const Vector*>(from);
}

template <class Vector> DEVICE void store_vector(void* to, Vector value) {
    *static_cast<Vector*>(to) = value;
}

// All 32 lanes of a warp must reach each of these together. `Word` is float, int or unsigned.

template <class Word> DEVICE Word shuffle(Word value, int from_lane) {
    return __shfl_sync(0xffffffff, value, from_lane);
}

template <class Word> DEVICE Word shuffle_xor(Word value, int lane_mask) {
    return __shfl_xor_sync(0xffffffff, value, lane_mask);
}

// Bit i is lane i's vote.
DEVICE unsigned ballot(bool vote) { return __ballot_sync(0xffffffff, vote); }

DEVICE int lowest_set_bit(unsigned bits) { return __ffs(bits) - 1; }

#if __CUDA_ARCH__ >= 800

// Two values rounded to the nearest bf16, ties to even, with `low` in the low half.
DEVICE unsigned pack_bf16(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Starts a 16-byte copy from global to shared memory, or of zeros if not `inside`.
DEVICE void copy_async(void* to, const void* from, bool inside) {
    unsigned address = __cvta_generic_to_shared(to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(address), "l"(from), "r"(inside ? 16 : 0) : "memory");
}

// Closes a group of this thread's copies.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns once at most `Pending` of this thread's latest groups are unfinished.
template <int Pending> DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
}

// Loads four 8×8 bf16 matrices from shared memory. Lane 8m + r points to row r of matrix m, and
// lane l gets columns 2(l % 4) and the next of row l / 4 of each.
DEVICE void load_matrices(unsigned (&matrices)[4], const void* row) {
    unsigned address = __cvta_generic_to_shared(row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(address) : "memory");
}

// sums (16×8, f32) += A (16×16, bf16) · B (16×8, bf16). With g = lane / 4 and t = 2(lane % 4):
//   a:    A[g][t..]  A[g + 8][t..]  A[g][t + 8..]  A[g + 8][t + 8..]   two columns in each
//   b:    B[t..][g]  B[t + 8..][g]                                     two rows in each
//   sums: [g][t]  [g][t + 1]  [g + 8][t]  [g + 8][t + 1]
DEVICE void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif
