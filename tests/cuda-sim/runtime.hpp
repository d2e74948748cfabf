// What the stand-in driver offers to kernels that were compiled for the host.
#pragma once

#include <stddef.h>

#include "status.hpp"

namespace sim {

constexpr int LANES = 32;

struct Dim3 {
    unsigned x, y, z;

    size_t count() const { return size_t(x) * y * z; }
};

// Where the running thread is in its launch. One thread runs at a time.
struct Position {
    Dim3 thread, block, block_size, grid_size;
};
extern Position position;

// As a default argument, this is the caller's place in the source.
struct Site {
    const char* file;
    int line;

    Site(const char* file = __builtin_FILE(), int line = __builtin_LINE())
        : file(file), line(line) {}
};

// Ends the launch, blaming the running thread.
[[noreturn, gnu::format(printf, 2, 3)]] void fault(Status status, const char* format, ...);

// Waits for the whole warp. `operation` then runs once, and sees every lane's operands.
using WarpOperation = void (*)(void* const* operands_of_lane);
void meet_warp(WarpOperation operation, void* operands, Site site);
void meet_block(Site site);

struct SharedVariable;
SharedVariable& declare_shared(size_t bytes);
void* use_shared(SharedVariable& variable);
void* use_dynamic_shared(size_t bytes);
bool is_shared(const void* address);

void start_copy(void* to, const void* from, bool inside);
void commit_copies();
void land_copies(int pending_groups);

struct Parameter {
    size_t size, alignment;
    char kind;  // 'f' for floating point, 'i' for an integer or a pointer, 's' for a struct
    bool (*is_pointer_at)(size_t offset);
};

struct EntryPoint {
    const char* name;
    size_t max_threads;
    const Parameter* parameters;
    size_t parameter_count;
    void (*call)(const void* const* arguments);
};

// Called while a kernel file's shared object loads. The results only serve to initialise statics.
bool register_entry_point(EntryPoint entry);
bool register_shared_bytes(const char* kernel, size_t bytes);

}  // namespace sim
