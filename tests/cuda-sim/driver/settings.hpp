// The simulated machine, as the environment describes it.
#pragma once

#include <cstddef>
#include <vector>

namespace sim {

enum class Order { FORWARD, REVERSE, MIXED };

// Without asking for more, a block may use this much shared memory on every GPU.
constexpr size_t DEFAULT_SHARED_LIMIT = 48 << 10;

struct Settings {
    std::vector<int> visible_devices;
    int capability;  // 86 for 8.6
    int driver_version;
    size_t memory;
    Order order;

    size_t raised_shared_limit() const;
};

const Settings& settings();

}  // namespace sim
