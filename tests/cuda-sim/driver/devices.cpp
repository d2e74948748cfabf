// The API for the driver itself, its devices and their contexts.

#include "context.hpp"
#include "settings.hpp"

namespace sim {

Driver& driver = *new Driver;
static thread_local Context* current = nullptr;

Handle new_handle() {
    static Handle last = 0x1000;
    return last += 16;
}

static void require_initialised() {
    if (!driver.initialised) throw Error{NOT_INITIALIZED, "cuInit has not succeeded"};
}

static void require_device(int device) {
    require_initialised();
    if (size_t(device) >= settings().visible_devices.size()) throw Error{INVALID_DEVICE};
}

void Context::throw_sticky_error() const {
    if (sticky_error) throw Error{sticky_error};
}

Context& current_context() {
    require_initialised();
    if (!current) throw Error{INVALID_CONTEXT, "this thread has no current context"};
    if (!current->references) throw Error{CONTEXT_IS_DESTROYED, "the context was released"};
    current->throw_sticky_error();
    return *current;
}

static int device_attribute(int attribute) {
    switch (attribute) {
        case 1: return 1024;  // threads in a block
        case 8: return DEFAULT_SHARED_LIMIT;
        case 10: return LANES;
        case 16: return 108;       // multiprocessors, as on an A100
        case 38: return 40 << 20;  // bytes of L2 cache, likewise
        case 39: return 2048;      // threads on a multiprocessor, likewise
        case 75: return settings().capability / 10;
        case 76: return settings().capability % 10;
        case 97: return settings().raised_shared_limit();
        default: throw Error{NOT_SUPPORTED, text("attribute %d is not simulated", attribute)};
    }
}

static Status describe_status(Status status, const char** name, const char** description) {
    switch (status) {
        case SUCCESS: *name = "CUDA_SUCCESS", *description = "no error"; return SUCCESS;
#define SIM_CASE(error, number, meaning) \
    case error: *name = "CUDA_ERROR_" #error, *description = meaning; return SUCCESS;
        SIM_ERRORS(SIM_CASE)
#undef SIM_CASE
    }
    *name = *description = nullptr;
    return INVALID_VALUE;
}

extern "C" {

Status cuGetErrorName(Status status, const char** name) {
    const char* description;
    return describe_status(status, name, &description);
}

Status cuGetErrorString(Status status, const char** description) {
    const char* name;
    return describe_status(status, &name, description);
}

Status cuInit(unsigned flags) {
    return api_call(__func__, [&] {
        if (flags) throw Error{INVALID_VALUE, "the flags must be zero"};
        if (settings().visible_devices.empty()) throw Error{NO_DEVICE};
        driver.initialised = true;
    });
}

Status cuDriverGetVersion(int* version) {
    return api_call(__func__, [&] { *version = settings().driver_version; });
}

Status cuDeviceGetCount(int* count) {
    return api_call(__func__, [&] {
        require_initialised();
        *count = settings().visible_devices.size();
    });
}

Status cuDeviceGet(int* device, int ordinal) {
    return api_call(__func__, [&] {
        require_device(ordinal);
        *device = ordinal;
    });
}

Status cuDeviceGetName(char* name, int capacity, int device) {
    return api_call(__func__, [&] {
        require_device(device);
        snprintf(name, capacity, "CUDA simulator %d", settings().visible_devices[device]);
    });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
    return api_call(__func__, [&] {
        require_device(device);
        *value = device_attribute(attribute);
    });
}

Status cuDevicePrimaryCtxRetain(Context** retained, int device) {
    return api_call(__func__, [&] {
        require_device(device);
        Context& context = driver.contexts[device];
        context.device = device;
        if (!context.references) context.default_stream = context.streams.add(Stream(context));
        context.references++;
        *retained = &context;
    });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
    return api_call(__func__, [&] {
        require_device(device);
        Context& context = driver.contexts[device];
        if (!context.references) throw Error{INVALID_CONTEXT, "more releases than retains"};
        if (--context.references) return;
        for (auto& [handle, stream] : context.streams) stream->queue.clear();
        static_cast<Resources&>(context) = {};
        global_memory().release_all(device);
    });
}

Status cuCtxSetCurrent(Context* context) {
    return api_call(__func__, [&] {
        require_initialised();
        bool known = !context;
        for (auto& [device, candidate] : driver.contexts) known |= context == &candidate;
        if (!known) throw Error{INVALID_CONTEXT, "this is not a context"};
        current = context;
    });
}

}  // extern "C"

}  // namespace sim
