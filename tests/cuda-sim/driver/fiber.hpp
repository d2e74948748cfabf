// Switching between stacks on x86-64. swapcontext would make a system call each time.
#pragma once

namespace sim {

// A suspended fiber is its stack pointer. On top of the stack is the address to resume at.
using StackPointer = void**;

// Suspends the caller into `saved` and resumes `next`. The compiler is told that every register
// is lost, so it saves only those in use. Jumping, where a function would return, keeps the
// processor's return predictor in step.
[[gnu::always_inline]] inline void switch_stacks(StackPointer* saved, StackPointer next) {
    asm volatile(
        "sub $128, %%rsp\n"  // the red zone
        "push %%rbp\n"
        "lea 1f(%%rip), %%rax\n"
        "push %%rax\n"
        "mov %%rsp, (%0)\n"
        "mov %1, %%rsp\n"
        "pop %%rax\n"
        "jmp *%%rax\n"
        "1: pop %%rbp\n"
        "add $128, %%rsp\n"
        : "+D"(saved), "+S"(next)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
}

// A fiber that will start in `body`, which must not return. `top` is a multiple of 16.
inline StackPointer new_fiber(void* top, void (*body)()) {
    StackPointer stack = static_cast<StackPointer>(top);
    *--stack = nullptr;  // where a call would have left its return address
    *--stack = reinterpret_cast<void*>(body);
    return stack;
}

}  // namespace sim
