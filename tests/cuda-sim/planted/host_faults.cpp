// Mistakes in the host's use of the driver.

#include <thread>

#include "host.hpp"

constexpr int THREAD_LOCAL_CAPTURE = 1, MAX_DYNAMIC_SHARED = 8;

CASE(short_argument_list) {
    Device device;
    device.expect_copy(device.kernel("copy"), {.argument_bytes = sizeof(Job) - (faulty ? 8 : 0)});
}

CASE(stale_ptx) {
    Device device;
    device.expect_copy(faulty ? device.kernel("copy", ".u64 out") : device.kernel("copy"));
}

CASE(host_pointer) {
    Device device;
    if (faulty) device.job.in = device.input.data();
    device.expect_copy(device.kernel("copy"));
}

CASE(too_many_threads) {
    Device device;
    device.expect_copy(device.kernel("copy"), {.threads = faulty ? 128u : 64u});
}

CASE(tall_grid) {
    Device device;
    device.expect_copy(device.kernel("copy"), {.blocks_x = 1, .blocks_y = 65535u + faulty});
}

CASE(shared_limit_not_raised) {
    Device device;
    Handle kernel = device.kernel("large_dynamic_shared");
    if (!faulty) check(cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED, 64 << 10));
    device.expect_copy(kernel, {.shared_bytes = 64 << 10});
}

CASE(shared_beyond_the_device) {
    Device device;
    check(cuFuncSetAttribute(device.kernel("copy"), MAX_DYNAMIC_SHARED, (163 << 10) + faulty));
}

CASE(static_and_dynamic_shared) {
    Device device;
    device.expect_copy(device.kernel("large_static_shared"), {.shared_bytes = faulty ? 16u : 0u});
}

CASE(unwritten_memory) {
    Device device;
    if (!faulty) device.job.out = device.upload(Values(64));
    device.expect(Values(64));
}

CASE(no_current_context) {
    Device device;
    std::thread([&] {
        if (!faulty) check(cuCtxSetCurrent(device.context));
        check(cuStreamSynchronize(device.stream));
    }).join();
}

static Handle end_capture(Device& device) {
    Handle graph, executable;
    check(cuStreamEndCapture(device.stream, &graph));
    check(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

// Ignoring the allocation's own error must not help. Another thread is free to allocate.
CASE(allocation_in_capture) {
    Device device;
    Handle copy = device.kernel("copy");
    float* buffer;
    check(cuStreamBeginCapture_v2(device.stream, THREAD_LOCAL_CAPTURE));
    device.launch(copy);
    if (faulty) cuMemAlloc_v2(&buffer, 4);
    std::thread([&] {
        check(cuCtxSetCurrent(device.context));
        check(cuMemAlloc_v2(&buffer, 4));
    }).join();
    check(cuGraphLaunch(end_capture(device), device.stream));
    device.expect(device.input);
}

CASE(freed_before_replay) {
    Device device;
    Handle copy = device.kernel("copy");
    device.job.out = device.upload(Values(64));
    check(cuStreamBeginCapture_v2(device.stream, THREAD_LOCAL_CAPTURE));
    device.launch(copy);
    Handle graph = end_capture(device);
    // Capturing runs nothing.
    device.expect(Values(64));
    if (faulty) check(cuMemFree_v2(const_cast<float*>(device.job.in)));
    // A real driver would be likely to put this where the freed buffer was.
    device.upload(device.input);
    check(cuGraphLaunch(graph, device.stream));
    device.expect(device.input);
}

CASE(unrecorded_event) {
    Device device;
    Handle start, end;
    check(cuEventCreate(&start, 0));
    check(cuEventCreate(&end, 0));
    if (!faulty) check(cuEventRecord(start, device.stream));
    device.launch(device.kernel("copy"));
    check(cuEventRecord(end, device.stream));
    check(cuEventSynchronize(end));
    float milliseconds;
    check(cuEventElapsedTime(&milliseconds, start, end));
    require(milliseconds > 0, "no time passed");
}

// Prints the visible devices, and uses the first.
CASE(machine) {
    Device device;
    device.expect_copy(device.kernel("copy"));
    int count;
    check(cuDeviceGetCount(&count));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char name[64];
        check(cuDeviceGetName(name, sizeof name, ordinal));
        puts(name);
    }
}
