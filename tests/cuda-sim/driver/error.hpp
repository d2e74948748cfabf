// How the driver's insides report a failure. The API's entry points turn it into a result code.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <string>

#include "../status.hpp"

namespace sim {

struct Error {
    Status status;
    // Empty for what a correct program may meet, such as a full device. Those are not printed.
    std::string cause = "";
};

inline std::string text_from(const char* format, va_list values) {
    char buffer[512];
    vsnprintf(buffer, sizeof buffer, format, values);
    return buffer;
}

[[gnu::format(printf, 1, 2)]] inline std::string text(const char* format, ...) {
    va_list values;
    va_start(values, format);
    std::string result = text_from(format, values);
    va_end(values);
    return result;
}

inline void report(const char* where, const Error& error) {
    if (!error.cause.empty()) fprintf(stderr, "cuda-sim: %s: %s\n", where, error.cause.c_str());
}

}  // namespace sim
