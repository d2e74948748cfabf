// A block's shared memory, and the asynchronous copies into it.

#include <cstring>
#include <vector>

#include "grid.hpp"
#include "memory.hpp"
#include "settings.hpp"

namespace sim {

struct SharedVariable {
    const Buffer& buffer;
    size_t last_launch = 0, last_block = 0;
};

namespace {

struct Copy {
    void* to;
    char bytes[16];
    int group;
};

// One thread's unfinished copies, oldest first.
struct Copies {
    std::vector<Copy> pending;
    int open_group;
    size_t block;
};

struct SharedState {
    Grid grid;
    // Serial numbers. What bears an older one is renewed when it is first used.
    size_t launch, block;
    size_t static_bytes;
    std::vector<const Buffer*> in_use;
    std::map<size_t, SharedVariable*> dynamic_by_size;
    SharedVariable* dynamic;
    Copies copies[MAX_THREADS];
}& shared = *new SharedState{};

void count_static(size_t bytes) {
    shared.static_bytes += bytes;
    size_t dynamic_bytes = shared.grid.dynamic_shared_bytes;
    if (shared.static_bytes > DEFAULT_SHARED_LIMIT ||
        shared.static_bytes + dynamic_bytes > shared.grid.shared_limit) {
        fault(LAUNCH_OUT_OF_RESOURCES, "too much shared memory: %zu static and %zu dynamic bytes",
              shared.static_bytes, dynamic_bytes);
    }
}

Copies& own_copies() {
    Copies& copies = shared.copies[running_thread()];
    if (copies.block != shared.block) {
        copies.pending.clear();
        copies.open_group = 0;
        copies.block = shared.block;
    }
    return copies;
}

}  // namespace

void begin_shared_memory(const Grid& grid) {
    shared.grid = grid;
    shared.launch++;
    shared.static_bytes = 0;
    shared.in_use.clear();
    SharedVariable*& dynamic = shared.dynamic_by_size[grid.dynamic_shared_bytes];
    if (!dynamic) dynamic = &declare_shared(grid.dynamic_shared_bytes);
    shared.dynamic = dynamic;
}

void renew_shared_memory() { shared.block++; }

void check_shared_memory() {
    for (const Buffer* buffer : shared.in_use) {
        if (buffer->guards_are_intact()) continue;
        throw Error{ILLEGAL_ADDRESS,
                    text("write out of bounds next to %zu bytes of shared memory", buffer->bytes)};
    }
}

SharedVariable& declare_shared(size_t bytes) {
    return *new SharedVariable{shared_memory().allocate(bytes)};
}

void* use_shared(SharedVariable& variable) {
    if (variable.last_block == shared.block) return variable.buffer.start;
    if (variable.last_launch != shared.launch) {
        shared.in_use.push_back(&variable.buffer);
        if (&variable != shared.dynamic) count_static(variable.buffer.bytes);
    }
    variable.last_launch = shared.launch;
    variable.last_block = shared.block;
    poison(variable.buffer.start, variable.buffer.bytes);
    return variable.buffer.start;
}

void* use_dynamic_shared(size_t bytes) {
    if (bytes > shared.grid.dynamic_shared_bytes) {
        fault(ILLEGAL_ADDRESS, "needs %zu bytes of dynamic shared memory, but the launch gave %zu",
              bytes, shared.grid.dynamic_shared_bytes);
    }
    return use_shared(*shared.dynamic);
}

bool is_shared(const void* address) { return shared_memory().contains(address); }

// A real copy lands at any time between its start and its wait. Until the wait the destination
// holds poison, so that neither the old contents nor the new can be relied on.
void start_copy(void* to, const void* from, bool inside) {
    if (!is_shared(to) || (inside && !global_memory().contains(from))) {
        fault(ILLEGAL_ADDRESS, "cp.async from %p to %p, not global to shared memory", from, to);
    }
    Copies& copies = own_copies();
    Copy copy = {to, {}, copies.open_group};
    if (inside) memcpy(copy.bytes, from, sizeof copy.bytes);
    poison(to, sizeof copy.bytes);
    copies.pending.push_back(copy);
}

void commit_copies() { own_copies().open_group++; }

void land_copies(int pending_groups) {
    Copies& copies = own_copies();
    int first_pending = copies.open_group - pending_groups;
    auto copy = copies.pending.begin();
    for (; copy != copies.pending.end() && copy->group < first_pending; ++copy) {
        memcpy(copy->to, copy->bytes, sizeof copy->bytes);
    }
    copies.pending.erase(copies.pending.begin(), copy);
}

}  // namespace sim
