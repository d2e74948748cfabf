// Mistakes inside a kernel.

#include "host.hpp"

// Both twins of these kernels are launched alike, and should copy their input.
#define COPYING_CASE(name)                        \
    CASE(name) {                                  \
        Device device;                            \
        device.job.faulty = faulty;               \
        device.expect_copy(device.kernel(#name)); \
    }

COPYING_CASE(write_past_end)
COPYING_CASE(write_before_start)
COPYING_CASE(read_past_end)
COPYING_CASE(write_past_shared)
COPYING_CASE(stale_shared)
COPYING_CASE(copy_vectors)
COPYING_CASE(return_before_barrier)
COPYING_CASE(different_barriers)
COPYING_CASE(shuffle_in_part)
COPYING_CASE(read_before_wait)

CASE(missing_barrier) {
    Device device;
    device.job.faulty = faulty;
    Handle broadcast = device.kernel("broadcast");
    for (int launch = 0; launch < 8; launch++) device.expect_copy(broadcast, {.blocks_x = 1});
}

CASE(tensor_product) {
    Device device;
    // Small whole numbers are exact in bf16.
    Values factors(256 + 128), product(128);
    for (float& factor : factors) factor = rand() % 31 - 15;
    for (int m = 0; m < 16; m++) {
        for (int n = 0; n < 8; n++) {
            for (int k = 0; k < 16; k++) {
                product[m + 16 * n] += factors[m + 16 * k] * factors[256 + n + 8 * k];
            }
        }
    }
    device.job = {faulty, device.upload(factors), device.upload(Values(128))};
    device.launch(device.kernel("tensor_product"));
    device.expect(product);
}

CASE(fault_is_sticky) {
    Device device;
    device.job.faulty = true;
    device.launch(device.kernel("write_past_end"));
    float* buffer;
    int status = cuStreamSynchronize(device.stream);
    require(status != 0 && cuMemAlloc_v2(&buffer, 4) == status, "the error went away");
}
