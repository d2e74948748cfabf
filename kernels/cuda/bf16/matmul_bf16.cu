// out = epilogue(X · Wᵀ) on tensor cores: bf16 operands, f32 sums.
//
// Both operands come from round.cu: row-major, with the depth padded by zeros to a multiple of 64.
// A block walks the depth in slices of 64 through a ring of stages in shared memory. While the
// warps multiply one stage, cp.async fills all the others, and one barrier a slice is enough.
//
// The three tile sizes share this code and add the same terms in the same order, so a row's
// result does not depend on which one ran, nor on the other rows.

#include "../epilogue.cuh"
#include "../reduce.cuh"

// A slice of a row is eight 16-byte chunks, which span the 32 banks exactly once.
constexpr int SLICE = 64, CHUNKS = 8;

struct Rounded {
    const uint4* chunks;
    int rows, padded_depth;
};

template <int Rows> struct Slice {
    uint4 chunks[Rows][CHUNKS];

    // ldmatrix reads the same chunk of eight rows. The XOR puts them in different banks.
    DEVICE uint4* chunk(int row, int index) { return &chunks[row][index ^ (row % 8)]; }

    template <int Threads> DEVICE void fetch(const Rounded& from, int first_row, int slice) {
#pragma unroll
        for (int i = 0; i < Rows * CHUNKS / Threads; i++) {
            int row = (threadIdx.x + i * Threads) / CHUNKS, index = threadIdx.x % CHUNKS;
            size_t source_row = min(first_row + row, from.rows - 1);
            const uint4* source = from.chunks + source_row * (from.padded_depth / 8);
            copy_async(chunk(row, index), source + slice * CHUNKS + index,
                       first_row + row < from.rows);
        }
    }
};

// A block of WarpsDown × WarpsAcross warps, each with Down × Across fragments of 16×8 outputs.
template <int WarpsDown, int WarpsAcross, int Down, int Across, int Stages> struct Tile {
    static constexpr int THREADS = WarpsDown * WarpsAcross * WARP;
    static constexpr int ROWS = WarpsDown * Down * 16, COLUMNS = WarpsAcross * Across * 8;

    struct Stage {
        Slice<ROWS> x;
        Slice<COLUMNS> weights;
    };
    using Ring = Stage[Stages];
    using Sums = float[Down][Across][4];

    static DEVICE int warp_row() { return threadIdx.x / WARP / WarpsAcross * Down * 16; }
    static DEVICE int warp_column() { return threadIdx.x / WARP % WarpsAcross * Across * 8; }

    static DEVICE void multiply(Stage& stage, Sums& sums) {
        int lane = lane_index();
#pragma unroll
        for (int first_chunk = 0; first_chunk < CHUNKS; first_chunk += 4) {
            // One load gives eight columns at 32 depths: the B fragments of two products.
            unsigned b[Across][4];
#pragma unroll
            for (int j = 0; j < Across; j++) {
                int column = warp_column() + 8 * j + lane % 8;
                load_matrices(b[j], stage.weights.chunk(column, first_chunk + lane / 8));
            }
#pragma unroll
            for (int half = 0; half < 2; half++) {
#pragma unroll
                for (int i = 0; i < Down; i++) {
                    unsigned a[4];
                    int row = warp_row() + 16 * i + lane % 16;
                    load_matrices(a, stage.x.chunk(row, first_chunk + 2 * half + lane / 16));
#pragma unroll
                    for (int j = 0; j < Across; j++) {
                        multiply_add(sums[i][j], a, b[j][2 * half], b[j][2 * half + 1]);
                    }
                }
            }
        }
    }

    // The sums pass through the ring, which is free now. Then a warp writes whole cache lines, and
    // the epilogue is a short loop instead of a copy of its code for each register.
    static DEVICE void finish(const Sums& sums, const Epilogue& epilogue, int first_row,
                              int first_column) {
        // The padding puts the fragments' rows in different banks.
        using Outputs = float[ROWS][COLUMNS + 8];
        static_assert(sizeof(Outputs) <= sizeof(Ring));
        Outputs& outputs = dynamic_shared<Outputs>();
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * Down; i++) {
#pragma unroll
            for (int j = 0; j < Across; j++) {
                int row = warp_row() + 8 * i + lane_index() / 4;
                int column = warp_column() + 8 * j + lane_index() % 4 * 2;
                const float* pair = &sums[i / 2][j][i % 2 * 2];
                store_vector(&outputs[row][column], float2{pair[0], pair[1]});
            }
        }
        __syncthreads();

        constexpr int GROUPS = THREADS / COLUMNS, RUN = ROWS / GROUPS < 16 ? ROWS / GROUPS : 16;
        int column = threadIdx.x % COLUMNS;
#pragma unroll 1
        for (int row = threadIdx.x / COLUMNS * RUN; row < ROWS; row += GROUPS * RUN) {
            float run[RUN];
#pragma unroll
            for (int i = 0; i < RUN; i++) run[i] = outputs[row + i][column];
            epilogue.store(first_row + row, first_column + column, run);
        }
    }

    static DEVICE void run(const Rounded& x, const Rounded& weights, const Epilogue& epilogue) {
        Ring& ring = dynamic_shared<Ring>();
        // Neighbouring blocks take the same weights, so those are read from memory only once.
        int row_tiles = (x.rows + ROWS - 1) / ROWS;
        int first_row = blockIdx.x % row_tiles * ROWS;
        int first_column = blockIdx.x / row_tiles * COLUMNS;
        int slices = x.padded_depth / SLICE;

        auto fetch = [&](int slice) {
            if (slice < slices) {
                Stage& stage = ring[slice % Stages];
                stage.x.template fetch<THREADS>(x, first_row, slice);
                stage.weights.template fetch<THREADS>(weights, first_column, slice);
            }
            // An empty group keeps the count of pending groups the same to the end.
            commit_copies();
        };

        Sums sums = {};
        for (int slice = 0; slice < Stages - 1; slice++) fetch(slice);
        for (int slice = 0; slice < slices; slice++) {
            wait_for_copies<Stages - 2>();
            // Now everyone's copies of this slice have landed, and the last stage is free.
            __syncthreads();
            fetch(slice + Stages - 1);
            multiply(ring[slice % Stages], sums);
        }
        finish(sums, epilogue, first_row, first_column);
    }
};

// 128×128. Three stages take 96 KB, and the smallest Ampere GPUs allow 99.
using Large = Tile<2, 2, 4, 8, 3>;
// 64×64, for outputs whose large tiles would leave multiprocessors idle.
using Medium = Tile<2, 2, 2, 4, 4>;
// 16×16, for decoding. Reading the weights is all that counts, so the ring is deep.
using Skinny = Tile<1, 2, 1, 1, 8>;

DYNAMIC_SHARED_BYTES(matmul_large, sizeof(Large::Ring))
KERNEL(128) matmul_large(Rounded x, Rounded weights, Epilogue epilogue) {
    Large::run(x, weights, epilogue);
}

DYNAMIC_SHARED_BYTES(matmul_medium, sizeof(Medium::Ring))
KERNEL(128) matmul_medium(Rounded x, Rounded weights, Epilogue epilogue) {
    Medium::run(x, weights, epilogue);
}

DYNAMIC_SHARED_BYTES(matmul_skinny, sizeof(Skinny::Ring))
KERNEL(64) matmul_skinny(Rounded x, Rounded weights, Epilogue epilogue) {
    Skinny::run(x, weights, epilogue);
}
