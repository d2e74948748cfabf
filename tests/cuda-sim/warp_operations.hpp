// The instructions that the 32 lanes of a warp execute together. Each gets every lane's operands.
//
// The mma layout is the PTX ISA manual's ("Matrix Fragments for mma.m16n8k16 with floating point
// type"). CUTLASS writes the same maps as strides into a column-major tile, quoted below from
// MMA_Traits<SM80_16x8x16_F16F16F16F16_TN> and Copy_Traits<SM75_U32x4_LDSM_N>.
#pragma once

#include "runtime.hpp"

namespace sim {

template <class Operands> Operands& operands(void* const* lanes, int lane) {
    return *static_cast<Operands*>(lanes[lane]);
}

inline void only_meet(void* const*) {}

inline void count_votes(void* const* lanes) {
    unsigned votes = 0;
    for (int lane = 0; lane < LANES; lane++) votes |= operands<unsigned>(lanes, lane) << lane;
    for (int lane = 0; lane < LANES; lane++) operands<unsigned>(lanes, lane) = votes;
}

// The hardware looks only at the low five bits of the selector.
struct Shuffle {
    unsigned sent;
    int selector;
    unsigned received = 0;

    static void by_index(void* const* lanes) {
        for (int lane = 0; lane < LANES; lane++) {
            auto& own = operands<Shuffle>(lanes, lane);
            own.received = operands<Shuffle>(lanes, own.selector & 31).sent;
        }
    }

    static void by_xor(void* const* lanes) {
        for (int lane = 0; lane < LANES; lane++) {
            auto& own = operands<Shuffle>(lanes, lane);
            own.received = operands<Shuffle>(lanes, (lane ^ own.selector) & 31).sent;
        }
    }
};

// ldmatrix.m8n8.x4: lanes 8m to 8m + 7 supply the rows of matrix m, and each row is dealt to four
// neighbouring lanes. In bits, the source is (32, 128):(128, 1) and the destination
// (32, (32, 4)):(32, (1, 1024)).
struct LoadMatrices {
    unsigned row[4];
    unsigned matrices[4];

    static void run(void* const* lanes) {
        for (int lane = 0; lane < LANES; lane++) {
            for (int matrix = 0; matrix < 4; matrix++) {
                auto& supplier = operands<LoadMatrices>(lanes, 8 * matrix + lane / 4);
                operands<LoadMatrices>(lanes, lane).matrices[matrix] = supplier.row[lane % 4];
            }
        }
    }
};

// mma.m16n8k16.row.col with bf16 factors and f32 sums.
//   A (m, k): ((4, 8), (2, 2, 2)):((32, 1), (16, 8, 128))
//   B (n, k): ((4, 8), (2, 2)):((16, 1), (8, 64))
//   C (m, n): ((4, 8), (2, 2)):((32, 1), (16, 8))
struct MultiplyAdd {
    unsigned a[4], b[2];
    float* sums;

    // Element i of a fragment. The low half of a register comes first.
    static float element(const unsigned* registers, int i) {
        unsigned pair = registers[i / 2];
        return __builtin_bit_cast(float, i % 2 ? pair & 0xffff0000 : pair << 16);
    }

    static void run(void* const* lanes) {
        using Row = float __attribute__((vector_size(8 * sizeof(float))));
        float a[16][16];
        Row b[16], product[16];
        for (int lane = 0; lane < LANES; lane++) {
            auto& own = operands<MultiplyAdd>(lanes, lane);
            int group = lane / 4, pair = lane % 4 * 2;
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++) {
                a[group + (i & 2 ? 8 : 0)][pair + i % 2 + (i < 4 ? 0 : 8)] = element(own.a, i);
            }
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++) {
                b[pair + i % 2 + (i < 2 ? 0 : 8)][group] = element(own.b, i);
            }
        }
        // The manual leaves the order and rounding of these additions open.
        for (int m = 0; m < 16; m++) {
            Row sum = {};
#pragma GCC unroll 16
            for (int k = 0; k < 16; k++) sum += a[m][k] * b[k];
            product[m] = sum;
        }
        for (int lane = 0; lane < LANES; lane++) {
            float* sums = operands<MultiplyAdd>(lanes, lane).sums;
            int group = lane / 4, pair = lane % 4 * 2;
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++) sums[i] += product[group + (i < 2 ? 0 : 8)][pair + i % 2];
        }
    }
};

}  // namespace sim
