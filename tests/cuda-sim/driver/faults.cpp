// Leaves a kernel that has gone wrong, and says why. The process carries on, as it would on a GPU.

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <atomic>

#include "grid.hpp"
#include "memory.hpp"

namespace sim {

namespace {

enum { BY_CHECK = 1, BY_SIGNAL };

sigjmp_buf way_out;
std::atomic<pthread_t> thread_in_kernel;
Error& failed_check = *new Error{SUCCESS};
struct sigaction earlier_handlers[NSIG];

struct {
    siginfo_t signal;
    bool writing;
} crash;

void on_signal(int number, siginfo_t* signal, void* registers) {
    if (thread_in_kernel == pthread_self()) {
        auto page_fault_code = static_cast<ucontext_t*>(registers)->uc_mcontext.gregs[REG_ERR];
        crash = {.signal = *signal, .writing = bool(page_fault_code & 2)};
        siglongjmp(way_out, BY_SIGNAL);
    }
    // The host program's own crash. The instruction is tried again, and meets its own handler.
    sigaction(number, &earlier_handlers[number], nullptr);
    if (signal->si_code <= 0) raise(number);
}

bool install_handlers() {
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    // The signal is left unblocked, so jumping out of the handler has no mask to restore.
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
        sigaction(number, &action, &earlier_handlers[number]);
    }
    return true;
}

Error explain_crash() {
    if (crash.signal.si_signo == SIGFPE) return {LAUNCH_FAILED, "integer division by zero"};
    if (crash.signal.si_signo == SIGILL) return {LAUNCH_FAILED, "undefined behaviour"};
    if (crash.signal.si_code == SI_KERNEL) return {ILLEGAL_ADDRESS, "a wild or misaligned pointer"};
    void* address = crash.signal.si_addr;
    std::string place = is_shared(address) ? shared_memory().locate(address) + " in shared memory"
                                           : global_memory().locate(address);
    return {ILLEGAL_ADDRESS, (crash.writing ? "write" : "read") + (" out of bounds at " + place)};
}

// Lets the handler run even when a fiber has used up its stack.
class SpareStack {
    stack_t earlier;

public:
    SpareStack() {
        static char bytes[64 << 10];
        stack_t spare = {bytes, 0, sizeof bytes};
        sigaltstack(&spare, &earlier);
    }
    ~SpareStack() { sigaltstack(&earlier, nullptr); }
};

}  // namespace

void fault(Status status, const char* format, ...) {
    va_list values;
    va_start(values, format);
    failed_check = {status, text_from(format, values)};
    va_end(values);
    siglongjmp(way_out, BY_CHECK);
}

void catching_faults(void (*body)()) {
    [[maybe_unused]] static bool installed = install_handlers();
    SpareStack spare;
    thread_in_kernel = pthread_self();
    int exit = sigsetjmp(way_out, false);
    if (exit == 0) body();
    thread_in_kernel = 0;
    if (exit == 0) return;

    Error error = exit == BY_CHECK ? failed_check : explain_crash();
    Dim3 block = position.block, thread = position.thread;
    throw Error{error.status, text("block (%u, %u, %u), thread (%u, %u, %u): ", block.x, block.y,
                                   block.z, thread.x, thread.y, thread.z) + error.cause};
}

}  // namespace sim
