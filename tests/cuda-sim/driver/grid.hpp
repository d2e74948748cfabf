// Running one launch: its threads (grid.cpp), their shared memory and their faults.
#pragma once

#include "../runtime.hpp"
#include "error.hpp"

namespace sim {

constexpr size_t MAX_THREADS = 1024;

struct Grid {
    const EntryPoint* entry;
    Dim3 size, block_size;
    size_t dynamic_shared_bytes;
    size_t shared_limit;  // for static and dynamic together
};

// Throws an Error that names the block and the thread at fault.
void run_grid(const Grid& grid, const void* const* arguments);

// The running thread's index in its block.
size_t running_thread();

// shared_memory.cpp
void begin_shared_memory(const Grid& grid);
void renew_shared_memory();
void check_shared_memory();

// faults.cpp: calls `body`, and turns a call of `fault` or a crash inside it into an Error.
void catching_faults(void (*body)());

}  // namespace sim
