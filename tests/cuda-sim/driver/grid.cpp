// Runs a grid one block at a time, with a fiber for each thread.
//
// A warp runs all the way to the block's next barrier before the next warp starts, and a lane all
// the way to its warp's next operation. That is the most skew that a GPU is allowed, so in one of
// the two orders a read that lacks a barrier comes on the wrong side of the write.

#include "grid.hpp"

#include <algorithm>

#include "fiber.hpp"
#include "memory.hpp"
#include "settings.hpp"

namespace sim {

Position position;

namespace {

constexpr size_t STACK_BYTES = 128 << 10;

// Why a thread is not running.
struct Stop {
    enum { RETURNED, AT_BARRIER, AT_WARP_OPERATION } reason;
    WarpOperation operation;
    Site site;

    // By source line, since the compiler may duplicate or merge the calls themselves.
    bool same_as(const Stop& other) const {
        return reason == other.reason && operation == other.operation &&
               site.line == other.site.line;
    }

    std::string describe() const {
        if (reason == RETURNED) return "has returned";
        const char* what = reason == AT_BARRIER ? "barrier" : "warp operation";
        return text("is at the %s at %s:%d", what, site.file, site.line);
    }
};

struct Thread {
    StackPointer stack;
    char* stack_top;
    Dim3 index;
    Stop stop;
};

Thread threads[MAX_THREADS];
void* warp_operands[MAX_THREADS];
Thread* running;
StackPointer scheduler;
const Grid* launch;
const void* const* launch_arguments;

[[gnu::always_inline]] inline void suspend(Stop stop) {
    running->stop = stop;
    switch_stacks(&running->stack, scheduler);
}

// One fiber serves as the same thread of every block.
void thread_body() {
    for (;;) {
        launch->entry->call(launch_arguments);
        suspend({Stop::RETURNED, nullptr, {"", 0}});
    }
}

// Steps through a box in x, y, z order.
Dim3 index_in(Dim3 size, size_t i) {
    if (i < size.x) return {unsigned(i), 0, 0};
    return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

void create_threads(Dim3 block_size) {
    static Arena& stacks = *new Arena(size_t(1) << 30);
    for (size_t i = 0; i < block_size.count(); i++) {
        Thread& thread = threads[i];
        // Staggered, or the tops of all the stacks would compete for the same cache sets.
        if (!thread.stack_top) {
            thread.stack_top = stacks.allocate(STACK_BYTES).start + STACK_BYTES - i % 64 * 320;
        }
        thread.stack = new_fiber(thread.stack_top, thread_body);
        thread.index = index_in(block_size, i);
    }
}

void require_same_stop(const Thread& first, const Thread& other) {
    if (other.stop.same_as(first.stop)) return;
    position.thread = other.index;
    fault(LAUNCH_FAILED, "not all threads meet: this one %s, but thread (%u, %u, %u) %s",
          other.stop.describe().c_str(), first.index.x, first.index.y, first.index.z,
          first.stop.describe().c_str());
}

// Until all its lanes have returned or are at a barrier.
void run_warp(size_t first, size_t lanes, bool reversed) {
    Thread* warp = threads + first;
    for (;;) {
        for (size_t step = 0; step < lanes; step++) {
            running = warp + (reversed ? lanes - 1 - step : step);
            position.thread = running->index;
            switch_stacks(&scheduler, running->stack);
        }
        for (size_t lane = 1; lane < lanes; lane++) require_same_stop(warp[0], warp[lane]);
        if (warp->stop.reason != Stop::AT_WARP_OPERATION) return;
        if (lanes < LANES) {
            fault(LAUNCH_FAILED, "a warp of %zu lanes %s", lanes, warp->stop.describe().c_str());
        }
        warp->stop.operation(warp_operands + first);
    }
}

void run_block(bool reversed) {
    size_t count = launch->block_size.count(), warps = (count + LANES - 1) / LANES;
    renew_shared_memory();
    do {
        for (size_t step = 0; step < warps; step++) {
            size_t first = (reversed ? warps - 1 - step : step) * LANES;
            run_warp(first, std::min<size_t>(LANES, count - first), reversed);
        }
        for (size_t warp = 1; warp < warps; warp++) {
            require_same_stop(threads[0], threads[warp * LANES]);
        }
    } while (threads[0].stop.reason == Stop::AT_BARRIER);
}

// Irregular, so that a kernel that comes every second launch sees both orders too, and repeatable.
bool toss_coin() {
    static unsigned long long state = 0;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 63;
}

void run_blocks() {
    Order order = settings().order;
    bool reversed = order == Order::MIXED ? toss_coin() : order == Order::REVERSE;
    size_t count = launch->size.count();
    for (size_t step = 0; step < count; step++) {
        position.block = index_in(launch->size, reversed ? count - 1 - step : step);
        run_block(reversed != (order == Order::MIXED && step % 2 == 1));
    }
}

}  // namespace

void meet_warp(WarpOperation operation, void* operands, Site site) {
    warp_operands[running_thread()] = operands;
    suspend({Stop::AT_WARP_OPERATION, operation, site});
}

void meet_block(Site site) { suspend({Stop::AT_BARRIER, nullptr, site}); }

size_t running_thread() { return running - threads; }

void run_grid(const Grid& grid, const void* const* arguments) {
    launch = &grid;
    launch_arguments = arguments;
    position.grid_size = grid.size;
    position.block_size = grid.block_size;
    create_threads(grid.block_size);
    begin_shared_memory(grid);
    catching_faults(run_blocks);
    check_shared_memory();
}

}  // namespace sim
