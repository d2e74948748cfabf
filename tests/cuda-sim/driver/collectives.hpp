// What the stand-in driver offers to the stand-in NCCL.
#pragma once

#include <functional>
#include <vector>

#include "../status.hpp"

namespace sim {

// The current context's device, numbered as if all were visible.
Status physical_device(int* device);

// Changes the bytes in place, and may block for ever. Returns false if it was aborted.
using Exchange = std::function<bool(std::vector<char>& bytes)>;

// In its turn on the stream, passes the bytes at `from` through `exchange` to `to`.
Status submit_exchange(size_t stream, const void* from, void* to, size_t bytes, Exchange exchange);

}  // namespace sim
