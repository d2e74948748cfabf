#include "settings.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "error.hpp"

namespace sim {

static double number_setting(const char* name, double otherwise) {
    const char* value = getenv(name);
    if (!value) return otherwise;
    char* end;
    double number = strtod(value, &end);
    if (end != value && !*end && number >= 0) return number;
    throw Error{INVALID_VALUE, text("%s must be a number, not \"%s\"", name, value)};
}

static Order order_setting() {
    std::string value = getenv("CUDA_SIM_ORDER") ?: "mixed";
    if (value == "forward") return Order::FORWARD;
    if (value == "reverse") return Order::REVERSE;
    if (value == "mixed") return Order::MIXED;
    throw Error{INVALID_VALUE, "CUDA_SIM_ORDER must be forward, reverse or mixed, not " + value};
}

// As in the real driver, the list ends at its first invalid entry, and a repeat voids it.
static std::vector<int> visible_of(int installed) {
    std::vector<int> visible;
    const char* list = getenv("CUDA_VISIBLE_DEVICES");
    for (int device = 0; !list && device < installed; device++) visible.push_back(device);
    while (list) {
        char* end;
        long device = strtol(list, &end, 10);
        if (end == list || device < 0 || device >= installed) break;
        if (std::count(visible.begin(), visible.end(), device)) return {};
        visible.push_back(device);
        list = *end == ',' ? end + 1 : nullptr;
    }
    return visible;
}

size_t Settings::raised_shared_limit() const {
    if (capability < 70) return DEFAULT_SHARED_LIMIT;
    if (capability < 75) return 96 << 10;
    if (capability == 75) return 64 << 10;
    if (capability == 80 || capability == 87) return 163 << 10;
    if (capability >= 90 && capability < 120) return 227 << 10;
    return 99 << 10;
}

const Settings& settings() {
    static const Settings& once = *new Settings{
        .visible_devices = visible_of(number_setting("CUDA_SIM_DEVICES", 1)),
        .capability = int(std::lround(10 * number_setting("CUDA_SIM_CAPABILITY", 8.0))),
        .driver_version = int(number_setting("CUDA_SIM_DRIVER", 12040)),
        .memory = size_t(number_setting("CUDA_SIM_MEMORY", size_t(16) << 30)),
        .order = order_setting(),
    };
    return once;
}

}  // namespace sim
