// kernels/cuda/primitives.cuh for the host: the same names, with the checks that a GPU omits.
#pragma once

#include <math.h>

#include <type_traits>

#include "runtime.hpp"
#include "warp_operations.hpp"

#define KERNEL(threads) static void
#define DEVICE inline

// The reference is static so that a lambda uses it without capturing it, as on the device.
#define SHARED(Type, name)                                                             \
    static ::sim::SharedVariable& name##_variable = ::sim::declare_shared(sizeof(Type)); \
    static Type& name = *static_cast<Type*>(::sim::use_shared(name##_variable));       \
    ::sim::use_shared(name##_variable)

#define DYNAMIC_SHARED_BYTES(kernel, bytes) \
    static const bool kernel##_shared_bytes = ::sim::register_shared_bytes(#kernel, bytes);

namespace device {

// What CUDA C++ has built in.

static const sim::Dim3& threadIdx = sim::position.thread;
static const sim::Dim3& blockIdx = sim::position.block;
static const sim::Dim3& blockDim = sim::position.block_size;
static const sim::Dim3& gridDim = sim::position.grid_size;

struct alignas(8) float2 { float x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

template <class A, class B> std::common_type_t<A, B> min(A a, B b) {
    if constexpr (std::is_floating_point_v<decltype(a + b)>) return fmin(a, b);
    else return b < a ? b : a;
}

template <class A, class B> std::common_type_t<A, B> max(A a, B b) {
    if constexpr (std::is_floating_point_v<decltype(a + b)>) return fmax(a, b);
    else return a < b ? b : a;
}

inline float rsqrtf(float x) { return 1.0f / sqrtf(x); }

inline void __syncthreads(sim::Site site = {}) { sim::meet_block(site); }
inline void __syncwarp(sim::Site site = {}) { sim::meet_warp(sim::only_meet, nullptr, site); }

// The project's primitives.

template <class Type> Type& dynamic_shared() {
    return *static_cast<Type*>(sim::use_dynamic_shared(sizeof(Type)));
}

inline float float_from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }

inline float fast_exp(float x) { return expf(x); }

inline void require_alignment(const void* address, size_t bytes, const char* access) {
    if (reinterpret_cast<size_t>(address) % bytes == 0) return;
    sim::fault(sim::MISALIGNED_ADDRESS, "misaligned %zu-byte %s at %p", bytes, access, address);
}

template <class Vector> Vector load_vector(const void* from) {
    require_alignment(from, sizeof(Vector), "load");
    return *static_cast<const Vector*>(from);
}

template <class Vector> void store_vector(void* to, Vector value) {
    require_alignment(to, sizeof(Vector), "store");
    *static_cast<Vector*>(to) = value;
}

template <class Word> Word shuffle(Word value, int from_lane, sim::Site site = {}) {
    sim::Shuffle lane{__builtin_bit_cast(unsigned, value), from_lane};
    sim::meet_warp(sim::Shuffle::by_index, &lane, site);
    return __builtin_bit_cast(Word, lane.received);
}

template <class Word> Word shuffle_xor(Word value, int lane_mask, sim::Site site = {}) {
    sim::Shuffle lane{__builtin_bit_cast(unsigned, value), lane_mask};
    sim::meet_warp(sim::Shuffle::by_xor, &lane, site);
    return __builtin_bit_cast(Word, lane.received);
}

inline unsigned ballot(bool vote, sim::Site site = {}) {
    unsigned votes = vote;
    sim::meet_warp(sim::count_votes, &votes, site);
    return votes;
}

inline int lowest_set_bit(unsigned bits) { return __builtin_ffs(bits) - 1; }

#if __CUDA_ARCH__ >= 800

inline unsigned pack_bf16(float low, float high) {
    auto rounded = [](float value) {
        unsigned bits = __builtin_bit_cast(unsigned, value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return rounded(low) | rounded(high) << 16;
}

inline void copy_async(void* to, const void* from, bool inside) {
    require_alignment(to, 16, "cp.async destination");
    require_alignment(from, 16, "cp.async source");
    sim::start_copy(to, from, inside);
}

inline void commit_copies() { sim::commit_copies(); }

template <int Pending> void wait_for_copies() { sim::land_copies(Pending); }

inline void load_matrices(unsigned (&matrices)[4], const void* row, sim::Site site = {}) {
    require_alignment(row, 16, "ldmatrix row");
    if (!sim::is_shared(row)) sim::fault(sim::ILLEGAL_ADDRESS, "ldmatrix outside shared memory");
    // Each lane reads its own row, so that a bad address is blamed on the lane that gave it.
    sim::LoadMatrices lane;
    __builtin_memcpy(lane.row, row, sizeof lane.row);
    sim::meet_warp(sim::LoadMatrices::run, &lane, site);
    __builtin_memcpy(matrices, lane.matrices, sizeof matrices);
}

inline void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1,
                         sim::Site site = {}) {
    sim::MultiplyAdd lane{{a[0], a[1], a[2], a[3]}, {b0, b1}, sums};
    sim::meet_warp(sim::MultiplyAdd::run, &lane, site);
}

#endif

}  // namespace device

// Kernel files are compiled inside the namespace, but may name their own functions as `::name`.
using namespace device;
