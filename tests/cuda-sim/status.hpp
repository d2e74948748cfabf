// The driver API's result codes that the simulator returns, with NVIDIA's names and numbers.
#pragma once

#define SIM_ERRORS(X)                                                                   \
    X(INVALID_VALUE, 1, "invalid argument")                                             \
    X(OUT_OF_MEMORY, 2, "out of memory")                                                \
    X(NOT_INITIALIZED, 3, "initialization error")                                       \
    X(NO_DEVICE, 100, "no CUDA-capable device is detected")                             \
    X(INVALID_DEVICE, 101, "invalid device ordinal")                                    \
    X(INVALID_CONTEXT, 201, "invalid device context")                                   \
    X(INVALID_PTX, 218, "a PTX JIT compilation failed")                                 \
    X(UNSUPPORTED_PTX_VERSION, 222, "the PTX was compiled with an unsupported toolchain") \
    X(INVALID_HANDLE, 400, "invalid resource handle")                                   \
    X(ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")     \
    X(NOT_FOUND, 500, "named symbol not found")                                         \
    X(NOT_READY, 600, "device not ready")                                               \
    X(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                 \
    X(LAUNCH_OUT_OF_RESOURCES, 701, "too many resources requested for launch")          \
    X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                \
    X(MISALIGNED_ADDRESS, 716, "misaligned address")                                    \
    X(LAUNCH_FAILED, 719, "unspecified launch failure")                                 \
    X(NOT_SUPPORTED, 801, "operation not supported")                                    \
    X(STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing") \
    X(STREAM_CAPTURE_INVALIDATED, 901, "operation failed due to an earlier error in capture") \
    X(CAPTURED_EVENT, 907, "operation not permitted on an event recorded in a capture") \
    X(STREAM_CAPTURE_WRONG_THREAD, 908, "the capture was begun by another thread")

namespace sim {

enum Status : int {
    SUCCESS = 0,
#define SIM_ENUMERATOR(name, number, text) name = number,
    SIM_ERRORS(SIM_ENUMERATOR)
#undef SIM_ENUMERATOR
};

}  // namespace sim
