// What a launch needs to know about the compiled kernels.
#pragma once

#include "../runtime.hpp"

namespace sim {

// What DYNAMIC_SHARED_BYTES says of a kernel, or zero.
size_t declared_shared_bytes(const EntryPoint& entry);

}  // namespace sim
